"""How an estimator's `fit` and predictions take a Dask array."""

import contextlib
import copy
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from kernelcore._backends.alignment import aligned, have_common_tasks
from kernelcore._backends.chunks import Chunks, KeptChunks
from kernelcore._backends.dask_arrays import (
    computed,
    rechunk_by_rows,
    row_blocks,
    tasks,
    with_known_shape,
)
from kernelcore._base.kernel_factory import is_precomputed, reader_of
from kernelcore._persistence.names import saved_name
from kernelcore._persistence.state import declared_attributes
from kernelcore._validation.samples import as_vectors, num_samples
from kernelcore._validation.tables import is_dask, is_lazy, on_host, unlabelled
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Bounded, Constant, Kernel, Tanimoto
from kernelcore.kernels._expressions import Exp, Normalized, Power, Product, Scaled, Sum
from kernelcore.kernels._input_maps import OnColumns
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
        return isinstance(kernel, str) and not is_precomputed(kernel)
    parts = kernel._parts()
    return all(isinstance(part, _WORKER_KERNELS) and saved_name(type(part)) for part in parts)


@contextlib.contextmanager
def left_on_workers(kernel: Any, X: Samples, *others: Any) -> Iterator[list[Any]]:
    """Yield the samples, as `KeptChunks` if they are a Dask array, and the targets and weights."""
    if not _runs_on_workers(X := unlabelled(X), kernel):
        yield aligned(X, *others)
        return
    lazy = [unlabelled(values) for values in others if is_lazy(values)]
    have_common_tasks([X, *lazy])  # This refuses what cannot be kept together.
    chunks = KeptChunks(X, reader_of(kernel), lazy)
    try:
        fetched = iter(chunks.companions)
        yield [chunks, *(next(fetched) if is_lazy(values) else values for values in others)]
    finally:
        chunks.release()


def streamed(kernel: Any, X: Samples, **columns: Any) -> list[Any]:
    """Return the samples, as `Chunks` if they are a Dask array, and their targets and weights.

    Beside `Chunks`, a Dask collection becomes a Dask array. Nothing else that is returned is lazy.
    """
    if not is_dask(X := unlabelled(X)) or is_precomputed(kernel):
        return list(map(on_host, aligned(X, *columns.values())))
    as_array = importlib.import_module("dask.array").asarray
    lazy = {name: as_array(unlabelled(each)) for name, each in columns.items() if is_lazy(each)}
    have_common_tasks([X, *lazy.values()])  # This refuses what cannot be kept together.
    chunks = Chunks(X, as_vectors)
    for name, column in lazy.items():
        columns[name] = with_known_shape(column)
        if columns[name].shape[:1] != chunks.shape[:1]:
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {chunks.shape[0]} and {name} has "
                f"shape {columns[name].shape}."
            )
    return [chunks, *columns.values()]


def lazy_predictions(model: Any, X: Any) -> Any:
    """Return `model.predict` of a Dask array as another, which has not been computed."""
    X = rechunk_by_rows(X)
    model._validate_queries(np.zeros((1, X.shape[1])))
    target_shape = model.dual_coef_.shape[1:]
    # A single target is predicted as a column, because dropping an axis makes Dask concatenate.
    chunks, meta = (X.chunks[0], target_shape or (1,)), np.empty((0, 0))
    columns = X.map_blocks(_as_columns, copy.copy(model).predict, chunks=chunks, meta=meta)
    return columns if target_shape else columns[:, 0]


def _as_columns(X: Samples, predict: Callable[[Array], Array]) -> Array:
    return predict(X).reshape(num_samples(X), -1)


def on_workers(method: _Method) -> _Method:
    """Make a method that returns a result for each sample run on the chunks of a Dask array."""

    @functools.wraps(method)
    def wrapper(self: Any, X: Samples) -> Array:
        X, kernel = unlabelled(X), vars(self).get("kernel_")
        # A user's subclass may hold things that cannot be sent, and so may a user's attributes.
        if not (_runs_on_workers(X, kernel) and saved_name(type(self))):
            return method(self, X)
        model = copy.copy(self)
        for key in vars(model).keys() - declared_attributes(type(self)):
            del vars(model)[key]
        parts = computed(tasks(functools.partial(_call, model, method.__name__), row_blocks(X)))
        if not (parts := [part for part in parts if part is not None]):
            raise ValueError("X has 0 samples; at least 1 is required.")
        return np.concatenate(parts)

    return cast(_Method, wrapper)


def _call(model: Any, name: str, chunk: Samples) -> Any:
    return getattr(model, name)(chunk) if chunk.shape[0] else None
