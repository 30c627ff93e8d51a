"""Opens the pickles of users' subclasses from the time when the patch replaced the classes.

Such a subclass then derived from our class, and so its pickle holds our state. The same source now
derives from scikit-learn's class.
"""

import copy
import pickle
from typing import Any

from kernelcore._persistence.names import saved_classes
from kernelcore._persistence.state import _VERSION_KEY, state_of
from kernelcore.io._sklearn.agreement import require_same_values
from kernelcore.io._sklearn.conversion import _EXPORTERS
from kernelcore.io._sklearn.ridge import _unfitted_ridge
from kernelcore.io._sklearn.state import copy_interface

# This is the default of `to_sklearn`.
_RTOL = 1e-6


def set_state(model: Any, patched: type, state: Any) -> None:
    """The `__setstate__` of scikit-learn's class `patched`."""
    if isinstance(state, dict) and _VERSION_KEY in state:
        state = _converted(model, state)
    super(patched, model).__setstate__(state)  # type: ignore[arg-type]


def _converted(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    bases = type(model).__mro__
    names = (base.__name__ for base in bases if base.__module__.startswith("sklearn."))
    name = next(name for name in names if name in saved_classes())
    ours = object.__new__(saved_classes()[name])
    ours.__setstate__(dict(state))
    try:
        converted = _ridge(ours) if name == "KernelRidge" else _EXPORTERS[type(ours)](ours)
        if ours.__sklearn_is_fitted__():
            require_same_values(ours, converted, _RTOL)
    except ValueError as error:
        raise pickle.UnpicklingError(
            f"This {type(model).__name__} was pickled as a subclass of kernelcore's {name}, and "
            f"scikit-learn's cannot hold it. Derive the class from kernelcore.{name} to open it."
        ) from error
    fitted = {_VERSION_KEY, *state_of(type(ours), ours._saved_fields)}
    # Our arrays are read-only, and their copies are not.
    return {key: value for key, value in state.items() if key not in fitted} | copy.deepcopy(
        vars(converted)
    )


def _ridge(ours: Any) -> Any:
    """Convert ridge regression to a `KernelRidge`, where `to_sklearn` may choose another class."""
    if ours.fit_intercept:
        raise ValueError("scikit-learn's KernelRidge has no intercept.")
    ridge = _unfitted_ridge(ours)
    copy_interface(ours, ridge)
    if ours.__sklearn_is_fitted__():
        ridge.X_fit_, ridge.dual_coef_ = ours.X_fit_, ours.dual_coef_
    return ridge
