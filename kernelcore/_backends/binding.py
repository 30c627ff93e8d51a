"""Chooses the back end on which a learner's kernel is evaluated."""

from typing import Any

from kernelcore._backends.chunks import KeptChunks
from kernelcore._backends.dask_gram import DaskGram
from kernelcore._backends.placement import on_device, warn_that_it_stays
from kernelcore._native import core
from kernelcore._validation.kinds import SampleSet


def bind(kernel: Any, X: SampleSet) -> core.Operator:
    """Return the Gram operator of validated training samples."""
    if isinstance(X, KeptChunks):
        warn_that_it_stays("A kernel on a Dask array")
        return core.remote(DaskGram(kernel._bind, X), X.shape[0], X.shape[0], False)
    return on_device(kernel._bind(X, None), X, allows_float32=True)
