"""Encoding of a model as JSON and binary arrays.

A value of a type that JSON lacks is written as {tag: content}.
"""

import dataclasses
import inspect
import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import stats
from sklearn import model_selection
from sklearn.gaussian_process import kernels as sklearn_kernels

from kernelcore._persistence.names import saved_name
from kernelcore._persistence.state import DeclaredState, parameters_of, state_of
from kernelcore._validation.tables import NamedArray, columns_of, is_pandas
from kernelcore.kernels import Kernel
from kernelcore.kernels._graph import label_names_of
from kernelcore.kernels._graph_input import AttributedGraph, LabelNames, is_networkx, read_graph
from kernelcore.svm import CacheInfo

SPLITTERS = {
    name: getattr(model_selection, name)
    for name in model_selection.__all__
    if name.endswith(("KFold", "Out", "Split"))
}
SKLEARN_KERNELS: dict[str, Any] = {
    name: kind
    for name, kind in vars(sklearn_kernels).items()
    if isinstance(kind, type)
    and issubclass(kind, sklearn_kernels.Kernel)
    and not inspect.isabstract(kind)
}
DISTRIBUTIONS: dict[str, Any] = {
    name: family for name, family in vars(stats).items() if isinstance(family, stats.rv_continuous)
}
_BINARY_DTYPE_KINDS = "biufcSUMm"


def is_model(value: object) -> bool:
    return isinstance(value, DeclaredState) and saved_name(type(value)) is not None


class Encoder:
    """Converts values to JSON nodes, and collects the bytes of their arrays.

    `buffers` holds the arrays in the order in which the JSON refers to them.
    """

    def __init__(self) -> None:
        self.buffers: list[memoryview] = []
        # The attributes of NetworkX graphs that the fitted kernels so far read, besides "label".
        self._label_names: set[LabelNames] = set()

    def encode(self, value: Any, where: str) -> Any:
        """Return the JSON node of `value`. `where`, such as "SVC.kernel_", is for errors."""
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value), where)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | range):
            return [self.encode(item, where) for item in value]
        if is_networkx(value) and self._label_names:
            value = AttributedGraph.of(value, self._label_names)
        if is_model(value):
            if isinstance(kernel := vars(value).get("kernel_"), Kernel):
                self._label_names |= label_names_of(kernel) - {LabelNames(), LabelNames(None)}
            state = {
                name: self.encode(item, f"{where}.{name}")
                for name, item in state_of(type(value), vars(value)).items()
                if name != "_metadata_request"
            }
            return {"model": [saved_name(type(value)), state]}
        if isinstance(value, NamedArray):
            return {"named": self.encode([np.asarray(value), list(value.column_names)], where)}
        if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
            return self._array(value, where)
        tag, content = _tag_and_content(value, where)
        return {tag: self.encode(content, where)}

    def _array(self, array: Any, where: str) -> Any:
        if array.dtype.kind not in _BINARY_DTYPE_KINDS or array.itemsize == 0:
            return {"objects": self.encode([list(array.shape), array.ravel().tolist()], where)}
        order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        dtype = array.dtype.newbyteorder("<")
        self.buffers.append(np.asarray(array, dtype).ravel(order).view(np.uint8).data)
        return {"array": [dtype.str, list(array.shape), order]}


def _tag_and_content(value: Any, where: str) -> tuple[str, list[Any]]:
    """Return the tag of a value that JSON lacks, and its content in simpler types."""
    name = type(value).__name__
    if isinstance(value, tuple | set):
        return "tuple" if isinstance(value, tuple) else "set", list(value)
    if isinstance(value, dict):
        return "dict", [list(item) for item in value.items()]
    if isinstance(value, slice):
        return "slice", [value.start, value.stop, value.step]
    if isinstance(value, np.ma.MaskedArray):
        return "masked", [value.data, np.ma.getmaskarray(value)]
    if sp.issparse(value):
        rows = value.tocsr()
        return type(rows).__name__, [rows.data, rows.indices, rows.indptr, rows.shape]
    if is_pandas(value) and value.ndim == 2:
        return "table", [list(value.columns), columns_of(value)]
    if hasattr(value, "to_numpy") and getattr(value, "ndim", 0) == 1:
        return "sequence", [value.to_numpy()]
    if is_networkx(value):
        indptr, indices, labels = read_graph(value, 0)
        edges = np.ones(len(indices), np.int8), indices, indptr
        return "tuple", [sp.csr_array(edges, (len(labels),) * 2), labels]
    if isinstance(value, AttributedGraph):
        return "graph", list(vars(value).values())
    if isinstance(value, np.random.RandomState):
        return "random_state", list(value.get_state())
    if type(value) is CacheInfo:
        return "record", [name, dataclasses.asdict(value)]
    if SPLITTERS.get(name) is type(value):
        settings = vars(value) | getattr(value, "cvargs", {})
        return "splitter", [name, {key: settings[key] for key in parameters_of(SPLITTERS[name])}]
    if SKLEARN_KERNELS.get(name) is type(value):
        return "sklearn_kernel", [name, value.get_params(deep=False)]
    if isinstance(value, stats.distributions.rv_frozen):
        family = value.dist.name
        if type(value.dist) is type(DISTRIBUTIONS.get(family)):
            return "distribution", [family, list(value.args), value.kwds]
    owner = getattr(value, "__self__", None)
    if is_model(owner) and value.__name__ == "transform":
        return "transform", [owner]
    if callable(value) and where.endswith(".prior"):
        raise ValueError(
            f"{where} is a Python function, and a saved model holds no code. Give it as a dict of "
            "SciPy's distributions, set it to None after the fit, or use pickle or joblib."
        )
    if callable(value) and not isinstance(value, sklearn_kernels.Kernel):
        raise ValueError(
            f"{where} is a Python function, and a saved model holds no code. Build the kernel from "
            "kernelcore's own, apply the function to the data beforehand, or use pickle or joblib."
        )
    raise ValueError(f"{where} holds a {name}, which a saved model cannot. Use pickle or joblib.")
