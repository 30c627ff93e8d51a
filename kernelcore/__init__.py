"""Fast kernel methods on a C++ core."""

import importlib.util as _util
import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

from kernelcore._persistence import released_paths as _released_paths
from kernelcore._persistence.names import _new as _new
from kernelcore._runtime import threads as _threads

_threads.register_with_threadpoolctl()
_sys.meta_path.append(_released_paths.ReleasedPaths())

# Names are imported on first use, because the command cannot spend a second on scikit-learn before
# it prints its help.
if _typing.TYPE_CHECKING:
    from kernelcore._public import *  # noqa: F403
    from kernelcore._public import __all__ as __all__
else:

    def __getattr__(name: str) -> object:
        if name.isidentifier() and _util.find_spec(f"kernelcore.{name}"):
            return _import_module(f"kernelcore.{name}")
        public = _import_module("kernelcore._public")
        if name != "__all__" and name not in public.__all__:
            raise AttributeError(f"module 'kernelcore' has no attribute {name!r}")
        return globals().setdefault(name, getattr(public, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
