"""A kernel on samples that are measured from another origin."""

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._algebra import Kernel, _Wrapper


class Translated(_Wrapper):
    """k(x - o, z - o), where o is `origin` in these `columns` and zero in the others.

    Learners that do not depend on the origin put this around a linear kernel whose data lie far
    from zero. Such columns are dense anyway, so sparse rows stay sparse.
    """

    def __init__(self, kernel: Kernel, columns: Array, origin: Array) -> None:
        self.kernel = kernel
        self.columns = columns
        self.origin = origin

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._bind(*self._both(X, Y))

    def _for_distances(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._for_distances(*self._both(X, Y))

    def _both(self, X: Samples, Y: Samples | None) -> tuple[Samples, Samples | None]:
        if isinstance(Y, References):
            right = Y.derived(self, lambda own: References(self._translated(own, "Y")))
            return self._translated(X, "X"), right
        return self._translated(X, "X"), None if Y is None else self._translated(Y, "Y")

    def _translated(self, X: Samples, name: str) -> Samples:
        X = as_vectors(X, name)
        columns, (rows, features) = np.asarray(self.columns), X.shape
        if columns.dtype.kind != "i" or not ((columns >= 0) & (columns < features)).all():
            raise ValueError(f"{name} has {features} features, but {self!r} needs others.")
        if sp.issparse(X):
            row = sp.csr_array((self.origin, columns, [0, columns.size]), (1, features), np.float64)
            return X - row[np.zeros(rows, int)]
        return X - np.bincount(columns, self.origin, features)
