"""Distance in feature space: d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z)."""

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.progress import Report, offset_report
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._chunks import query_chunks
from kernelcore.kernels._functions import Precomputed


def squared_distances(k_xx: Array, k_zz: Array, k_xz: Array, at_most: Array | None = None) -> Array:
    """Return d(x, z)^2 from the kernel values, clipped to the range from 0 to `at_most`.

    Rounding errors or an indefinite kernel could otherwise make it negative.
    """
    return (k_xx + k_zz - 2 * k_xz).clip(0, at_most)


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
    references: Samples,
    diagonal: Array,
    n_neighbors: int,
    *,
    distances: bool,
    report: Report | None = None,
) -> tuple[Array, Array | None]:
    """Return the positions of each query's nearest references, in order, and their distances.

    The distances are None unless `distances` is set. `diagonal` is the diagonal of
    `kernel._for_distances` on the references. If `queries` is None, the references are the queries.
    """
    positions, found_distances = zip(
        *(
            _nearest_in_chunk(
                kernel,
                chunk,
                references,
                diagonal,
                n_neighbors,
                distances,
                offset_report(report, first),
            )
            for first, chunk in query_chunks(queries)
        ),
        strict=True,
    )
    return np.concatenate(positions), np.concatenate(found_distances) if distances else None


def _nearest_in_chunk(
    kernel: Kernel,
    queries: Samples | None,
    references: Samples,
    diagonal: Array,
    n_neighbors: int,
    distances: bool,
    report: Report | None,
) -> tuple[Array, Array | None]:
    operands = (references, None) if queries is None else (queries, references)
    if (surrogate := kernel._surrogate_distance(*operands)) is not None:
        offsets = np.zeros(len(diagonal))
        positions, values = core.nearest(surrogate.operator, offsets, n_neighbors, report)
        if not distances:
            return positions, None
        return positions, np.sqrt(np.abs(surrogate.squared_distances(values)))
    # The core finds the largest scores k(x, z) - (k(z, z) - min_diagonal) / 2. Subtracting the
    # minimum makes the second term zero for a constant diagonal, so that tiny kernel values are not
    # absorbed by it. The distances are recovered from those scores.
    operator, min_diagonal = kernel._for_distances(*operands), diagonal.min()
    positions, scores = core.nearest(operator, (diagonal - min_diagonal) / 2, n_neighbors, report)
    if not distances:
        return positions, None
    query_norms = diagonal if queries is None else query_diagonal(kernel, operator)
    return positions, np.sqrt(
        (2 * ((query_norms[:, None] - min_diagonal) / 2 + min_diagonal - scores)).clip(min=0)
    )
