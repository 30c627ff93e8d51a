"""The containers of pandas, polars, pyarrow, Dask, xarray and PyTorch. None is a dependency.

A table is recognised by its type and never by its attributes, because pandas exposes every column
name and index label as an attribute.
"""

import sys
from typing import Any, Self

import numpy as np

from kernelcore._persistence.names import PickledByName, _new
from kernelcore._validation.types import Array


class LabelledArray(np.ndarray[Any, Any]):
    """Base class of the matrices that carry labels of their rows or columns.

    Estimators and users' functions treat one as any other array. An array that is derived from it
    has no labels, since its rows and columns may differ.
    """

    def rows(self, positions: Array) -> Any:
        """Return a copy of some rows. A subclass adds the labels."""
        return self.take(positions, axis=0)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # NumPy 1 does not pass `return_scalar`, so the shape decides.
        return array[()] if array.ndim == 0 else np.asarray(array)


class NamedArray(PickledByName, LabelledArray):
    """A polars or pyarrow table as a 2-D array that remembers the names of its columns."""

    column_names: tuple[str, ...] = ()

    def __new__(cls, values: Array, names: Any) -> Self:
        return cls.of(values, names)

    @classmethod
    def of(cls, values: Array, names: Any) -> Self:
        table = values.view(cls)
        table.column_names = tuple(names)
        return table

    def rows(self, positions: Array) -> Self:
        return self.of(super().rows(positions), self.column_names)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _new, ("NamedArray", np.asarray(self), self.column_names)

    def __deepcopy__(self, memo: Any) -> Self:
        return self.of(super().__deepcopy__(memo), self.column_names)


def is_pandas(X: object) -> bool:
    """Return whether this is a DataFrame or a Series with pandas's interface."""
    return hasattr(type(X), "iloc")


def is_table(X: Any) -> bool:
    """Return whether this is a table of pandas, polars or pyarrow."""
    return X.ndim == 2 if is_pandas(X) else _is_instance(X, "polars", "DataFrame") or is_arrow(X)


def is_arrow(X: object) -> bool:
    """Return whether this is a table of pyarrow."""
    return _is_instance(X, "pyarrow", "Table", "RecordBatch")


def is_dask(X: object) -> bool:
    """Return whether this is a Dask array."""
    return _is_instance(X, "dask.array", "Array")


def is_dask_frame(X: object) -> bool:
    """Return whether this is a DataFrame or a Series of Dask."""
    return _is_instance(X, "dask.dataframe", "DataFrame", "Series")


def is_lazy(X: object) -> bool:
    """Return whether this is a Dask array or frame, perhaps within an xarray DataArray."""
    return hasattr(type(X), "__dask_graph__") and (is_dask(unlabelled(X)) or is_dask_frame(X))


def unlabelled(X: Any) -> Any:
    """Return the NumPy or Dask array within an xarray DataArray, and anything else as it is."""
    return X.data if _is_instance(X, "xarray", "DataArray") else X


def on_host(X: Any) -> Any:
    """Fetch data from Dask's workers or PyTorch's devices, and return anything else as it is."""
    if type(X) is np.ndarray:
        return X
    if is_lazy(X := unlabelled(X)):
        return X.compute()
    if not _is_instance(X, "torch", "Tensor"):
        return X
    if X.layout != sys.modules["torch"].strided:
        raise ValueError("A sparse tensor is not supported. Pass a SciPy sparse matrix instead.")
    is_narrow = X.is_floating_point() and X.element_size() < 4  # NumPy has no bfloat16.
    return (X.float() if is_narrow else X).numpy(force=True)


def _is_instance(X: object, library: str, *classes: str) -> bool:
    """Test `isinstance` without importing `library`.

    If the user has not imported the library, then `X` cannot come from it.
    """
    module = sys.modules.get(library)
    return module is not None and any(isinstance(X, getattr(module, name)) for name in classes)


def column_names(X: Any) -> list[Any]:
    """Return the column names of a 2-D collection, or an empty list if it has none."""
    if isinstance(X, NamedArray) or is_arrow(X):
        return list(X.column_names)
    return list(X.columns) if is_table(X) else []


def with_missing_marked(values: Any) -> Any:
    """Mark the missing entries that a conversion to NumPy would turn into ordinary values.

    Those lie under the mask of a masked array, or are nulls in a dictionary array of pyarrow.
    """
    if _is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        is_dictionary = sys.modules["pyarrow"].types.is_dictionary(values.type)
        return np.asarray(values.cast(values.type.value_type) if is_dictionary else values)
    if not isinstance(values, np.ma.MaskedArray) or not values.mask.any():
        return values
    if values.dtype.kind in "mM":
        return np.where(values.mask, np.array("NaT", values.dtype), values.data)
    if values.dtype.kind in "biuf":
        return np.where(values.mask, np.nan, values.data)
    return np.where(values.mask, np.array(None), values.data)


def columns_of(table: Any) -> list[Array]:
    """Return each column of a DataFrame, a polars or pyarrow table or a 2-D array as an array."""
    if is_pandas(table):
        # NumPy would make an object of each date that has a time zone. Without one, it is in UTC.
        return [
            np.asarray(column.dt.tz_convert(None) if hasattr(column.dtype, "tz") else column)
            for _, column in table.items()
        ]
    if is_arrow(table):
        return [with_missing_marked(column) for column in table.columns]
    return list(map(np.asarray, table.get_columns() if is_table(table) else table.T))


def as_named_array(table: Any) -> NamedArray:
    """Copy a polars or pyarrow table to an array: numeric if all its columns are, else object."""
    names, columns = column_names(table), columns_of(table)
    if columns and all(column.ndim == 1 and column.dtype.kind in "biuf" for column in columns):
        return NamedArray.of(np.column_stack(columns), names)
    values = np.empty(table.shape, object)
    for j, column in enumerate(columns):
        # A column of vectors may be 2-D, and plain assignment would turn dates into integers.
        copy_itemwise = column.ndim > 1 or column.dtype.kind in "mM"
        values[:, j] = np.fromiter(column, object) if copy_itemwise else column
    return NamedArray.of(values, names)
