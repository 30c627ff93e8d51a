"""The wrapper that tries an accelerator before the original method, and records the outcome."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import sklearn

from kernelcore._runtime.acceleration import SUSPENDED

# The accelerators rely on private methods and attributes, which were checked in these versions.
_KNOWN_VERSIONS = ("1.6.", "1.7.", "1.8.", "1.9.")
# `kernelcore run --report` names a file here, to which each process adds a line for each call.
_REPORT_FILE = os.environ.get("KERNELCORE_REPORT_FILE")


class Declined(Exception):
    """The original method must run. The message completes "not accelerated, because"."""


def decline_if(condition: Any, reason: str) -> None:
    if condition:
        raise Declined(reason)


def require_inherited(model: Any, cls: type, *names: str) -> None:
    """Decline if the model overrides one of these methods, which the accelerator would bypass."""
    for name in names:
        inherited = getattr(getattr(model, name), "__func__", None) is getattr(cls, name)
        decline_if(not inherited, f"it overrides {name}")


def accelerated(original: Callable[..., Any], accelerator: Callable[..., Any], name: str) -> Any:
    """Return a method with the name, signature and documentation of the original."""
    label = name.removeprefix("_dense_").removeprefix("_sparse_")

    @functools.wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if SUSPENDED.get():
            return original(self, *args, **kwargs)
        if label == "fit":
            vars(self).pop("kkt_gap_", None)
        try:
            known = sklearn.__version__.startswith(_KNOWN_VERSIONS)
            decline_if(not known, "this version of scikit-learn is unknown to kernelcore")
            with np.errstate(all="ignore"):
                result = accelerator(self, *args, **kwargs)
        except Declined as declined:
            reason = str(declined)
        # Input that is bad for scikit-learn too then gets its error, in its words.
        except (ValueError, TypeError, AttributeError, LookupError, MemoryError) as error:
            reason = f"of a {type(error).__name__}: {error}"
        else:
            _record(self, label, "")
            return result
        _record(self, label, reason)
        return original(self, *args, **kwargs)

    return method


def _record(model: Any, label: str, reason: str) -> None:
    if _REPORT_FILE is None:
        return
    # Each line is written at once, since a worker can end without running any exit handler. The
    # file cannot be opened if this process has outlived the command.
    with suppress(OSError), open(_REPORT_FILE, "a", encoding="utf-8") as file:
        file.write(f"{type(model).__name__}.{label}\t{reason.partition(chr(10))[0]}\n")
