"""The log marginal likelihood of the hyperparameters, with its gradient and its curvature.

With A = K + diag(noise), a = A^-1 y and D_p = dK / d theta_p, summed over the targets,

    value         = -y'a / 2 - log|A| / 2 - n log(2 pi) / 2,
    gradient_p    = sum_ij (a a' - A^-1)_ij (D_p)_ij / 2,
    curvature_pq  = (D_p a)' A^-1 (D_q a) / 2.

The curvature is the average information matrix (Gilmour, Thompson and Cullis, 1995). It is positive
semidefinite, and it is close to the negated Hessian near a maximum. Unlike the Hessian, it costs
only O(n^2) for each hyperparameter.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from kernelcore import linalg
from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.gaussian_process._covariance import Covariance
from kernelcore.gaussian_process._foreign import Foreign
from kernelcore.gaussian_process._hyperprior import Hyperprior
from kernelcore.gaussian_process._subsets import choose_subsets
from kernelcore.kernels._derivatives import Binding, Chain, Node, Panel, make_node, matmul

# A pivot this small, relative to its diagonal entry, consists of rounding errors.
_PIVOT_FLOOR = 4 * np.finfo(float).eps
# With more targets than this, the curvature is estimated from random combinations of them.
MAX_CURVATURE_TARGETS = 8
# A kernel's diagonal is estimated from the first number of samples, and the distance to the nearest
# neighbour from the second.
_DIAGONAL_SAMPLE, _NEIGHBOUR_SAMPLE = 32, 256


def factorise(
    signal: core.Operator | None, noise: Array, leading: linalg.Cholesky | None = None
) -> linalg.Cholesky:
    """Return the Cholesky factor of an operator's matrix plus diag(noise). None stands for zero.

    `leading` is the factor of its first rows and columns, if that is known.
    """
    samples = np.arange(size := len(noise))

    def block(rows: slice, columns: slice) -> Array:
        i, j = samples[rows], samples[columns]
        return signal.block(i, j) if signal else np.zeros((len(i), len(j)))

    if leading:
        return leading.extended(block, noise, _PIVOT_FLOOR)
    # Narrow panels waste less on their diagonal blocks, and wide ones multiply faster.
    width = 128 if size < 1500 else 256 if size < 6000 else 512
    return linalg.factorise(block, noise, _PIVOT_FLOOR, relative=True, width=width)


def log_likelihood(log_determinant: float, y: Array, dual_coef: Array) -> float:
    constant = log_determinant + len(y) * math.log(2 * math.pi)
    with np.errstate(over="ignore", invalid="ignore"):
        value = -((y * dual_coef).sum() + y.shape[1] * constant) / 2
    return np.float64(value if math.isfinite(value) else -math.inf)


class Observations(NamedTuple):
    """Samples, a column for each of their targets, and the known variances of their noise."""

    X: Samples
    y: Array
    noise: Array

    def take(self, rows: Array) -> "Observations":
        return Observations(take(self.X, rows), self.y[rows], self.noise[rows])


class Point(NamedTuple):
    """A value of theta, with the likelihood there.

    The derivatives of a maximum may be those before its last, short step. They are zero where the
    value is -inf. `prior_information` is the share of a prior in the diagonal of `information`.
    """

    theta: Array
    value: float
    gradient: Array
    information: Array
    prior_information: Array | float = 0.0


class _Subset:
    """The likelihood of some samples, as if there were no others."""

    def __init__(self, covariance: Covariance, data: Observations) -> None:
        X, self.y, self._noise = data
        self.node = make_node(covariance.native, Binding(X, covariance.positions, linalg.stored))
        self.factor: linalg.Cholesky | None = None

    def evaluate(self) -> float:
        self.factor = None
        self.node.update()
        self.factor = factorise(self.node.signal, self._noise + self.node.noise)
        self.dual_coef = self.factor.solve(self.y)
        return log_likelihood(self.factor.log_determinant(), self.y, self.dual_coef)

    def add_derivatives(self, gradient: Array, curvature: Array | None) -> None:
        assert self.factor is not None
        a, (size, n_targets) = self.dual_coef, self.y.shape
        ranges, inverse, self.factor = self.factor.ranges, self.factor.into_inverse(), None
        probes = a[:, :0] if curvature is None else np.ascontiguousarray(a)
        if probes.shape[1] > MAX_CURVATURE_TARGETS:
            signs = np.random.default_rng(0).choice([-1, 1], (n_targets, MAX_CURVATURE_TARGETS))
            probes = matmul(a, signs / math.sqrt(MAX_CURVATURE_TARGETS))
        Da = np.zeros((size, len(gradient), probes.shape[1]))
        for (first, last), Z in zip(ranges, inverse, strict=True):
            # The entries below the panel's top square also stand for their mirror images.
            weights = blas.dgemm(1, a[first:last], a[first:], -n_targets, Z.T, 0, 1).T
            weights[: last - first] /= 2
            self.node.differentiate(Panel(first, weights, probes, gradient, Da), Chain())
        if curvature is not None:
            flat = Da.reshape(size, -1)
            ZDa = np.zeros_like(flat)
            for (first, last), Z in zip(ranges, inverse, strict=True):
                ZDa[first:] += matmul(Z, flat[first:last])
                if last < size:
                    ZDa[first:last] += matmul(Z[last - first :].T, flat[last:])
            curvature += np.einsum("ipt,iqt->pq", Da, ZDa.reshape(Da.shape)) / 2


class Likelihood:
    """The log marginal likelihood as a function of theta, or else its sum over some subsets.

    The log density of a `prior` is added to it.
    """

    def __init__(
        self, covariance: Covariance, data: Observations, in_subsets: bool = False
    ) -> None:
        self.covariance, self._n_calls = covariance, 0
        self.report: Report | None = None
        self.prior: Hyperprior | None = None
        parts = [data.take(rows) for rows in choose_subsets(data.X)] if in_subsets else [data]
        for kernel in covariance.native._parts() if len(parts) > 1 else ():
            if isinstance(kernel, Foreign):
                kernel.diagonal_in_parts(data.X)  # which refuses one that needs all samples
        self._subsets = [_Subset(covariance, part) for part in parts]
        self.n_samples = sum(len(part.y) for part in parts)

    def _node_at(self, theta: Array, subset: _Subset) -> Node:
        self.covariance.assign(theta)
        subset.node.update()
        return subset.node

    def scales(self, theta: Array) -> tuple[Array, Array, list[slice]]:
        """Return the theta that suits the data's units, its powers, and the length scales in it.

        A variance suits the targets if it matches their mean square. An entry without a unit is
        NaN. The power of a length scale's entry is its change for a kernel that is e times as wide.
        """
        subset, slopes, lengths = self._subsets[0], self.covariance.slopes, []
        typical, powers = np.full((2, len(theta)), np.nan)
        with np.errstate(all="ignore"), suppress(KernelOverflowError):
            node = self._node_at(theta, subset)
            for position, values, power, _ in node.length_scales():
                entries = slice(position, position + len(values))
                typical[entries], powers[entries] = values, power
                lengths.append(entries)
            for position, diagonal in node.amplitudes():
                variance = diagonal[:_DIAGONAL_SAMPLE].mean()
                typical[position] = np.log(np.mean(subset.y**2) / variance)
        typical[np.isinf(typical)] = np.nan
        return (typical - self.covariance.offsets) / slopes, powers / slopes, lengths

    def missed_details(self, theta: Array) -> list[tuple[float, float]]:
        """For each length scale, test whether the last call, near `theta`, left detail unexplained.

        The dual coefficients are the leave-one-out residuals over their variances. Under the right
        model, those of nearest neighbours are not positively correlated. Return the z-score of that
        correlation, and the distance between such neighbours as a multiple of the kernel's width.
        """
        subset, found = self._subsets[-1], []
        rows = np.arange(0, len(subset.y), -(-len(subset.y) // _NEIGHBOUR_SAMPLE))
        with np.errstate(all="ignore"):
            residuals = (dual_coef := self._dual_coef()) / np.abs(dual_coef).max()
            for scale in self._node_at(theta, subset).length_scales():
                distances = scale.distances(rows)
                distances[distances == 0] = np.inf
                products = (residuals[rows] * residuals[distances.argmin(axis=1)]).sum(axis=1)
                score = products.sum() / np.sqrt((products**2).sum())
                found.append((score, float(np.median(distances.min(axis=1)))))
        return found

    def __call__(self, theta: Array) -> float:
        """Return the value, or -inf if the matrix overflows or is not positive definite."""
        self._n_calls += 1
        if self.report:
            self.report(self._n_calls, math.nan)
        return self._value(theta) + (self.prior(theta) if self.prior else 0)

    def point(self, theta: Array, value: float | None = None, *, curvature: bool = True) -> Point:
        """Return the value with its derivatives. The curvature is zero unless it is asked for.

        If the last call was at `theta`, pass its `value`. This uses up that call's factorisation.
        """
        value = self(theta) if value is None else value
        if value == -math.inf or not (derivatives := self._derivatives(curvature)):
            return Point(theta, -math.inf, np.zeros(len(theta)), np.zeros((len(theta),) * 2))
        gradient, matrix = derivatives
        if not self.prior:
            return Point(theta, value, gradient, matrix)
        slopes, bends = self.prior.derivatives(theta, curvature)
        bends = bends.clip(min=0) * curvature
        return Point(theta, value, gradient + slopes, matrix + np.diag(bends), bends)

    def _value(self, theta: Array) -> float:
        self.covariance.assign(theta)
        try:
            with np.errstate(all="ignore"):
                return sum(subset.evaluate() for subset in self._subsets)
        except (np.linalg.LinAlgError, KernelOverflowError):
            return -math.inf

    def _derivatives(self, curvature: bool) -> tuple[Array, Array] | None:
        """Return the gradient and the curvature at the last call, or None if they overflow."""
        slopes = self.covariance.slopes
        gradient, matrix = np.zeros(len(slopes)), np.zeros((len(slopes),) * 2)
        with np.errstate(all="ignore"):
            for subset in self._subsets:
                subset.add_derivatives(gradient, matrix if curvature else None)
            gradient *= slopes
            matrix = (matrix + matrix.T) * (slopes[:, None] * slopes / 2)
        is_finite = np.isfinite(gradient).all() and np.isfinite(matrix).all()
        return (gradient, matrix) if is_finite else None

    def _dual_coef(self) -> Array:
        """Return A^-1 y of the last subset, at the last call."""
        return self._subsets[-1].dual_coef
