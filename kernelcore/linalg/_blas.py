"""Limits on BLAS's threads, which would otherwise compete with the core's thread pool."""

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
    """Run BLAS on one thread. Use it for loops that mix small BLAS calls with operator products.

    OpenBLAS's threads spin-wait for a long time after each call, which halved the speed of the
    products. The thread limit applies to the whole process, so the limits form a stack: the last
    Python thread to leave restores the setting that the first one found.
    """
    with _lock:
        _limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def serial_blas_if_brief(cost: float) -> AbstractContextManager[None]:
    """Run BLAS on one thread if `cost` is so small that more threads would lose time overall.

    After the call, NumPy's BLAS threads spin-wait. They then compete with the core's threads and
    with those of SciPy, whose wheel has its own copy of OpenBLAS.
    """
    return serial_blas() if cost < costs.SPIN_WAIT else nullcontext()
