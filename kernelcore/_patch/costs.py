"""Estimates of the time of a call in both libraries, by which the patch chooses between them.

A cost is a count of operations at nominal rates, in nanoseconds. No clock is read, so a call takes
the same route on every machine. benchmarks/patched.py measures both routes around the crossings.
"""

from typing import Any

import scipy.sparse as sp

from kernelcore._patch.wrapper import decline_if


def require_gain(theirs: float, ours: float) -> None:
    decline_if(ours >= theirs, "scikit-learn is as fast on a problem of this size")


def width(X: Any) -> float:
    """Return the number of dense features that cost as much as a row of X."""
    return 4 * X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]


def svm_fit(X: Any, n_solves: int) -> None:
    """LIBSVM computes at least about a fifth of the Gram matrix, one entry at a time."""
    require_gain(X.shape[0] ** 2 / 5 * (25 + width(X) / 4), 4e5 * n_solves)


def svm_predict(X: Any, vectors: Any) -> None:
    """We pack the support vectors in each call, because the user may have edited them."""
    n_queries, n_vectors, features = X.shape[0], vectors.shape[0], width(vectors)
    theirs = n_queries * n_vectors * (15 + features / 4)
    require_gain(theirs, 1e5 + n_vectors * (60 + 4 * features) + theirs / 8)


def kernel_matrix(n_rows: int, stored: Any, n_outputs: int, *, by_blas: bool) -> None:
    """scikit-learn passes over the whole matrix several times, where we map each tile in cache.

    Its inner products are at least as fast as ours where BLAS computes them, and slow elsewhere.
    """
    n_stored, features = stored.shape[0], width(stored)
    by_blas = by_blas and not sp.issparse(stored)
    theirs = n_rows * n_stored * (6 + features * (0.03 if by_blas else 0.3))
    packing = (n_rows + n_stored) * (60 + 4 * features)
    require_gain(
        theirs, 3e5 + packing + n_rows * n_stored * (2 + 0.04 * features + 0.03 * n_outputs)
    )


def factorisation(n_samples: int) -> None:
    """Both libraries factorise a small matrix. scikit-learn passes over it more often."""
    require_gain(20 * n_samples**2, 2e6)


def eigenpairs(n_samples: int, count: int) -> None:
    """We gain by Lanczos's method, which pays only for a small share of the eigenpairs."""
    require_gain(20 * n_samples**2, 6e6 + 400 * n_samples * count)


def likelihood(n_samples: int) -> None:
    """scikit-learn stores every derivative of the matrix, and inverts it by solving."""
    require_gain(100 * n_samples**2, 1e6)
