"""Keeps the rows of samples, targets and weights together where they are Dask collections.

A join or a shuffle may put its rows in another order each time that it runs. So collections that
come from one must be computed in one graph.
"""

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from kernelcore._backends.dask_arrays import with_known_shape
from kernelcore._validation.tables import is_dask, is_dask_frame, is_lazy, unlabelled

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Dask's shuffle through the disk, which it uses without a cluster, has one task with such a name.
_DISK_SHUFFLE = "zpartd-"


def with_aligned_arguments(function: _Function) -> _Function:
    """Make a function get its arguments through `aligned`."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not any(map(is_lazy, (*args, *kwargs.values()))):
            return function(*args, **kwargs)
        values = aligned(*args, *kwargs.values())
        return function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))

    return cast(_Function, wrapper)


def aligned(*values: Any) -> list[Any]:
    """Return the values in a form in which each can be computed alone, and still matches the rest.

    Dask frames become those of pandas. Dask arrays stay such, with a known shape, and are persisted
    together if they have any task in common.
    """
    if not (lazy := [unlabelled(value) for value in values if is_lazy(value)]):
        return list(values)
    dask = importlib.import_module("dask")
    if all(map(is_dask_frame, lazy)):
        lazy = dask.compute(*lazy)
    elif have_common_tasks(lazy):
        lazy = dask.persist(*map(as_task_graph, lazy))
    results = (with_known_shape(each) if is_dask(each) else dask.compute(each)[0] for each in lazy)
    return [next(results) if is_lazy(value) else value for value in values]


def as_task_graph(collection: Any) -> Any:
    """Return a frame as a delayed object, because Dask warns if frames and arrays share a call."""
    delayed = importlib.import_module("dask").delayed
    return delayed(collection) if is_dask_frame(collection) else collection


def have_common_tasks(collections: Sequence[Any]) -> bool:
    """Return whether any two collections share a task. Refuse those that cannot be kept together.

    A frame that becomes an array gets a shuffle of its own, even if it is part of a larger frame.
    """
    if len(collections) < 2:
        return False
    tasks = [set(collection.__dask_graph__()) for collection in collections]
    shuffles = [{key for key in keys if _DISK_SHUFFLE in str(key)} for keys in tasks]
    if any(a - b and b - a for a, b in itertools.combinations(shuffles, 2)):
        raise ValueError(
            "The samples and their targets or weights come from separate runs of a Dask join or "
            "shuffle, so their rows may be in different orders. Call persist() on the frame before "
            "you take columns from it, or pass them as frames and not as arrays."
        )
    return any(a & b for a, b in itertools.combinations(tasks, 2))
