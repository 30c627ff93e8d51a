"""What the searches of the SVMs and of kernel ridge regression share.

lattice   finds the best point of a lattice of candidates, by pattern search on growing subsets
subsets   restricts the folds of a cross-validation to a subset of the samples
gammas    names the parameter that a search of gamma sets, and gives its lattice
"""
