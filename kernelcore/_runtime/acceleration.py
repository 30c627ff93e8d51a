"""A switch by which the library calls scikit-learn's own methods while they are patched."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SUSPENDED = ContextVar("suspended", default=False)


@contextmanager
def unaccelerated() -> Iterator[None]:
    """Suspend `patch_sklearn` in this thread."""
    token = SUSPENDED.set(True)
    try:
        yield
    finally:
        SUSPENDED.reset(token)
