"""Decides whether a device takes the fused route, through Triton, or the plain one."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import torch

from kernelcore._validation.ignored import warn_at_caller
from kernelcore.exceptions import DeviceWarning

# The devices on which Triton has failed, and is not tried again.
_FAILED: set[torch.device] = set()


class TritonError(RuntimeError):
    """Stands for any error from Triton. Those of its compilers and its driver share no type."""


@contextlib.contextmanager
def calling_triton() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise TritonError(f"{type(error).__name__}: {error}") from error


def fused_module(device: torch.device) -> Any:
    """Return the module of the Triton kernel, or None if that is not for this device."""
    is_interpreted = device.type == "cpu" and os.environ.get("TRITON_INTERPRET") == "1"
    is_ampere = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    if device in _FAILED or not (is_interpreted or is_ampere) or not find_spec("triton"):
        return None
    with calling_triton():
        if is_ampere:  # This compiles Triton's driver from C, before a solver settles on float32.
            importlib.import_module("triton").runtime.driver.active.get_current_target()
        return importlib.import_module("kernelcore._backends.device.fused")


def give_up_triton(device: torch.device, error: TritonError) -> None:
    _FAILED.add(device)
    warn_at_caller(
        f"Triton failed on {str(device)!r}, so PyTorch computes all kernel values from now on, "
        f"which may be slower. Triton needs a C compiler and Python's headers. {error}",
        DeviceWarning,
    )
