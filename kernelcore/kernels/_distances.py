"""Distance in feature space: d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z)."""

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.progress import Report, shifted
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._chunks import query_chunks
from kernelcore.kernels._functions import Precomputed


def own_values(kernel: Kernel, operator: core.Operator) -> Array:
    """k(x, x) for the operator's queries."""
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
    count: int,
    *,
    distances: bool,
    report: Report | None = None,
) -> tuple[Array, Array | None]:
    """Each query's `count` nearest references, the nearest first, and perhaps their distances.

    `diagonal` is that of `kernel._for_distances` on the references. No queries means the
    references.
    """
    positions, lengths = zip(
        *(
            _nearest(kernel, chunk, references, diagonal, count, distances, shifted(report, first))
            for first, chunk in query_chunks(queries)
        ),
        strict=True,
    )
    return np.concatenate(positions), np.concatenate(lengths) if distances else None


def _nearest(
    kernel: Kernel,
    queries: Samples | None,
    references: Samples,
    diagonal: Array,
    count: int,
    distances: bool,
    report: Report | None,
) -> tuple[Array, Array | None]:
    sides = (references, None) if queries is None else (queries, references)
    if (surrogate := kernel._surrogate_distance(*sides)) is not None:
        positions, values = core.nearest(surrogate.operator, np.zeros(len(diagonal)), count, report)
        return positions, np.sqrt(
            np.abs(surrogate.squared_distances(values))
        ) if distances else None
    # Offsets from the least keep tiny kernel values apart where the diagonal is constant.
    operator, least = kernel._for_distances(*sides), diagonal.min()
    positions, scores = core.nearest(operator, (diagonal - least) / 2, count, report)
    if not distances:
        return positions, None
    own = diagonal if queries is None else own_values(kernel, operator)
    return positions, np.sqrt((2 * ((own[:, None] - least) / 2 + least - scores)).clip(min=0))
