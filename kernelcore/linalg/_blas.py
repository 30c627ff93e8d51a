"""Keeping BLAS's threads out of the core's way."""

import functools
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import threadpoolctl

from kernelcore.linalg import _costs as costs

_lock = threading.Lock()
_limits: list[Any] = []


@functools.cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """For loops of small BLAS calls between products with an operator.

    OpenBLAS's threads spin for a long while after each call, which halved the speed of the
    products. The setting is the process's, so the last Python thread to leave puts the first one's
    back.
    """
    with _lock:
        _limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def serial_blas_if_brief(cost: float) -> AbstractContextManager[None]:
    """For NumPy's products of this cost, where more threads would save less than they then waste.

    They spin beside the core's threads, and beside SciPy's, whose wheel has an OpenBLAS of its own.
    """
    return serial_blas() if cost < costs.SPINNING else nullcontext()
