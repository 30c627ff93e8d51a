"""The choice of the device on which kernel values are computed."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

# PyTorch calls its processor "cpu" too, but that name means the compiled core here.
_CORE, _TORCH_CPU = "cpu", "torch:cpu"

# Each of these maps a process's id to its choice. A forked child does not inherit that, because
# CUDA does not survive a fork. The second is that of the current `config_context`.
_GLOBAL: dict[int, str] = {}
_CHOICES: ContextVar[dict[int, str]] = ContextVar("kernelcore's settings")


def get_config() -> dict[str, Any]:
    """Return the current settings.

    Returns
    -------
    dict
        The arguments of `set_config`, by name.

    Examples
    --------
    >>> import kernelcore as kc
    >>> kc.get_config()
    {'device': 'cpu'}
    """
    return {"device": _device()}


def set_config(*, device: Any = None) -> None:
    """Choose where kernel values are computed, for all threads of this process.

    The device serves Gram matrices, the five SVMs and their searches, `KernelRidge` and its search,
    `KernelPCA`, and the iterative solver of `GaussianProcessRegressor`. Models meet the same
    tolerances in float64, and open and predict without the device. Results are NumPy arrays. A fit
    that stays on the processor, such as one on sparse rows, strings or graphs, gives a warning.

    Within a `config_context`, the change lasts until that block ends. A worker process starts with
    "cpu", even if it is forked.

    Parameters
    ----------
    device : str, torch.device or None, default=None
        "cpu" is kernelcore's compiled core, which is the initial setting. Any other device is one
        of PyTorch's that has float64, such as "cuda" or "cuda:1". "torch:cpu" runs the same code on
        PyTorch's processor device, which is slow and serves for tests. None changes nothing.

    Raises
    ------
    ImportError
        If the device needs PyTorch, and that is not installed.
    ValueError
        If the device is unknown, absent or without float64.

    See Also
    --------
    config_context : The same for a block of code.

    Examples
    --------
    >>> import kernelcore as kc
    >>> kc.set_config(device="cpu")
    """
    if device is not None:
        _CHOICES.get(_GLOBAL)[os.getpid()] = _checked(device)


@contextlib.contextmanager
def config_context(*, device: Any = None) -> Iterator[None]:
    """Choose where kernel values are computed, for a block of code in this thread.

    Parameters
    ----------
    device : str, torch.device or None, default=None
        As in `set_config`.

    Returns
    -------
    context manager
        One that restores the earlier setting when its block ends.

    Raises
    ------
    ImportError
        If the device needs PyTorch, and that is not installed.
    ValueError
        If the device is unknown, absent or without float64.

    See Also
    --------
    set_config : The same for the whole process.

    Examples
    --------
    With "cuda" in place of "cpu", this fit would run on a GPU.

    >>> import kernelcore as kc
    >>> with kc.config_context(device="cpu"):
    ...     model = kc.SVC().fit([[0], [1]], [0, 1])
    """
    token = _CHOICES.set({os.getpid(): _device() if device is None else _checked(device)})
    try:
        yield
    finally:
        _CHOICES.reset(token)


def torch_device() -> str | None:
    """Return PyTorch's name of the chosen device, or None for the compiled core."""
    device = _device()
    return None if device == _CORE else device.removeprefix("torch:")


def _device() -> str:
    choices = _CHOICES.get(_GLOBAL)
    return choices.get(os.getpid(), _CORE) if choices else _CORE


def _checked(device: Any) -> str:
    """Return the name of a device that works."""
    if not isinstance(device, str) and type(device).__module__ != "torch":
        raise ValueError(f'device must be a name such as "cpu" or "cuda"; got {device!r}.')
    if (name := str(device)) == _CORE:
        return name
    try:
        torch = importlib.import_module("torch")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"device={name!r} needs PyTorch. Install kernelcore with its extra [gpu]."
        ) from error
    try:
        place = "cpu" if name == _TORCH_CPU else name
        torch.ones(1, dtype=torch.float64, device=place).exp().item()
    # PyTorch has no one type for a device that its build or this machine lacks.
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"The device {name!r} is not available, or has no float64. PyTorch says: {reason}"
        ) from None
    return name
