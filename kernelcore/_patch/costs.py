"""Estimates of the time of a call in both libraries, by which the patch chooses between them.

A cost is a count of operations at nominal rates, in nanoseconds. No clock is read, so a call takes
the same route on every machine. benchmarks/patched.py measures both routes around the crossings.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import _num_samples

from kernelcore._patch.wrapper import decline_if

# The interpreter adds this much to each of our fits of an SVM.
_SVM_OVERHEAD = 6e5


def require_gain(theirs: float, ours: float) -> None:
    decline_if(ours >= theirs, "scikit-learn is as fast on a problem of this size")


def _width(X: Any) -> float:
    """Return the number of dense features that cost as much as a row of X."""
    return 4 * X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]


def _libsvm_entry(X: Any) -> float:
    return 20 + _width(X) / 4


def _packing(n_rows: int, X: Any, kernel: Any) -> float:
    """We pack the rows in each call, since the user may have edited them.

    The linear kernel's weight vector is dense even if the rows are sparse.
    """
    return n_rows * (60 + 4 * _width(X)) + 3 * X.shape[1] * (kernel == "linear")


def svm_fit(X: Any) -> None:
    """LIBSVM computes about a third of the Gram matrix, one entry at a time."""
    require_gain(X.shape[0] ** 2 / 3 * _libsvm_entry(X), _SVM_OVERHEAD)


def svm_folds(X: Any, dual_coef: Any) -> None:
    """In each fold of each pair, LIBSVM computes about two rows for each support vector."""
    n_classes = len(dual_coef) + 1
    pair_size, n_pairs = 2 * X.shape[0] / n_classes, n_classes * (n_classes - 1) / 2
    theirs = 2 * np.count_nonzero(dual_coef) * pair_size * _libsvm_entry(X)
    require_gain(theirs, n_pairs * (_SVM_OVERHEAD + 300 * pair_size))


def svm_predict(X: Any, vectors: Any, kernel: str, n_coupled: int) -> None:
    """Probabilities of `n_coupled` classes take an iteration, which is slower in NumPy."""
    theirs = X.shape[0] * vectors.shape[0] * _libsvm_entry(vectors)
    coupling = n_coupled * (1.2e5 + 15 * n_coupled * X.shape[0])
    require_gain(theirs, 1e5 + _packing(vectors.shape[0], vectors, kernel) + theirs / 8 + coupling)


def kernel_matrix(X: Any, stored: Any, n_outputs: int, kernel: Any = None) -> None:
    """scikit-learn passes over the whole matrix several times, where we map each tile in cache.

    Its inner products are at least as fast as ours where BLAS computes them, and slow elsewhere.
    """
    n_rows, n_stored, features = _num_samples(X), stored.shape[0], _width(stored)
    by_blas = kernel not in (None, "laplacian", "chi2") and not sp.issparse(stored)
    theirs = n_rows * n_stored * (6 + features * (0.03 if by_blas else 0.3))
    ours = n_rows * n_stored * (2 + 0.04 * features + 0.03 * n_outputs)
    if kernel == "linear":  # We multiply by the weight vectors instead.
        ours = min(ours, (n_rows + n_stored) * features * n_outputs / 4)
    require_gain(theirs, 3e5 + _packing(n_rows + n_stored, stored, kernel) + ours)


def ridge_fit(X: Any, n_targets: int, kernel: Any) -> None:
    """scikit-learn passes over the matrix more often, but we also check each target's residual."""
    size = _num_samples(X)
    primal = 30 * X.shape[1] if kernel == "linear" and sp.issparse(X) else 0
    require_gain(20 * size**2, 2e7 + 0.15 * n_targets * size**2 + primal)


def pca_fit(X: Any, count: int) -> None:
    """Our Lanczos method pays for a small share of the eigenpairs.

    It pays later against float32, and against ARPACK, which scikit-learn uses below ten components.
    """
    size = _num_samples(X)
    rate = 3 if getattr(X, "dtype", None) == np.float32 else 8 if count < 10 else 20
    require_gain(rate * size**2, 3.5e7 + 800 * size * count)


def spectral_fit(size: int, count: int) -> None:
    """scikit-learn factorises the Laplacian, where we iterate but assign the labels twice."""
    require_gain(60 * size**2 + size**3 / 100, 6e7 + 8000 * size * count)


def likelihood(n_samples: int) -> None:
    """scikit-learn stores every derivative of the matrix, and inverts it by solving."""
    require_gain(60 * n_samples**2, 2e6)


def density(X: Any, rows: Any) -> None:
    """scikit-learn adds the terms one by one, as logarithms. We survey the rows in each call."""
    (n_rows, features), n_queries = rows.shape, _num_samples(X)
    ours = 7e5 + n_rows * (150 + 25 * features + n_queries * (2 + 0.05 * features))
    require_gain(n_queries * n_rows * (20 + features), ours)
