"""The refusal of a kernel whose values on the training samples differ only by rounding."""

import numpy as np
import scipy.sparse as sp

from kernelcore._base.offsets import evenly_spaced
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.samples import as_collection, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._distances import relative_distances
from kernelcore.kernels._functions import Precomputed, _PythonKernel
from kernelcore.kernels._vector import VectorKernel
from kernelcore.linalg import machine_epsilon_of

# This many samples are enough to tell whether nearly all distances are lost.
_N_SAMPLES, _NEARLY_ALL = 127, 0.9
# A squared distance counts as lost if rounding takes more than this share of its digits, which
# leaves four of float64's sixteen.
_MAX_SHARE_LOST = 0.75


def require_significant_digits(kernel: Kernel, X: SampleSet, weights: Array) -> None:
    """Refuse if nearly all samples differ from the first by little more than rounding."""
    positions = evenly_spaced(np.flatnonzero(weights), _N_SAMPLES)
    if len(positions) < 2 or isinstance(X, list):  # Strings and graphs have no offset.
        return
    rows = take(X, positions)
    operator = kernel._bind(rows, None)
    diagonal, first_row = operator.diagonal(), operator.block(np.zeros(1, np.intp))[0]
    distances = relative_distances(diagonal[0], diagonal, first_row)
    is_lost = distances < machine_epsilon_of(operator) ** _MAX_SHARE_LOST
    if is_lost.mean() < _NEARLY_ALL:
        return
    is_exact = not distances[is_lost].any()
    if isinstance(kernel, Precomputed):  # It does not show which of its samples are equal.
        should_differ = is_lost.all() and not is_exact
    else:
        terms = kernel._leaves(take(rows, np.flatnonzero(is_lost)))
        should_differ = any(_tells_apart(term, read, is_exact) for term, read in terms)
    if should_differ:
        raise ValueError(
            f"The kernel's values are near {diagonal[0]:.3g} for nearly all pairs of samples, and "
            "their differences are lost to rounding. The usual cause is a column with a large "
            "offset, such as a timestamp, or else a tiny gamma. Centre and scale the data before "
            "the kernel is computed (with StandardScaler, for example)."
        )


def _tells_apart(kernel: Kernel, rows: Samples, is_exact: bool) -> bool:
    """Tell whether a kernel without operands reads rows of numbers that are not all equal.

    A user's kernel may ignore some columns, so it does not count if its values are exactly equal.
    """
    if isinstance(kernel, VectorKernel):
        gamma = getattr(kernel, "gamma", None)
        return (gamma is None or bool(np.any(gamma))) and _any_rows_differ(rows)
    return isinstance(kernel, _PythonKernel) and not is_exact and _any_rows_differ(rows)


def _any_rows_differ(rows: Samples) -> bool:
    if sp.issparse(rows := as_collection(rows)):
        return bool((rows[1:] != rows[:-1]).nnz)
    table = np.asarray(rows)
    return not np.array_equal(table[1:], table[:-1])
