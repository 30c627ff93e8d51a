"""A kernel on samples that are measured from another origin."""

import numpy as np

from kernelcore._validation.references import References
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._input_maps import _Transparent
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._transform import InputTransform
from kernelcore.kernels._vector import Linear


class Translated(_Transparent):
    """The kernel k(x - o, z - o), where o is `origin` in `columns` and zero in the others.

    A learner whose result does not depend on the origin wraps a linear kernel in this class when
    the data lie far from zero, to avoid cancellation. Columns with a large offset are dense anyway,
    so sparse rows stay sparse.
    """

    def __init__(self, kernel: Kernel, columns: Array, origin: Array) -> None:
        self.kernel = kernel
        self.columns = columns
        self.origin = origin

    def _map_arguments(self, X: Samples, Y: Samples | None) -> tuple[Samples, Samples | None]:
        if isinstance(Y, References):
            right = Y.derived(self, lambda samples: References(self._translated(samples, "Y")))
            return self._translated(X, "X"), right
        return self._translated(X, "X"), None if Y is None else self._translated(Y, "Y")

    def _translated(self, X: Samples, name: str) -> Samples:
        X = as_vectors(X, name, ticks=getattr(self._inner, "_reads_ticks", False))
        columns, n_features = np.asarray(self.columns), X.shape[1]
        if columns.dtype.kind != "i" or not ((columns >= 0) & (columns < n_features)).all():
            raise ValueError(f"{name} has {n_features} features, but {self!r} needs others.")
        return InputTransform((columns, self.origin)).rows_for_core(X)


def is_plain_linear(kernel: Kernel) -> bool:
    """Tell whether the kernel is x.z, from whichever origin."""
    return type(kernel._inner if isinstance(kernel, Translated) else kernel) is Linear
