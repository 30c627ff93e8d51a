"""The registration of the core's threads with threadpoolctl, which needs no heavy import."""

import ctypes
import importlib
import importlib.util
from importlib.machinery import PathFinder

import threadpoolctl


class _PoolController(threadpoolctl.LibController):
    user_api = "kernelcore"
    internal_api = "kernelcore"
    filename_prefixes = ("_kernelcore",)
    check_symbols = ("kernelcore_get_num_threads", "kernelcore_set_num_threads")

    def get_num_threads(self) -> int:
        # This import settles the default count, which a limit must restore when it ends.
        importlib.import_module("kernelcore._native")
        return int(self.dynlib.kernelcore_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.kernelcore_set_num_threads(num_threads)

    def get_version(self) -> str:
        return importlib.import_module("importlib.metadata").version("kernelcore")


def register_with_threadpoolctl() -> None:
    """Load the core's library, since `threadpool_limits` reaches only those that are loaded.

    Importing it as a module would import NumPy too. If it is missing, that import says so later.
    """
    package = importlib.util.find_spec("kernelcore._native")
    spec = package and PathFinder.find_spec("_kernelcore", package.submodule_search_locations)
    if spec:
        ctypes.CDLL(spec.origin)
    threadpoolctl.register(_PoolController)
