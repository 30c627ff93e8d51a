"""Data far from the origin, such as timestamps, whose kernel values differ only in late digits.

Distances in feature space, centred Gram matrices and regressions with an intercept do not change
when the samples under a linear kernel are translated. So their learners move the origin into the
data, and no digit is lost. For other kernels and learners the loss is real, and is reported.
"""

import copy
import warnings

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.samples import as_collection, as_vectors, count_of, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Constant, Kernel, Linear, Polynomial
from kernelcore.kernels._algebra import Power, Product, Scaled, Sum, _Mapped
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._translated import Translated
from kernelcore.linalg._stored import precision_of

# Any point amid the data serves as the origin, so a few rows find one.
_SURVEYED_ROWS = 31
# Rows enough to tell whether nearly all of them are lost to rounding.
_COMPARED_ROWS = 127
# The origin moves once it is this many times a typical column's spread from the data, where dot
# products would lose half of their digits. Nearer data are left as they are, bit for bit.
_FAR = 1e4
# Two samples are lost to rounding if their squared distance has fewer digits than this.
_MIN_DIGITS = 4
# A Gram matrix squares this ratio of two columns' spreads, and keeps about 13 digits.
_MIN_RELATIVE_SPREAD = 1e-6


def recentred(kernel: Kernel, X: Samples, weights: Array | None = None) -> Kernel:
    """The kernel, with the origin of each linear term moved into the data if that is far away."""
    if not _has_linear_term(kernel):
        return kernel
    rows = np.arange(count_of(X)) if weights is None else np.flatnonzero(weights)
    return _recentred(kernel, take(X, _spread_over(rows)))


def as_given(kernel: Kernel) -> Kernel:
    """The kernel as it was before `recentred`."""
    if isinstance(kernel, Translated):
        return kernel._inner
    restored = copy.copy(kernel)
    for name, term in _additive_terms(kernel).items():
        setattr(restored, name, as_given(term))
    return restored


def origin_term(kernel: Kernel, X: Samples, lines: Array) -> Array:
    """What to add to the intercepts of expansions in a recentred kernel, for the kernel as given.

    Each line c of coefficients adds up to zero, so sum_i c_i (x - o).(x_i - o) - sum_i c_i x.x_i is
    the same for every x. At x = 0, the second sum vanishes.
    """
    if isinstance(kernel, Translated):
        zero = sp.csr_array((1, as_vectors(X).shape[1]))
        return kernel._bind(zero, X).apply(core.Coefficients(lines))[0]
    total, terms = np.zeros(len(lines)), _additive_terms(kernel).values()
    if isinstance(kernel, _Mapped):
        X = kernel._both(X, None)[0]
    for term in filter(is_recentred, terms):
        total += origin_term(term, X, lines)
    if isinstance(kernel, Product):
        return total * next(term.value for term in terms if isinstance(term, Constant))
    return total * kernel.coefficient if isinstance(kernel, Scaled) else total


def is_recentred(kernel: Kernel) -> bool:
    terms = _additive_terms(kernel).values()
    return isinstance(kernel, Translated) or any(map(is_recentred, terms))


def _spread_over(positions: Array, most: int = _SURVEYED_ROWS) -> Array:
    return positions[:: -(-len(positions) // most)]


def _is_linear(kernel: Kernel) -> bool:
    return type(kernel) is Linear or (type(kernel) is Polynomial and kernel.degree == 1)


def _has_linear_term(kernel: Kernel) -> bool:
    return _is_linear(kernel) or any(map(_has_linear_term, _additive_terms(kernel).values()))


def _additive_terms(kernel: Kernel) -> dict[str, Kernel]:
    """The parts in which the kernel is linear, by the name of their parameter."""
    if isinstance(kernel, Scaled | _Mapped) or (isinstance(kernel, Power) and kernel.exponent == 1):
        return {"kernel": kernel._inner}
    if isinstance(kernel, Sum) or (
        isinstance(kernel, Product) and any(isinstance(term, Constant) for term in kernel._terms)
    ):
        return dict(zip(("k1", "k2"), kernel._terms, strict=True))
    return {}


def _recentred(kernel: Kernel, rows: Samples) -> Kernel:
    if _is_linear(kernel):
        columns, origin = _far_origin(as_vectors(rows))
        return Translated(kernel, columns, origin) if len(columns) else kernel
    if not _has_linear_term(kernel):
        return kernel
    if isinstance(kernel, _Mapped):
        rows = kernel._both(rows, None)[0]
    moved = copy.copy(kernel)
    for name, term in _additive_terms(kernel).items():
        setattr(moved, name, _recentred(term, rows))
    return moved


def _far_origin(rows: Samples) -> tuple[Array, Array]:
    """The columns that have an offset, and their medians; none if the offsets are harmless."""
    columns = np.unique(rows.indices) if sp.issparse(rows) else np.arange(rows.shape[1])
    values = np.sort(rows[:, columns].toarray() if sp.issparse(rows) else rows, axis=0)
    values, last = values.astype(np.float64, copy=False), len(values) - 1
    medians = values[last // 2]
    with np.errstate(over="ignore"):
        ranges = values[last] - values[0]
        spreads = values[last - last // 4] - values[last // 4]
        offset = np.abs(medians) > 10 * spreads
        # A column that is mostly one value, such as a flag, has a spread only at its extremes.
        spreads = np.sort(np.where(spreads > 0, spreads, ranges)[ranges > 0])
        typical = spreads[(len(spreads) - 1) // 2] if len(spreads) else np.inf
        offset &= np.abs(medians[offset]).max(initial=0) > _FAR * typical
    return columns[offset].astype(np.intp), medians[offset]


def warn_if_digits_are_lost(
    kernel: Kernel, X: Samples, operator: core.Operator, diagonal: Array
) -> None:
    """Warn if nearly all samples differ from the first by little more than the kernel's rounding.

    `operator` is the kernel on X, with this diagonal. Part of one row of it is computed.
    """
    if operator.rows < 2 or isinstance(X, list):  # strings and graphs have no offset
        return
    others = _spread_over(np.arange(operator.rows), _COMPARED_ROWS)
    halves = diagonal[0] / 2 + diagonal[others] / 2
    rounding = precision_of(operator) * np.abs(halves)
    lost = np.abs(halves - operator.block(others[:1], others)[0]) < 10**_MIN_DIGITS * rounding
    if lost.mean() < 0.9:
        return
    # Equal samples lose nothing, but a constant matrix does not say whether its samples are equal.
    unknown = isinstance(kernel, Precomputed) and lost.all()
    if unknown or _differ(take(as_collection(X), _spread_over(others[lost]))):
        warnings.warn(
            f"The kernel's values are near {diagonal[0]:.3g} for nearly all pairs of samples, and "
            "their differences are lost to rounding, so the result is unreliable. The usual cause "
            "is a column with a large offset, such as a timestamp, or else a tiny gamma. Centre "
            "and scale the data before the kernel is computed (with StandardScaler, for example).",
            stacklevel=3,
        )


def warn_if_components_are_lost(X: Samples, found: int, wanted: int) -> None:
    """Warn if principal components are missing where the columns' scales would explain it."""
    if found >= wanted or not (sp.issparse(X) or getattr(X, "dtype", np.dtype("O")).kind == "f"):
        return
    rows = take(X, _spread_over(np.arange(count_of(X))))
    values = rows[:, np.unique(rows.indices)].toarray() if sp.issparse(rows) else rows
    spreads = np.ptp(values.astype(np.float64) / 2, axis=0).ravel()
    # A column that varies by only its own rounding is constant.
    spreads = spreads[
        spreads > 16 * np.finfo(values.dtype).eps * np.abs(values).max(axis=0).ravel()
    ]
    if found < len(spreads) and spreads.min() < _MIN_RELATIVE_SPREAD * spreads.max():
        warnings.warn(
            f"Only {found} of the components stand out from rounding, because the spreads of the "
            f"columns differ by a factor of {spreads.max() / spreads.min():.1g}. The others are "
            "lost. Scale the data (with StandardScaler, for example).",
            stacklevel=3,
        )


def _differ(rows: Samples) -> bool:
    if sp.issparse(rows):
        return bool((rows[1:] != rows[:-1]).nnz)
    table = np.asarray(rows)
    return not np.array_equal(table[1:], table[:-1])
