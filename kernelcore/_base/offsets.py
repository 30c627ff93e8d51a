"""Handling of data far from the origin, such as timestamps.

The kernel values of such data differ only in their last digits. Under a linear kernel, distances in
feature space, centred Gram matrices and regressions with an intercept do not change when the
samples are translated. The estimators that use these therefore move the origin into the data, and
no digit is lost. For other kernels and estimators the loss is real, and a warning reports it.
"""

import copy
import warnings

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.samples import as_collection, as_vectors, num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Constant, Kernel, Linear, Polynomial
from kernelcore.kernels._algebra import Power, Product, Scaled, Sum, _InputMap
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._translated import Translated
from kernelcore.linalg import machine_epsilon_of

# Any point within the data can serve as the origin, so a few samples are enough to find one.
_N_ORIGIN_SAMPLES = 31
# This many samples are enough to tell whether nearly all distances are lost to rounding.
_N_ROUNDING_SAMPLES = 127
# The origin is moved once an offset exceeds this many times a typical column's spread, where dot
# products would lose half of their digits. Results on nearer data stay the same, bit for bit.
_MAX_OFFSET_TO_SPREAD = 1e4
# A squared distance counts as lost to rounding if it has fewer correct digits than this.
_MIN_DIGITS = 4
# A Gram matrix squares the ratio of two columns' spreads and has about 13 correct digits, so a
# column whose spread is below this fraction of the greatest one is lost.
_MIN_RELATIVE_SPREAD = 1e-6


def recentred(kernel: Kernel, X: Samples, weights: Array | None = None) -> Kernel:
    """Return the kernel with the origin of each linear term moved into the data, if it is far."""
    if not _has_linear_term(kernel):
        return kernel
    rows = np.arange(num_samples(X)) if weights is None else np.flatnonzero(weights)
    return _translate_linear_terms(kernel, take(X, _subsample(rows)))


def without_recentring(kernel: Kernel) -> Kernel:
    """Return the kernel as it was before `recentred`."""
    if isinstance(kernel, Translated):
        return kernel._inner
    restored = copy.copy(kernel)
    for name, term in _additive_terms(kernel).items():
        setattr(restored, name, without_recentring(term))
    return restored


def intercept_correction(kernel: Kernel, X: Samples, dual_coef: Array) -> Array:
    """Return what to add to the intercepts of a recentred kernel to get those of the original.

    Each row c of `dual_coef` sums to zero. So with the origin o, the difference sum_i c_i (x -
    o).(x_i - o) - sum_i c_i x.x_i is the same for every x. It is evaluated at x = 0, where the
    second sum vanishes.
    """
    if isinstance(kernel, Translated):
        zero = sp.csr_array((1, as_vectors(X).shape[1]))
        return kernel._bind(zero, X).apply(core.Coefficients(dual_coef))[0]
    total, terms = np.zeros(len(dual_coef)), _additive_terms(kernel).values()
    if isinstance(kernel, _InputMap):
        X = kernel._map_arguments(X, None)[0]
    for term in filter(is_recentred, terms):
        total += intercept_correction(term, X, dual_coef)
    if isinstance(kernel, Product):
        return total * next(term.value for term in terms if isinstance(term, Constant))
    return total * kernel.coefficient if isinstance(kernel, Scaled) else total


def is_recentred(kernel: Kernel) -> bool:
    terms = _additive_terms(kernel).values()
    return isinstance(kernel, Translated) or any(map(is_recentred, terms))


def _subsample(positions: Array, max_size: int = _N_ORIGIN_SAMPLES) -> Array:
    """Return at most `max_size` evenly spaced entries of `positions`."""
    return positions[:: -(-len(positions) // max_size)]


def _is_linear(kernel: Kernel) -> bool:
    return type(kernel) is Linear or (type(kernel) is Polynomial and kernel.degree == 1)


def _has_linear_term(kernel: Kernel) -> bool:
    return _is_linear(kernel) or any(map(_has_linear_term, _additive_terms(kernel).values()))


def _additive_terms(kernel: Kernel) -> dict[str, Kernel]:
    """Return the operands on which the kernel depends linearly, by their parameter names."""
    if isinstance(kernel, Scaled | _InputMap) or (
        isinstance(kernel, Power) and kernel.exponent == 1
    ):
        return {"kernel": kernel._inner}
    if isinstance(kernel, Sum) or (
        isinstance(kernel, Product) and any(isinstance(term, Constant) for term in kernel._terms)
    ):
        return dict(zip(("k1", "k2"), kernel._terms, strict=True))
    return {}


def _translate_linear_terms(kernel: Kernel, rows: Samples) -> Kernel:
    if _is_linear(kernel):
        columns, origin = _find_offsets(as_vectors(rows))
        return Translated(kernel, columns, origin) if len(columns) else kernel
    if not _has_linear_term(kernel):
        return kernel
    if isinstance(kernel, _InputMap):
        rows = kernel._map_arguments(rows, None)[0]
    translated = copy.copy(kernel)
    for name, term in _additive_terms(kernel).items():
        setattr(translated, name, _translate_linear_terms(term, rows))
    return translated


def _find_offsets(rows: Samples) -> tuple[Array, Array]:
    """Return the columns that have an offset, and their medians.

    Both arrays are empty if all the offsets are too small to matter.
    """
    columns = np.unique(rows.indices) if sp.issparse(rows) else np.arange(rows.shape[1])
    values = np.sort(rows[:, columns].toarray() if sp.issparse(rows) else rows, axis=0)
    values, last = values.astype(np.float64, copy=False), len(values) - 1
    medians = values[last // 2]
    with np.errstate(over="ignore"):
        ranges = values[last] - values[0]
        spreads = values[last - last // 4] - values[last // 4]
        has_offset = np.abs(medians) > 10 * spreads
        # A column that is mostly one value, such as a flag, has an interquartile range of zero.
        # Its full range is used instead.
        spreads = np.sort(np.where(spreads > 0, spreads, ranges)[ranges > 0])
        typical_spread = spreads[(len(spreads) - 1) // 2] if len(spreads) else np.inf
        has_offset &= (
            np.abs(medians[has_offset]).max(initial=0) > _MAX_OFFSET_TO_SPREAD * typical_spread
        )
    return columns[has_offset].astype(np.intp), medians[has_offset]


def warn_if_digits_are_lost(
    kernel: Kernel, X: Samples, operator: core.Operator, diagonal: Array
) -> None:
    """Warn if nearly all samples differ from the first by little more than the kernel's rounding.

    `operator` is the Gram matrix of `X`, and `diagonal` is its diagonal. Only part of the first row
    is computed.
    """
    if operator.rows < 2 or isinstance(X, list):  # strings and graphs have no offset
        return
    compared = _subsample(np.arange(operator.rows), _N_ROUNDING_SAMPLES)
    mean_diagonal = diagonal[0] / 2 + diagonal[compared] / 2
    rounding = machine_epsilon_of(operator) * np.abs(mean_diagonal)
    lost = (
        np.abs(mean_diagonal - operator.block(compared[:1], compared)[0])
        < 10**_MIN_DIGITS * rounding
    )
    if lost.mean() < 0.9:
        return
    # Equal samples lose no digits, but a constant precomputed matrix does not show whether its
    # samples are equal.
    may_differ = isinstance(kernel, Precomputed) and lost.all()
    if may_differ or _any_rows_differ(take(as_collection(X), _subsample(compared[lost]))):
        warnings.warn(
            f"The kernel's values are near {diagonal[0]:.3g} for nearly all pairs of samples, and "
            "their differences are lost to rounding, so the result is unreliable. The usual cause "
            "is a column with a large offset, such as a timestamp, or else a tiny gamma. Centre "
            "and scale the data before the kernel is computed (with StandardScaler, for example).",
            stacklevel=3,
        )


def warn_if_components_are_lost(X: Samples, n_found: int, n_requested: int) -> None:
    """Warn if principal components are missing where the columns' scales would explain it."""
    if n_found >= n_requested or not (
        sp.issparse(X) or getattr(X, "dtype", np.dtype("O")).kind == "f"
    ):
        return
    rows = take(X, _subsample(np.arange(num_samples(X))))
    values = rows[:, np.unique(rows.indices)].toarray() if sp.issparse(rows) else rows
    spreads = np.ptp(values.astype(np.float64) / 2, axis=0).ravel()
    # A column that varies by only its own rounding is constant.
    spreads = spreads[
        spreads > 16 * np.finfo(values.dtype).eps * np.abs(values).max(axis=0).ravel()
    ]
    if n_found < len(spreads) and spreads.min() < _MIN_RELATIVE_SPREAD * spreads.max():
        warnings.warn(
            f"Only {n_found} of the components stand out from rounding, because the spreads of the "
            f"columns differ by a factor of {spreads.max() / spreads.min():.1g}. The others are "
            "lost. Scale the data (with StandardScaler, for example).",
            stacklevel=3,
        )


def _any_rows_differ(rows: Samples) -> bool:
    if sp.issparse(rows):
        return bool((rows[1:] != rows[:-1]).nnz)
    table = np.asarray(rows)
    return not np.array_equal(table[1:], table[:-1])
