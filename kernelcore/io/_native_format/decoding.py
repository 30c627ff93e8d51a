"""The inverse of encoding.py, for content that may be damaged or hostile."""

import importlib
import math
import re
import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._base.ownership import make_read_only
from kernelcore._persistence.names import saved_classes
from kernelcore._persistence.state import DeclaredState, restore
from kernelcore._validation.tables import NamedArray
from kernelcore._validation.types import Array
from kernelcore.io._native_format.consistency import check_model
from kernelcore.io._native_format.encoding import (
    DISTRIBUTIONS,
    SKLEARN_KERNELS,
    SPLITTERS,
    is_model,
)
from kernelcore.kernels._graph_input import AttributedGraph
from kernelcore.svm import CacheInfo

# Only these dtypes are passed to NumPy, whose parser accepts far more and crashes on some
# datetime units.
_DTYPE_PATTERN = re.compile(
    r"[<|][biufcSU][1-9]\d{0,8}|<[Mm]8(\[([1-9]\d{0,8})?[a-zA-Z]{1,2}\])?", re.ASCII
)


class Decoder:
    """Rebuilds values from JSON nodes and the bytes of their arrays.

    The arrays consume the bytes in order, so no byte is read twice and no array is larger than the
    file.
    """

    def __init__(self, arrays: memoryview, version: int) -> None:
        self._unread = arrays
        self._version = version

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
        return _build_tagged_value(tag, self.decode(content))

    def _array(self, type_name: str, shape: list[int], order: Any) -> Array:
        if not _DTYPE_PATTERN.fullmatch(type_name):
            raise ValueError(f"an array has the type {type_name!r}.")
        dtype = np.dtype(type_name)
        size = _checked_size(shape) * dtype.itemsize
        if size > len(self._unread):
            raise ValueError(f"an array of shape {shape} is larger than the file.")
        values, self._unread = np.frombuffer(self._unread[:size], dtype), self._unread[size:]
        if dtype.kind == "U" and values.view("<u4").max(initial=0) > sys.maxunicode:
            raise ValueError("an array of text holds a letter outside Unicode.")
        return values.reshape(shape, order=order).astype(dtype.newbyteorder("="))

    def _model(self, name: str, state: dict[str, Any]) -> Any:
        cls = saved_classes().get(name, object)
        if not issubclass(cls, DeclaredState):
            raise ValueError(f"it has a model of the unknown class {name!r}.")
        for key in state:
            if key.startswith("__") or callable(getattr(cls, key, None)):
                raise ValueError(f"{name} cannot have the attribute {key}.")
        decoded = {key: self.decode(value) for key, value in state.items()}
        model = object.__new__(cls)
        restore(model, decoded, self._version)
        check_model(model)
        make_read_only(vars(model))
        return model


def _build_tagged_value(tag: str, content: Any) -> Any:
    """Build the value of a node {tag: content} whose content is already decoded.

    Only lists are iterated over, because an array with no bytes can still have 2^60 rows.
    """
    match tag, content:
        case "float", str():
            return float(content)
        case "tuple", list():
            return tuple(content)
        case "set", list():
            return set(content)
        case "dict", list() if all(isinstance(pair, list) for pair in content):
            return dict(content)
        case "slice", [start, stop, step]:
            return slice(start, stop, step)
        case "scalar", np.ndarray(shape=()):
            return content[()]
        case "sequence", [np.ndarray() as values]:
            return values
        case "objects", [list(shape), list(items)]:
            if _checked_size(shape) != len(items):
                raise ValueError(f"an array of shape {shape} has {len(items)} items.")
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "named", [np.ndarray() as values, list(names)] if values.shape[1:] == (len(names),):
            return NamedArray.of(values, names)
        case "masked", [np.ndarray() as values, np.ndarray() as mask]:
            return np.ma.masked_array(values, mask.reshape(values.shape))
        case "csr_array" | "csr_matrix", [*arrays, (int(), int()) as shape] if _are_1d(arrays):
            return _csr(getattr(sp, tag), arrays, shape)
        case "table", [list(names), list(columns)] if _are_1d(columns):
            return _data_frame(names, columns)
        case "graph", [*arrays, dict(nodes), dict(edges)] if _are_1d(arrays):
            return _graph(arrays, nodes, edges)
        case "random_state", [str(), np.ndarray(shape=(624,)), int(position), int(), float()]:
            if not 0 <= position <= 624:
                raise ValueError("a random state's position is outside it.")
            random = np.random.RandomState()
            random.set_state(tuple(content))
            return random
        case "record", ["CacheInfo", dict(fields)]:
            return CacheInfo(**fields)
        case "splitter", [str(name), dict(arguments)]:
            return SPLITTERS[name](**arguments)
        case "sklearn_kernel", [str(name), dict(arguments)] if _are_sklearn_operands(arguments):
            return SKLEARN_KERNELS[name](**arguments)
        case "distribution", [str(name), list(arguments), dict(keywords)]:
            return DISTRIBUTIONS[name](*arguments, **keywords)
        case "transform", [model] if is_model(model):
            return model.transform
    raise ValueError(f"it has a value of the kind {tag!r}, which is unknown or malformed.")


def _checked_size(shape: list[int]) -> int:
    if not all(type(length) is int and 0 <= length < 2**63 for length in shape) or len(shape) > 32:
        raise ValueError(f"an array has the shape {shape}.")
    return math.prod(shape)


def _are_sklearn_operands(arguments: dict[Any, Any]) -> bool:
    operands = (arguments[name] for name in {"kernel", "k1", "k2"} & arguments.keys())
    return all(type(operand) in SKLEARN_KERNELS.values() for operand in operands)


def _are_1d(arrays: list[Any]) -> bool:
    return all(type(array) is np.ndarray and array.ndim == 1 for array in arrays)


def _csr(cls: type, arrays: list[Array], shape: tuple[int, int]) -> Any:
    values, indices, indptr = arrays
    if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("a sparse matrix has indices that are not integers, or rows out of order.")
    rows = cls((values, indices, indptr), shape)
    rows.check_format()
    return rows


def _graph(arrays: list[Array], nodes: Any, edges: Any) -> AttributedGraph:
    starts, neighbours = arrays
    size = len(starts) - 1
    _csr(sp.csr_array, [np.ones(len(neighbours)), neighbours, starts], (size, size))
    for attributes, count in ((nodes, size), (edges, len(neighbours))):
        if not all(type(values) is list and len(values) == count for values in attributes.values()):
            raise ValueError("an attribute of a graph has the wrong number of values.")
    return AttributedGraph(starts, neighbours, nodes, edges)


def _data_frame(names: list[Any], columns: list[Array]) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ImportError:
        raise ModuleNotFoundError("This model holds a DataFrame. Install pandas.") from None
    return pandas.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
