"""Conversion of users' samples to the forms that kernels read. No input is ever changed."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from kernelcore._native import core
from kernelcore._validation.kinds import ChunkedSamples, SampleSet
from kernelcore._validation.numeric import as_numbers, in_ticks, not_finite_error
from kernelcore._validation.references import samples_of
from kernelcore._validation.tables import (
    LabelledArray,
    NamedArray,
    as_named_array,
    column_names,
    is_pandas,
    is_table,
    on_host,
    with_missing_marked,
)
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError

_Result = TypeVar("_Result")

_FLOAT_DTYPES = np.dtype(np.float64), np.dtype(np.float32)


def as_vectors(X: Samples, name: str = "X", *, sparse: bool = True, ticks: bool = False) -> Samples:
    """Return `X` as a finite float32 or float64 matrix.

    A dense result is C-contiguous and aligned. A sparse one is CSR with sorted, unique indices.
    Dates and durations become seconds, unless a model from an older release asks for `ticks`.
    """
    X = samples_of(X)
    if _is_valid_dense(rows := np.asarray(X) if isinstance(X, LabelledArray) else X):
        return rows
    if not sp.issparse(X):
        _reject_strings_and_graphs(X := on_host(X), name)
    if sp.issparse(X) and sparse:
        return X if _is_valid_csr(X) else _as_csr(X, name)
    rows = check_array(
        as_numbers(in_ticks(X) if ticks else X, name),
        dtype=_FLOAT_DTYPES,
        order="C",
        ensure_all_finite=False,
        input_name=name,
    )
    if not core.all_finite(rows := np.require(rows, requirements=["A", "E"])):
        raise not_finite_error(rows, name, column_names(X))
    return rows


def _is_valid_dense(X: Samples) -> bool:
    """Return whether `X` can skip `check_array`, which takes longer than a small prediction."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype in _FLOAT_DTYPES
        and X.flags.c_contiguous
        and X.flags.aligned
        and core.all_finite(X)
    )


def _is_valid_csr(X: Samples) -> bool:
    return X.format == "csr" and len(X.shape) == 2 and 0 not in X.shape and core.is_canonical(X)


def _as_csr(X: Samples, name: str) -> Samples:
    X = check_array(X, accept_sparse="csr", dtype=_FLOAT_DTYPES, input_name=name)
    # A new object on the same arrays has none of SciPy's cached format flags, which may be stale.
    view = type(X)((X.data, X.indices, X.indptr), X.shape)
    view.check_format()
    view.data, view.indices, view.indptr = (
        np.require(part, requirements=["C", "A"]) for part in (view.data, view.indices, view.indptr)
    )
    if view.has_canonical_format:
        return view
    canonical = view.copy()
    canonical.sum_duplicates()
    return canonical


def _reject_strings_and_graphs(X: Samples, name: str) -> None:
    first = X
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and not sp.issparse(X)):
        first = next(iter(X), None)
    if isinstance(first, tuple) and len(first) in (2, 3) and not np.isscalar(first[0]):
        first = first[0]
    elif not isinstance(first, str) and not is_networkx(first):
        return
    raise ValueError(
        f"This kernel expects {name} to be rows of numbers, not {type(first).__name__}. Strings "
        "need a kernel such as Spectrum, and graphs one such as WeisfeilerLehman."
    )


def is_networkx(sample: object) -> bool:
    """Return whether the sample is a NetworkX graph.

    The test is on the class, because a pandas object has an attribute for each of its labels.
    """
    return hasattr(type(sample), "adj") and hasattr(type(sample), "nodes")


def as_collection(X: Samples, name: str = "X") -> Samples:
    """Return samples of any kind in a form that `take` can index.

    That is an array, a CSR matrix, a DataFrame or a list.
    """
    if sp.issparse(X := with_missing_marked(on_host(samples_of(X)))):
        X = X.tocsr()
    elif is_pandas(X):
        X = X if X.ndim == 2 else X.tolist()
    elif is_table(X):
        X = as_named_array(X)
    elif hasattr(X, "__array__") and np.ndim(X) > 0:
        X = X if isinstance(X, NamedArray) else np.asarray(X)
    elif isinstance(X, Sequence) and not isinstance(X, str | bytes):
        X = list(X)
    elif isinstance(X, Iterator):
        raise ValueError(
            f"{name} must be a sequence of samples, not an iterator such as this "
            f"{type(X).__name__}. Convert it with list()."
        )
    else:
        raise ValueError(
            f"{name} must be a sequence of samples, not one {type(X).__name__}. "
            "Put a single sample in a list."
        )
    if num_samples(X) == 0:
        raise ValueError(f"{name} has 0 samples; at least 1 is required.")
    return np.array(X) if isinstance(X, list) and _is_numeric_table(X) else X


def _is_numeric_table(rows: list[Any]) -> bool:
    """Return whether the items are all numbers, or all equally long sequences of numbers."""
    are_rows = all(
        isinstance(row, list | tuple | np.ndarray)
        and getattr(row, "ndim", 1)
        and len(row) == len(rows[0])
        for row in rows
    )
    types = set(map(type, itertools.chain.from_iterable(rows) if are_rows else rows))
    # NumPy counts a duration as an integer, and would give its unit to the numbers beside it.
    return np.timedelta64 not in types and all(issubclass(kind, Real) for kind in types)


def as_objects(X: Samples) -> list[Any]:
    """Return a list of samples such as strings or graphs, from a sequence or a one-column table."""
    X = as_collection(X)
    if isinstance(X, list) or sp.issparse(X):
        return list(X)
    table = np.asarray(X)
    return list(table[:, 0] if table.shape[1:] == (1,) else table)


def num_samples(X: SampleSet) -> int:
    """Return the number of samples in a collection."""
    return len(X) if isinstance(X, list) else int(X.shape[0])


def take(X: SampleSet, positions: Array) -> Samples:
    """Return a copy of the samples at `positions`."""
    if isinstance(X, list):
        return [X[i] for i in positions.tolist()]
    if isinstance(X, (LabelledArray, ChunkedSamples)):
        return X.rows(positions)
    return X.take(positions, axis=0) if not sp.issparse(X) else X[positions]


def map_chunks(function: Callable[..., _Result], X: SampleSet, *columns: Any) -> list[_Result]:
    """Return `function(chunk, *its parts of the columns)` for each chunk, where that chunk lies.

    Samples in this process's memory are one chunk.
    """
    if isinstance(X, ChunkedSamples):
        return X.map_chunks(function, *columns)
    return [function(X, *columns)]


def sum_chunks(function: Callable[..., _Result], X: SampleSet, *columns: Any) -> _Result:
    """Return the sum of the results of `map_chunks`, without holding them all."""
    if isinstance(X, ChunkedSamples):
        return X.sum_chunks(function, *columns)
    return function(X, *columns)


def gathered(X: SampleSet) -> Samples:
    """Return all the samples in this process's memory."""
    return X.rows(np.arange(X.shape[0])) if isinstance(X, ChunkedSamples) else X


def are_float32(*collections: Samples | None) -> bool:
    """Return whether every collection that is not None holds only float32."""
    return all(dtype == np.float32 for X in collections if X is not None for dtype in _dtypes(X))


def _dtypes(X: Samples) -> Any:
    X = samples_of(X)
    return X.dtypes if is_pandas(X) and X.ndim == 2 else [getattr(X, "dtype", None)]


def cast_result(values: Array, *, float32: bool) -> Array:
    """Cast results that were computed in float64 to the output dtype, checking for overflow."""
    if float32 and np.abs(values).max(initial=0) > np.finfo(np.float32).max:
        raise KernelOverflowError(
            "The result overflows float32. Scale the data, or pass them as float64."
        )
    return values.astype(np.float32 if float32 else np.float64, copy=False)
