"""Checks that the attributes of a model that was read from a file fit together."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.types import Array
from kernelcore.kernels._functions import Precomputed


class LoadedState:
    """The checks with which a model's `_check_loaded` examines its attributes.

    Each raises a ValueError that names the attribute. In a shape, None stands for any length.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def require(self, name: str, holds: Any, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{type(self.model).__name__}.{name} should be {wanted}.")

    def array(self, name: str, *shape: int | None) -> Array:
        values: Any = getattr(self.model, name, None)
        self.require(
            name,
            (type(values) is np.ndarray or sp.issparse(values))
            and values.ndim == len(shape)
            and all(
                wanted in (None, length) for wanted, length in zip(shape, values.shape, strict=True)
            ),
            f"an array of shape {str(shape).replace('None', 'any')}",
        )
        return values

    def numbers(self, name: str, *shape: int | None) -> Array:
        values = self.array(name, *shape)
        entries: Any = values.data if sp.issparse(values) else values
        self.require(name, entries.dtype.kind == "f" and np.isfinite(entries).all(), "finite")
        return values

    def indices(self, name: str, count: int | None, bound: float = math.inf) -> Array:
        values = self.array(name, count)
        self.require(
            name,
            values.dtype.kind == "i" and ((values >= 0) & (values < bound)).all(),
            f"whole numbers in [0, {bound})",
        )
        return values

    def samples(self, name: str, count: int) -> None:
        if isinstance(self.model.kernel_, Precomputed):
            return
        samples = getattr(self.model, name, None)
        shape = (len(samples),) if isinstance(samples, list) else getattr(samples, "shape", ())
        self.require(name, shape[:1] == (count,), f"{count} samples")
        width = getattr(self.model, "n_features_in_", None)
        self.require(name, width is None or shape[1:] in ((), (width,)), f"rows of {width}")

    def by_target(self, name: str) -> Array:
        """One number, or one row of numbers, for each sample."""
        return self.numbers(name, *[None] * min(max(np.ndim(getattr(self.model, name)), 1), 2))
