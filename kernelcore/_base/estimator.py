"""The base class of all estimators, whose state changes in one step or not at all.

A fit or partial fit runs on a draft, a shallow copy of the estimator. If it succeeds, the draft's
dictionary of attributes replaces the estimator's. So a fit that is refused, fails or is interrupted
leaves the old model whole. Every other public method runs on a snapshot, which holds on to the
dictionary that it began with. So it never sees parts of two fits, whatever other threads do.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from sklearn.base import BaseEstimator

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._base.ownership import make_read_only
from kernelcore._persistence.state import CACHE_KEY, DeclaredState

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Estimator(DeclaredState, BaseEstimator):
    """Base class of the library's estimators. A fit must not change earlier arrays in place."""

    # Whether the model was fitted on dates as ticks of their own unit, by an older release or by
    # scikit-learn, and so must not read them as seconds.
    _reads_ticks = False
    # Whether `fit` leaves a Dask array on its workers, and itself keeps it aligned with y.
    _fits_on_workers = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A user's own methods get the object that they were called on.
        if not cls.__module__.startswith("kernelcore."):
            return
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith(("_", "get_", "set_")):
                is_fit = name.startswith("fit") or name == "partial_fit"
                if is_fit and not cls._fits_on_workers:
                    method = with_aligned_arguments(method)
                setattr(cls, name, (_on_draft if is_fit else on_snapshot)(method))
        score = getattr(cls, "score", None)  # Most are inherited from scikit-learn's mixins.
        if score and ("score" in vars(cls) or not hasattr(score, "__wrapped__")):
            cls.score = with_aligned_arguments(score)

    def __setstate__(self, pickled: Any) -> None:
        super().__setstate__(pickled)
        make_read_only(self.__dict__)


def on_snapshot(method: _Method) -> _Method:
    """Make a method read one state throughout. Only one behind `available_if` must ask for this."""

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(with_attributes(type(self), vars(self)), *args, **kwargs)

    return cast(_Method, wrapper)


def _on_draft(fit: _Method) -> _Method:
    @functools.wraps(fit)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = with_attributes(type(self), vars(self) | {CACHE_KEY: {}})
        if fit.__name__ == "partial_fit":  # which builds on the last fit, and on what it derived
            vars(draft)[CACHE_KEY].update(vars(self).get(CACHE_KEY, {}))
        else:
            vars(draft).pop("_reads_ticks", None)
        result = fit(draft, *args, **kwargs)
        make_read_only(vars(draft))
        self.__dict__ = vars(draft)
        return self if result is draft else result

    return cast(_Method, wrapper)


def with_attributes(cls: type, attributes: dict[str, Any]) -> Any:
    """Make an estimator without a call of its constructor or a copy of the dictionary."""
    estimator: Any = object.__new__(cls)
    estimator.__dict__ = attributes
    return estimator
