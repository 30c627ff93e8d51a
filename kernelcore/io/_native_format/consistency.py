"""Checks that the attributes of a model from a file have their declared kinds and shapes.

The binding checks sizes and indices again, for models that were changed or unpickled.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._persistence import fields
from kernelcore._persistence.state import fitted_fields
from kernelcore.kernels import Kernel
from kernelcore.kernels._functions import Precomputed

_OPERAND = fields.value(should_be=("a kernel", lambda _, operand: isinstance(operand, Kernel)))
_OPERANDS = dict.fromkeys(("kernel", "k1", "k2"), _OPERAND)


def check_model(model: Any) -> None:
    """Raise a ValueError that names a faulty attribute. Models within it are already checked."""
    attributes, lengths = vars(model), dict[str, Any]()
    if "n_features_in_" in attributes:
        lengths["features"] = attributes["n_features_in_"]
    for name, field in (_OPERANDS if isinstance(model, Kernel) else fitted_fields(model)).items():
        if name in attributes and (wanted := _fault(model, attributes[name], field, lengths)):
            raise ValueError(f"{type(model).__name__}.{name} should be {wanted}.")


def _fault(model: Any, value: Any, field: fields.Field, lengths: dict[str, Any]) -> str | None:
    """Say what the value should be if it is not, and record any new lengths."""
    if value is None and field.may_be_none:
        return None
    if field.kind == "samples" and not isinstance(model.kernel_, Precomputed):
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        axes = (*field.shape, "features")[: 1 + (len(shape) > 1)]
        if shape != (wanted := _shape(model, axes, shape, lengths)):
            return f"samples of shape {wanted}"
    elif field.kind not in ("value", "samples"):
        is_array = type(value) is np.ndarray or sp.issparse(value)
        shape = value.shape if is_array else ()
        wanted = _shape(model, field.shape, shape, lengths)
        if shape != wanted or not (is_array or type(value) is float):
            return f"an array of shape {wanted}"
        entries = np.asarray(value.data if sp.issparse(value) else value)
        kind, bound = entries.dtype.kind, lengths.get(field.below or "", math.inf)
        if field.kind == "numbers" and not (kind == "f" and np.isfinite(entries).all()):
            return "finite"
        if field.kind == "indices" and (kind != "i" or ((entries < 0) | (entries >= bound)).any()):
            return f"whole numbers in [0, {bound})"
    if field.should_be and not field.should_be[1](model, value):
        return field.should_be[0]
    return None


def _shape(
    model: Any, axes: Any, found: tuple[int, ...], lengths: dict[str, Any]
) -> tuple[Any, ...]:
    """Return the declared shape. A name that is new takes its length from the shape found."""
    shape: tuple[Any, ...] = ()
    for axis in axes:
        here = found[len(shape) : len(shape) + 1]
        if axis == fields.TARGETS:
            shape += lengths.setdefault(axis, here)
        elif isinstance(axis, str):
            shape += (lengths.setdefault(axis, here[0] if here else "any"),)
        else:
            shape += (axis(model) if callable(axis) else axis,)
    return shape
