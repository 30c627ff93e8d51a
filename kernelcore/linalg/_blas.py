"""Keeping BLAS's threads out of the core's way."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import threadpoolctl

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
