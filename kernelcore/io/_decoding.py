"""The inverse of _encoding.py, for content that may be damaged or hostile."""

import importlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._types import Array
from kernelcore.io._encoding import PLAIN_KINDS, RECORDS, SPLITTERS, is_model, model_classes


class Decoder:
    """Arrays take their bytes in turn, so none is read twice and none is larger than the file."""

    def __init__(self, arrays: memoryview) -> None:
        self._rest = arrays
        self._classes = model_classes()

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag == "array":
            return self._array(*content)
        if tag == "model":
            return self._model(*content)
        if tag not in _BUILDERS:
            raise ValueError(f"it has a value of the unknown kind {tag!r}.")
        return _BUILDERS[tag](self.decode(content))

    def _array(self, type_name: str, shape: list[int], order: Any) -> Array:
        if type_name[1] not in PLAIN_KINDS or "," in type_name or np.dtype(type_name).itemsize == 0:
            raise ValueError(f"an array has the type {type_name!r}.")
        dtype, size = np.dtype(type_name), _count(shape) * np.dtype(type_name).itemsize
        if size > len(self._rest):
            raise ValueError(f"an array of shape {shape} is larger than the file.")
        values, self._rest = np.frombuffer(self._rest[:size], dtype), self._rest[size:]
        return values.reshape(shape, order=order).astype(dtype.newbyteorder("="))

    def _model(self, name: str, state: dict[str, Any]) -> Any:
        if name not in self._classes:
            raise ValueError(f"it has a model of the unknown class {name!r}.")
        kind = self._classes[name]
        model: Any = object.__new__(kind)
        # Parameters that were added after the file was written take their defaults.
        for key, parameter in inspect.signature(kind).parameters.items():
            if key not in state and parameter.default is parameter.empty:
                raise ValueError(f"{name} lacks its parameter {key}.")
            vars(model)[key] = parameter.default
        for key, value in state.items():
            if key.startswith("__") or callable(getattr(kind, key, None)):
                raise ValueError(f"{name} cannot have the attribute {key}.")
            vars(model)[key] = self.decode(value)
        return model


def _count(shape: list[int]) -> int:
    if not all(type(length) is int and 0 <= length < 2**63 for length in shape) or len(shape) > 32:
        raise ValueError(f"an array has the shape {shape}.")
    return math.prod(shape)


def _objects(content: list[Any]) -> Array:
    shape, items = content
    if _count(shape) != len(items):
        raise ValueError(f"an array of shape {shape} has {len(items)} items.")
    return np.fromiter(items, object, len(items)).reshape(shape)


def _csr(kind: type) -> Callable[[list[Any]], Any]:
    def build(content: list[Any]) -> Any:
        values, indices, starts, shape = content
        rows = kind((values, indices, starts), shape)
        rows.check_format()
        return rows

    return build


def _table(content: list[Any]) -> Any:
    names, columns = content
    if not all(isinstance(column, np.ndarray) for column in columns):
        raise ValueError("a table's column is no array.")
    table = importlib.import_module("pandas").DataFrame(dict(enumerate(columns)))
    return table.set_axis(names, axis=1)


def _range(content: list[int]) -> range:
    if len(values := range(*content)) > 10**6:
        raise ValueError(f"it has a range of {len(values)} values.")
    return values


def _random_state(content: list[Any]) -> np.random.RandomState:
    if not 0 <= content[2] <= len(content[1]):
        raise ValueError("a random state's position is outside it.")
    random = np.random.RandomState()
    random.set_state(tuple(content))
    return random


def _transform(content: list[Any]) -> Any:
    if not is_model(content[0]):
        raise ValueError("a transform belongs to no model.")
    return content[0].transform


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "slice": lambda content: slice(*content),
    "range": _range,
    "scalar": lambda array: array[()],
    "sequence": lambda content: content[0],
    "objects": _objects,
    "masked": lambda content: np.ma.masked_array(content[0], content[1].reshape(content[0].shape)),
    "csr_array": _csr(sp.csr_array),
    "csr_matrix": _csr(sp.csr_matrix),
    "table": _table,
    "random_state": _random_state,
    "record": lambda content: RECORDS[content[0]](**content[1]),
    "splitter": lambda content: SPLITTERS[content[0]](**content[1]),
    "transform": _transform,
}
