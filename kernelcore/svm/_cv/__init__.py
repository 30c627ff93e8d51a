"""The cross-validation behind `SVCCV` and `SVRCV`, which are defined in svm/_search.py.

grid           lists the candidates, scores each on every fold and builds `cv_results_`
path           fits all folds for all values of C under one kernel, with warm starts
scoring        applies the scorers to a fold
routing        passes sample weights and other metadata to the splitter and the scorers
"""
