"""Distance in feature space: d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z).

A normalised kernel gives every sample the length 1, except for an empty one, whose values are all
0. That would leave it at the origin, nearer to every sample than an unrelated one is. So for
distances, each normalised term puts its empty samples on an axis of their own, at length 1.
"""

from operator import is_not

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.progress import Report, offset_report
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.references import References
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._expressions import Normalized, _Wrapper
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._input_maps import _Transparent
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._rows import Formula, bind_rows
from kernelcore.kernels._surrogate_distance import SurrogateDistance
from kernelcore.kernels._tanimoto import Tanimoto
from kernelcore.kernels._tree import Tree
from kernelcore.kernels._vector import Linear

# Where a kernel may be indefinite, this many samples are searched for a negative squared distance.
_N_TESTED = 64
# It counts beyond this fraction of the greatest kernel value. A user's values may have few digits.
_CORE_ROUNDING, _USER_ROUNDING = 1e-12, 1e-4


class _WithEmptyAxis(_Wrapper):
    """A normalised kernel, but with the value 1 for two empty samples."""

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        if isinstance(kernel := self._inner, Normalized):  # This computes the lengths only once.
            operator, left, right = kernel._inner._bind_normalized(X, Y)
            left, right = np.isneginf(left), np.isneginf(right)
        else:
            operator = kernel._bind(X, Y)
            left, right = operator.diagonal() == 0, operator.diagonal(right=True) == 0
        if not (left.any() or right.any()):
            return operator
        dtype = np.float32 if operator.float32 else np.float64
        left, right = left[:, None].astype(dtype), right[:, None].astype(dtype)
        return core.weighted_sum(1, operator, 1, Linear()._bind(left, None if Y is None else right))


def _with_empty_axes(kernel: Kernel) -> Kernel:
    """Return the expression with each normalised term wrapped, or itself if it has none."""
    children = kernel._children()
    if any(map(is_not, children, wrapped := list(map(_with_empty_axes, children)))):
        kernel = kernel._with_children(wrapped)
    return _WithEmptyAxis(kernel) if isinstance(kernel, Normalized | Tanimoto) else kernel


def distance_operator(kernel: Kernel, X: Samples, Y: Samples | None = None) -> core.Operator:
    """Return the operator from whose values every learner takes its distances."""
    return _bind_for_distances(_with_empty_axes(kernel), X, Y)


def _bind_for_distances(kernel: Kernel, X: Samples, Y: Samples | None) -> core.Operator:
    """For x.z take -|x - z|^2 / 2, which has the same distances and does not cancel."""
    if isinstance(kernel, _Transparent):
        return _bind_for_distances(kernel._inner, *kernel._map_arguments(X, Y))
    if isinstance(kernel, Linear):
        _, X, Y = kernel._formula_and_rows(X, Y)
        return core.power(bind_rows(Formula("minus_squared"), X, Y), 0.5, 1)
    return kernel._bind(X, Y)


def has_empty_samples(kernel: Kernel, X: Samples) -> bool:
    """Return whether some sample is empty under a normalised term of the kernel."""
    if (wrapped := _with_empty_axes(kernel)) is kernel:
        return False
    before, after = (_bind_for_distances(each, X, None).diagonal() for each in (kernel, wrapped))
    return not np.array_equal(before, after)


def recomputed_diagonal(kernel: Kernel | None, X: Samples) -> dict[str, Array]:
    """Return the `_diagonal` of a model that was saved with its empty samples at the origin."""
    if kernel is None or not has_empty_samples(kernel, X):
        return {}
    return {"_diagonal": distance_operator(kernel, X).diagonal()}


def training_diagonal(kernel: Kernel, operator: core.Operator) -> Array:
    """Return k(x, x) of the training samples, and refuse values that give them no distances."""
    diagonal = operator.diagonal()
    if kernel.is_pds:
        return diagonal
    lengths = diagonal[diagonal != 0]
    is_from_user = isinstance(kernel, Precomputed) or kernel._traits.is_in_python
    if is_from_user and 0 < len(lengths) < len(diagonal) and np.allclose(lengths, 1):
        raise ValueError(
            f"k(x, x) is 0 for sample {np.argmin(diagonal)} and 1 for others, as a normalised "
            "kernel gives for an empty sample, which would be nearest to all. Make the value of "
            "any two such samples 1, as Custom(function).normalized() does here. If they do lie "
            "at the origin, add 1 to every kernel value, which changes no distance."
        )
    tested = np.arange(len(diagonal))[:: -(-len(diagonal) // _N_TESTED)]
    block = operator.block(tested, tested)
    least = half_squared_distances(block.diagonal()[:, None], block.diagonal(), block).min()
    if least < -(_USER_ROUNDING if is_from_user else _CORE_ROUNDING) * np.abs(block).max():
        raise ValueError(
            "The kernel is not positive definite on these samples, and gives them no distances: "
            f"k(x, x) + k(z, z) - 2 k(x, z) is {2 * least:.3g} for one pair. Use a positive "
            "definite kernel, or precompute the matrix and repair it with mercer.nearest_psd."
        )
    return diagonal


def half_squared_distances(k_xx: Array, k_zz: Array, k_xz: Array) -> Array:
    """Return d(x, z)^2 / 2, in an order that does not overflow for a positive definite kernel."""
    return k_xx / 2 + k_zz / 2 - k_xz


def relative_distances(k_xx: Array, k_zz: Array, k_xz: Array) -> Array:
    """Return |d(x, z)^2 / (k(x, x) + k(z, z))|, to compare with rounding. 0 / 0 gives NaN."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.abs(half_squared_distances(k_xx, k_zz, k_xz) / (k_xx / 2 + k_zz / 2))


def squared_distances(k_xx: Array, k_zz: Array, k_xz: Array, at_most: Array | None = None) -> Array:
    """Return d(x, z)^2 from the kernel values, clipped to the range from 0 to `at_most`.

    Rounding errors or an indefinite kernel could otherwise make it negative.
    """
    return (2 * half_squared_distances(k_xx, k_zz, k_xz)).clip(0, at_most)


def distance_scores(k_zz: Array, k_xz: Array) -> Array:
    """Return d(x, z)^2 - k(x, x), which ranks the z for a given x and does not need k(x, x)."""
    return k_zz - 2 * k_xz


def query_diagonal(kernel: Kernel, operator: core.Operator) -> Array:
    """Return k(x, x) for each query x, which is a row of the operator."""
    if isinstance(kernel, Precomputed):
        raise ValueError(
            "Distances need k(x, x) of each query, which a precomputed matrix does not hold. "
            "Pass the kernel itself, as an object or a function."
        )
    return operator.diagonal()


def nearest(
    kernel: Kernel,
    queries: Samples | None,
    references: References,
    diagonal: Array,
    n_neighbors: int,
    *,
    distances: bool,
    report: Report | None = None,
) -> tuple[Array, Array | None]:
    """Return the positions of each query's nearest references, in order, and their distances.

    The distances are None unless `distances` is set. `diagonal` is the diagonal of
    `distance_operator` on the references. If `queries` is None, the references are the queries.
    """
    positions, found = [], []
    for first, chunk in query_chunks(queries):
        operands = (references.samples, None) if chunk is None else (chunk, references.samples)
        if surrogate := kernel._surrogate_distance(*operands):
            operator, offsets = surrogate.operator, np.zeros(len(diagonal))
        else:
            # The core finds the largest scores k(x, z) - (k(z, z) - least) / 2. Subtracting the
            # minimum makes the second term zero for a constant diagonal, so that tiny kernel values
            # are not absorbed by it. The distances are recovered from those scores.
            operator, least = distance_operator(kernel, *operands), diagonal.min()
            offsets = (diagonal - least) / 2
        advance = offset_report(report, first)
        in_tree = surrogate and _nearest_in_tree(surrogate, references, n_neighbors, advance)
        best, scores = in_tree or core.nearest(operator, offsets, n_neighbors, advance)
        positions.append(best)
        if distances and surrogate:
            found.append(np.abs(surrogate.squared_distances(scores)))
        elif distances:
            k_xx = diagonal if chunk is None else query_diagonal(kernel, operator)
            found.append((2 * ((k_xx[:, None] - least) / 2 + least - scores)).clip(min=0))
    return np.concatenate(positions), np.sqrt(np.concatenate(found)) if distances else None


def _nearest_in_tree(
    surrogate: SurrogateDistance, references: References, count: int, report: Report | None
) -> tuple[Array, Array] | None:
    if surrogate.operands is None:
        return None
    formula, X, Y = surrogate.operands
    tree = references.derived(Tree, lambda _: Tree.make(formula, Y))
    return tree.nearest(X, count, report) if tree else None
