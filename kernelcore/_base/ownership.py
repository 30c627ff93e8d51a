"""A fitted model owns its data: they change by assignment to an attribute, and in no other way."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.tables import NamedArray, is_pandas
from kernelcore.kernels._owned import take_owned


def make_read_only(attributes: dict[str, Any]) -> None:
    """Make the arrays among an estimator's fitted attributes read-only."""
    attributes |= {
        name: read_only(value)
        for name, value in attributes.items()
        if name.endswith("_") and is_writeable(value)
    }


def is_writeable(value: Any) -> bool:
    """Tell whether the value is a dense or CSR array that can be changed in place."""
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    return sp.issparse(value) and value.format == "csr" and value.data.flags.writeable


def read_only(array: Any) -> Any:
    """Return a read-only view of a dense or CSR array, which itself stays as it is."""
    if sp.issparse(array):
        view = copy.copy(array)
        view.data, view.indices, view.indptr = map(
            read_only, (array.data, array.indices, array.indptr)
        )
    else:
        view = array.view()
        view.flags.writeable = False
        if isinstance(array, NamedArray):
            view.column_names = array.column_names
    return view


class OwnedAttribute:
    """A descriptor for stored samples. It hands out a deep copy of those that are not numbers.

    Lists, tables and graphs cannot be read-only.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self._name not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self._name!r}")
        value = vars(model)[self._name]
        holds_objects = isinstance(value, np.ndarray) and value.dtype == object
        if holds_objects or isinstance(value, list) or is_pandas(value):
            return take_owned(value, np.arange(len(value)))
        return value

    def __set__(self, model: Any, value: Any) -> None:
        vars(model)[self._name] = value

    def __delete__(self, model: Any) -> None:
        self.__get__(model)
        del vars(model)[self._name]
