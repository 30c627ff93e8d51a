"""The cross-validation behind `SVCCV` and `SVRCV`, which are defined in svm/_search.py.

candidates     searches a grid or the lattice, and builds `cv_results_`
folds          fits and scores some candidates on every fold
path           fits all folds for all values of C under one kernel, with warm starts
scoring        applies the scorers to a fold
routing        passes sample weights and other metadata to the splitter and the scorers
"""
