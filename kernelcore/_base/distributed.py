"""How an estimator's `fit` and predictions take a Dask array."""

import contextlib
import copy
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from kernelcore._backends.alignment import aligned, have_common_tasks, is_lazy
from kernelcore._backends.chunks import Chunks
from kernelcore._backends.dask_arrays import large_graphs_allowed, row_blocks
from kernelcore._persistence.names import saved_name
from kernelcore._persistence.state import declared_attributes
from kernelcore._validation.samples import as_collection, as_vectors
from kernelcore._validation.tables import is_dask, unlabelled
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Bounded, Constant, Kernel, Tanimoto
from kernelcore.kernels._algebra import Exp, Normalized, OnColumns, Power, Product, Scaled, Sum
from kernelcore.kernels._vector import VectorKernel

_Method = TypeVar("_Method", bound=Callable[..., Array])

# The value of each of these depends on its two rows alone, and it runs none of the user's code.
_EXPRESSIONS = Sum, Product, Scaled, Power, Exp, Normalized, Bounded, OnColumns
_WORKER_KERNELS = VectorKernel, Tanimoto, Constant, *_EXPRESSIONS


def _runs_on_workers(X: Samples, kernel: Any) -> bool:
    """Tell whether X is a Dask matrix on whose chunks the kernel can be evaluated.

    Any other Dask array is computed whole, like anything else that converts to a NumPy array.
    """
    if not is_dask(X) or X.ndim != 2 or X.dtype.kind not in "biufmMO":
        return False
    if not isinstance(kernel, Kernel):
        return isinstance(kernel, str) and kernel != "precomputed"
    parts = (part for part in (kernel, *kernel.get_params().values()) if isinstance(part, Kernel))
    return all(isinstance(part, _WORKER_KERNELS) and saved_name(type(part)) for part in parts)


@contextlib.contextmanager
def left_on_workers(kernel: Any, X: Samples, *others: Any) -> Iterator[list[Any]]:
    """Yield the samples, as `Chunks` if they are a Dask array, and their targets and weights."""
    if not _runs_on_workers(X := unlabelled(X), kernel):
        yield aligned(X, *others)
        return
    lazy = [unlabelled(values) for values in others if is_lazy(values)]
    have_common_tasks([X, *lazy])  # This refuses what cannot be kept together.
    validate = as_vectors if getattr(kernel, "_takes_vectors", True) else as_collection
    chunks = Chunks(X, validate, lazy)
    try:
        computed = iter(chunks.companions)
        yield [chunks, *(next(computed) if is_lazy(values) else values for values in others)]
    finally:
        chunks.release()


def on_workers(method: _Method) -> _Method:
    """Make a method that returns a result for each sample run on the chunks of a Dask array."""

    @functools.wraps(method)
    def wrapper(self: Any, X: Samples) -> Array:
        # A user's subclass may hold things that cannot be sent, and so may a user's attributes.
        if not _runs_on_workers(X := unlabelled(X), vars(self).get("kernel_")) or not saved_name(
            type(self)
        ):
            return method(self, X)
        model = copy.copy(self)
        for key in vars(model).keys() - declared_attributes(type(self)):
            del vars(model)[key]
        dask = importlib.import_module("dask")
        shared, call = dask.delayed(model, traverse=False), dask.delayed(_call)
        with large_graphs_allowed:
            parts = dask.compute(*(call(shared, method.__name__, chunk) for chunk in row_blocks(X)))
        if not (parts := [part for part in parts if part is not None]):
            raise ValueError("X has 0 samples; at least 1 is required.")
        return np.concatenate(parts)

    return cast(_Method, wrapper)


def _call(model: Any, name: str, chunk: Samples) -> Any:
    return getattr(model, name)(chunk) if chunk.shape[0] else None
