"""The compiled core."""

import importlib.util
import os

import joblib

if importlib.util.find_spec("kernelcore._native._kernelcore") is None:
    raise ImportError(
        f"kernelcore was imported from its source folder ({os.path.dirname(__path__[0])}), which "
        "has no compiled core. Start Python in another folder to use the installed package, or "
        "install this checkout with `pip install -e .`."
    )

from kernelcore._native import _kernelcore as core

if _target := os.environ.get("KERNELCORE_TARGET"):
    core.select_target(_target)
# joblib also knows a container's CPU quota, which can be far below the number of visible cores.
core.set_thread_count(min(core.thread_count(), joblib.cpu_count()))

__all__ = ["core"]
