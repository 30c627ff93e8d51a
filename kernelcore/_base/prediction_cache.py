"""A cache of the data that a fitted model derives for prediction, such as packed samples.

It lies among the model's attributes, under a key that is never saved or copied.
"""

import copy
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from sklearn.gaussian_process.kernels import Kernel as ScikitLearnKernel

from kernelcore._base.ownership import is_writeable, read_only
from kernelcore._native import core
from kernelcore._persistence.state import CACHE_KEY
from kernelcore.kernels._configurable import Configurable

_Value = TypeVar("_Value")


def get_or_build(
    model: Any, names: tuple[str, ...], variant: Any, make: Callable[[], _Value]
) -> _Value:
    """Return the model's cached result of `make()`.

    `make` is called again only if `variant` has changed, or if a new value has been assigned to
    `kernel_`, to one of its parameters or to one of the attributes in `names`.
    """
    attributes, names = vars(model), (*names, "kernel_")
    cache, found = attributes.setdefault(CACHE_KEY, {}), _dependencies(attributes, names)
    # Each SIMD target packs the samples in its own layout.
    variant = variant, len(found), core.active_target()
    entry = cache.get("entry")
    if not (entry and entry[0] == variant and all(map(operator.is_, entry[1], found))):
        _take_ownership(attributes, names)
        entry = cache["entry"] = variant, _dependencies(attributes, names), make()
    value: _Value = entry[2]
    return value


@functools.lru_cache(256)  # Asking an abstract class would take a fifth of a small prediction.
def _is_kernel(kind: Any) -> bool:
    """A Gaussian process may hold a kernel of scikit-learn's."""
    return issubclass(kind, Configurable | ScikitLearnKernel)


def _dependencies(attributes: dict[str, Any], names: Iterable[str]) -> list[Any]:
    """List the named values and, for each kernel among them, its parameters at every depth."""
    values: list[Any] = list(map(attributes.get, names))
    for value in values:
        if _is_kernel(value.__class__):
            values += vars(value).values()
    return values


def _take_ownership(attributes: dict[str, Any], names: Iterable[str]) -> None:
    """Replace the arrays that someone could still change in place with read-only copies."""
    for name in names:
        value: Any = attributes.get(name)
        if _is_kernel(value.__class__):
            _take_ownership(vars(value), list(vars(value)))
        elif is_writeable(value):
            attributes[name] = read_only(copy.deepcopy(value))
