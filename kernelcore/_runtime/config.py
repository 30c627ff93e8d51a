"""The core's SIMD target and thread count."""

from importlib.metadata import version

from kernelcore._native import core

__version__ = version("kernelcore")


def show_config() -> None:
    """Print the version, the SIMD target and the number of threads in use.

    The SIMD target is the instruction set that the core runs on. It is the best one that the
    processor has, unless the environment variable `KERNELCORE_TARGET` names another. The number of
    threads can be limited with `threadpoolctl.threadpool_limits`.
    """
    print(f"kernelcore {__version__}")
    print(f"SIMD target: {core.active_target()} (available: {', '.join(core.supported_targets())})")
    print(f"threads: {core.thread_count()}")
