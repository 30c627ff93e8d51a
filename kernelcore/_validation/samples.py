"""Users' samples in the forms that kernels read. Nothing here changes its input."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from kernelcore._native import core
from kernelcore._validation.references import samples_of
from kernelcore._validation.tables import NamedArray, as_named_array, is_columnar, is_pandas
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def as_vectors(X: Samples, name: str = "X", *, sparse: bool = True) -> Samples:
    """Finite rows of float32 or float64: contiguous and aligned, or CSR with rising indices."""
    if _is_ready(X := samples_of(X)):
        return X
    if sp.issparse(X) and sparse:
        return X if _is_ready_csr(X) else _as_csr(X, name)
    _refuse_objects(X, name)
    X = check_array(X, dtype=[np.float64, np.float32], order="C", input_name=name)
    return np.require(X, requirements=["A", "E"])


def _is_ready(X: Samples) -> bool:
    """check_array takes longer than a small prediction, so most arrays go around it."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype in _FLOATS
        and X.flags.c_contiguous
        and X.flags.aligned
        and core.all_finite(X)
    )


def _is_ready_csr(X: Samples) -> bool:
    return X.format == "csr" and len(X.shape) == 2 and 0 not in X.shape and core.is_canonical(X)


def _as_csr(X: Samples, name: str) -> Samples:
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], input_name=name)
    view = type(X)((X.data, X.indices, X.indptr), X.shape)  # with no stale flags
    view.check_format()
    view.data, view.indices, view.indptr = (
        np.require(part, requirements=["C", "A"]) for part in (view.data, view.indices, view.indptr)
    )
    if view.has_canonical_format:
        return view
    canonical = view.copy()
    canonical.sum_duplicates()
    return canonical


def _refuse_objects(X: Samples, name: str) -> None:
    first = X
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and not sp.issparse(X)):
        first = next(iter(X), None)
    if isinstance(first, tuple) and len(first) == 2 and not np.isscalar(first[0]):
        first = first[0]
    elif not isinstance(first, str) and not is_networkx(first):
        return
    raise ValueError(
        f"This kernel expects {name} to be rows of numbers, not {type(first).__name__}. Strings "
        "need a kernel such as Spectrum, and graphs one such as WeisfeilerLehman."
    )


def is_networkx(sample: object) -> bool:
    """Asks the class, because a pandas object has an attribute for each of its labels."""
    return hasattr(type(sample), "adj") and hasattr(type(sample), "nodes")


def as_collection(X: Samples, name: str = "X") -> Samples:
    """Samples of any kind that `take` can pick from: an array, CSR, a DataFrame or a list."""
    if sp.issparse(X := samples_of(X)):
        X = X.tocsr()
    elif is_pandas(X):
        X = X if X.ndim == 2 else X.tolist()
    elif is_columnar(X):
        X = as_named_array(X)
    elif hasattr(X, "__array__") and np.ndim(X) > 0:
        X = X if isinstance(X, NamedArray) else np.asarray(X)
    elif isinstance(X, Sequence) and not isinstance(X, str | bytes):
        X = list(X)
    else:
        raise ValueError(
            f"{name} must be a sequence of samples, not one {type(X).__name__}. "
            "Put a single sample in a list."
        )
    if count_of(X) == 0:
        raise ValueError(f"{name} has 0 samples; at least 1 is required.")
    return np.array(X) if isinstance(X, list) and _is_table(X) else X


def _is_table(rows: list[Any]) -> bool:
    """Whether these are numbers, or rows of equally many."""
    if all(isinstance(row, Real) for row in rows):
        return True
    return all(
        isinstance(row, list | tuple | np.ndarray)
        and len(row) == len(rows[0])
        and all(isinstance(value, Real) for value in row)
        for row in rows
    )


def as_objects(X: Samples) -> list[Any]:
    """Samples such as strings or graphs, from a sequence or from a table of one column."""
    X = as_collection(X)
    if isinstance(X, list) or sp.issparse(X):
        return list(X)
    table = np.asarray(X)
    return list(table[:, 0] if table.shape[1:] == (1,) else table)


def count_of(X: Samples) -> int:
    return len(X) if isinstance(X, list) else int(X.shape[0])


def take(X: Samples, positions: Array) -> Samples:
    """A copy of some samples of a collection."""
    if isinstance(X, list):
        return [X[i] for i in positions.tolist()]
    if isinstance(X, NamedArray):
        return NamedArray.of(X.take(positions, axis=0), X.column_names)
    return X.take(positions, axis=0) if not sp.issparse(X) else X[positions]


def are_float32(*collections: Samples | None) -> bool:
    """Whether all that are not None hold float32 alone."""
    return all(dtype == np.float32 for X in collections if X is not None for dtype in _dtypes(X))


def _dtypes(X: Samples) -> Any:
    X = samples_of(X)
    return X.dtypes if is_pandas(X) and X.ndim == 2 else [getattr(X, "dtype", None)]


def in_precision(values: Array, *, float32: bool) -> Array:
    """Results that were found in float64, as float32 if `float32`."""
    if float32 and np.abs(values).max(initial=0) > np.finfo(np.float32).max:
        raise KernelOverflowError(
            "The result overflows float32. Scale the data, or pass them as float64."
        )
    return values.astype(np.float32 if float32 else np.float64, copy=False)
