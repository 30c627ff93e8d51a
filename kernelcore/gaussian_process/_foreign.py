"""A scikit-learn kernel that has no native counterpart, evaluated through its own methods."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

from kernelcore._native import core
from kernelcore._validation.samples import as_collection, as_vectors, num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._derivatives import Binding, Chain, LengthScale, Node, Panel
from kernelcore.kernels._derivatives.node import differentiates
from kernelcore.kernels._functions import _check_block, _check_values, _PythonKernel
from kernelcore.kernels._kernel import Traits

# Up to this many samples, k(X) comes from one call, as in scikit-learn, and takes 1.2 GB. It may
# then depend on the samples' positions, as a diagonal of known variances does.
MAX_FOR_ONE_CALL = 12_000
# Otherwise, the diagonal of k(X) is taken from diagonal blocks of this size.
_DIAGONAL_BLOCK_SIZE = 32


class Foreign(_PythonKernel):
    """Wraps a scikit-learn kernel. As with `White`, its k(X) may exceed k(X, X) on the diagonal."""

    _reads_ticks = True  # The regressor has converted the dates, as its gradients need them too.

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    @property
    def _traits(self) -> Traits:  # type: ignore[override]
        read = as_vectors if self.kernel.requires_vector_input else as_collection
        return Traits(read, is_in_python=True)

    def matrix(self, X: Samples) -> Array:
        return _check_block(self.kernel(as_input(X)), X, X, repr(self.kernel))

    def whole(self, X: Samples) -> core.Operator:
        return core.precomputed(np.ascontiguousarray(self.matrix(X), float), None)

    def has_noise(self, X: Samples) -> bool:
        """Tell whether k(X) differs from k(X, X) on the diagonal."""
        noisy, plain = self._bind(X, None).diagonal(), _PythonKernel._diagonal(self, X, _all(X))
        return not np.allclose(noisy, plain, rtol=1e-13, atol=0)

    def diagonal_in_parts(self, X: Samples) -> Array:
        """Return the diagonal of k(X), and refuse a kernel that needs all samples in one call."""
        parts = np.array_split(_all(X), -(-num_samples(X) // _DIAGONAL_BLOCK_SIZE))
        try:
            values = np.concatenate([self.matrix(take(X, part)).diagonal() for part in parts])
            if not np.allclose(values, self._diagonal(X, _all(X)), rtol=1e-6, atol=0):
                raise ValueError("The diagonals of the parts differ from diag(X).")
        except ValueError as error:
            raise ValueError(
                f"{type(self.kernel).__name__} cannot be evaluated on a part of the samples. That "
                f'needs solver="cholesky" and at most {MAX_FOR_ONE_CALL} samples. Known variances '
                f"can be passed as alpha instead. {error}"
            ) from error
        return values

    def _block(self, X: Samples, Y: Samples) -> Array:
        values = self.kernel(as_input(X), as_input(Y))
        return _check_block(values, X, Y, type(self.kernel).__name__)

    def _diagonal(self, X: Samples, positions: Array) -> Array:
        values = self.kernel.diag(as_input(X))
        name = f"{type(self.kernel).__name__}.diag"
        return _check_values(values, (num_samples(X),), name, "one number a sample")[positions]

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        if Y is not None:
            return super()._bind(X, Y)
        X = as_collection(X)
        size = num_samples(X)
        if size <= MAX_FOR_ONE_CALL:
            return self.whole(X)
        return core.function(_InParts(self, X, self.diagonal_in_parts(X)), size, size, False)


def _all(X: Samples) -> Array:
    return np.arange(num_samples(X))


def as_input(X: Samples) -> Any:
    """Return samples as the array that scikit-learn's kernels expect, with numbers in float64."""
    if sp.issparse(X):
        return X
    if isinstance(X, list) and not all(isinstance(sample, str) for sample in X):
        return np.fromiter(X, object, len(X))
    X = np.asarray(X)
    return X.astype(np.float64) if X.dtype == np.float32 else X


@dataclass(frozen=True)
class _InParts:
    """Gives the core the blocks of k(X), as those of k(X, X) with another diagonal."""

    kernel: Foreign
    X: Samples
    variances: Array

    def block(self, rows: Array, columns: Array) -> Array:
        values = self.kernel._block(take(self.X, rows), take(self.X, columns))
        return np.where(rows[:, None] == columns, self.variances[columns], values)

    def diagonal(self, on_the_left: bool, positions: Array) -> Array:
        return self.variances[positions]


@differentiates(Foreign)
class _ForeignNode(Node):
    """scikit-learn's interface gives derivatives only as a whole array of n x n x p numbers."""

    def __init__(self, kernel: Foreign, binding: Binding) -> None:
        super().__init__(kernel, binding)
        self._kernel, self._X = kernel, binding.X
        if type(kernel.kernel) is Matern and not sp.issparse(self._X):
            # It divides before it subtracts, so an offset would swamp its finite differences.
            self._X = (X := as_input(self._X)) - X[0].astype(float)
        self._position = binding.positions[kernel, "theta"]

    def _evaluate(self) -> None:
        self._gradient: Array | None = None
        self.signal = self._kernel.whole(self._X)

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        kernel, size = self._kernel.kernel, self.operator.rows
        if self._gradient is None:
            gradient = kernel(as_input(self._X), eval_gradient=True)[1]
            shape, name = (size, size, kernel.n_dims), type(kernel).__name__
            gradient = _check_values(gradient, shape, name, "its derivatives")
            self._gradient = np.ascontiguousarray(gradient, float).reshape(size, -1)
        panel.add(self.operator, chain)
        for index, columns in enumerate(np.arange(self._gradient.shape[1]).reshape(size, -1).T):
            derivative = core.precomputed(self._gradient, columns)
            panel.add(derivative, chain._replace(amplitudes=(self._position + index,)))

    def length_scales(self) -> Iterator[LengthScale]:
        """Take a hyperparameter with scikit-learn's usual name for it to be a length."""
        kernel, position = self._kernel.kernel, self._position
        if not self._kernel._traits.takes_vectors or sp.issparse(self._X):
            return
        variances = as_input(self._X).var(axis=0)
        for each in (each for each in kernel.hyperparameters if not each.fixed):
            squares = variances * len(variances) if each.n_elements > 1 else variances.sum()[None]
            is_length = each.name.endswith("length_scale") and len(squares) == each.n_elements
            if is_length and squares.min() > 0:
                distances = partial(self._distances, kernel.get_params()[each.name])
                yield LengthScale(position, np.log(squares) / 2, 1.0, distances)
            position += each.n_elements

    def _distances(self, lengths: Array, rows: Array) -> Array:
        X = as_input(self._X) / lengths
        return cdist(X[rows], X)
