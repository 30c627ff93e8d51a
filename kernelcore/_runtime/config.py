"""The core's SIMD target and thread count, and its registration with threadpoolctl."""

from importlib.metadata import version

import joblib
import threadpoolctl

from kernelcore._native import core

__version__ = version("kernelcore")


class _PoolController(threadpoolctl.LibController):
    user_api = "kernelcore"
    internal_api = "kernelcore"
    filename_prefixes = ("_kernelcore",)
    check_symbols = ("kernelcore_get_num_threads", "kernelcore_set_num_threads")

    def get_num_threads(self) -> int:
        return int(self.dynlib.kernelcore_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.kernelcore_set_num_threads(num_threads)

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(_PoolController)
# joblib also knows a container's CPU quota, which can be far below the number of visible cores.
core.set_thread_count(min(core.thread_count(), joblib.cpu_count()))


def show_config() -> None:
    """Print the version, the SIMD target and the number of threads in use.

    The SIMD target is the instruction set that the core runs on. It is the best one that the
    processor has, unless the environment variable `KERNELCORE_TARGET` names another. The number of
    threads can be limited with `threadpoolctl.threadpool_limits`.
    """
    print(f"kernelcore {__version__}")
    print(f"SIMD target: {core.active_target()} (available: {', '.join(core.supported_targets())})")
    print(f"threads: {core.thread_count()}")
