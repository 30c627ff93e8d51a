"""Limits on BLAS's threads, which would otherwise compete with the core's thread pool."""

import functools
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import threadpoolctl

from kernelcore.linalg import _costs as costs

_lock = threading.Lock()


@functools.cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _is_serial() -> bool:
    return all(library.num_threads == 1 for library in _blas().lib_controllers)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread. Use it for loops that mix small BLAS calls with operator products.

    OpenBLAS's threads spin-wait for a long time after each call, which halved the speed of the
    products. Its limit applies to the whole process, and only the thread that set the limit may
    restore it. So a thread that finds BLAS on one thread, or under another's control, sets nothing.
    """
    limit = ExitStack()
    try:
        with _lock:
            if not _is_serial():
                limit.enter_context(_blas().limit(limits=1))
                if not _is_serial():
                    limit.close()
        yield
    finally:
        with _lock:
            if _is_serial():  # Older threadpoolctl lets another thread change it meanwhile.
                limit.close()


def serial_blas_if_brief(cost: float) -> AbstractContextManager[None]:
    """Run BLAS on one thread if `cost` is so small that more threads would lose time overall.

    After the call, NumPy's BLAS threads spin-wait. They then compete with the core's threads and
    with those of SciPy, whose wheel has its own copy of OpenBLAS.
    """
    return serial_blas() if cost < costs.SPIN_WAIT else nullcontext()
