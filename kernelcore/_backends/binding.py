"""Chooses the back end on which a learner's kernel is evaluated."""

from typing import Any

from kernelcore._backends.chunks import KeptChunks
from kernelcore._backends.dask_gram import dask_operator
from kernelcore._backends.estimates import can_steer_in_float32
from kernelcore._backends.placement import on_device, warn_that_it_stays
from kernelcore._native import core
from kernelcore._validation.kinds import SampleSet


def bind(kernel: Any, X: SampleSet) -> core.Operator:
    """Return the Gram operator of validated training samples."""
    if isinstance(X, KeptChunks):
        warn_that_it_stays("A kernel on a Dask array")
        return dask_operator(kernel._bind, X)
    operator = kernel._bind(X, None)
    return on_device(
        operator, X, allows_float32=lambda: can_steer_in_float32(operator, operator.diagonal())
    )
