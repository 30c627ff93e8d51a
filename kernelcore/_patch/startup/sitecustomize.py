"""Patches scikit-learn in each interpreter that has this folder on PYTHONPATH: `kernelcore run`.

Nothing heavy is imported before the script starts, because it may set `OMP_NUM_THREADS` first. Any
Python that the script starts runs this file, even an old one without kernelcore.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def patch() -> None:
    if importlib.util.find_spec("kernelcore"):
        importlib.import_module("kernelcore").patch_sklearn()


class PatchAfterImport:
    """An entry of `sys.meta_path` that patches once scikit-learn has been imported.

    The patch imports both packages, so it waits for the outermost import from either to finish.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name.partition(".")[0] not in ("sklearn", "kernelcore"):
            return None
        for finder in list(sys.meta_path):
            if isinstance(finder, PatchAfterImport) or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec:
                spec.loader = spec.loader and PatchingLoader(spec)  # type: ignore[assignment]
                return spec
        return None


class PatchingLoader:
    """Stands in for the loader of a module until the module is executed."""

    def __init__(self, spec: Any) -> None:
        self._spec, self._loader = spec, spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        if HOOK not in sys.meta_path:
            self._loader.exec_module(module)
            return
        sys.meta_path.remove(HOOK)
        try:
            self._loader.exec_module(module)
        finally:
            sys.meta_path.insert(0, HOOK)
        if "sklearn" in sys.modules:
            sys.meta_path.remove(HOOK)
            patch()


def run_the_environments_own() -> None:
    """Run the `sitecustomize` module that this one hides, if there is one."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


HOOK: Any = PatchAfterImport()
if __name__ == "sitecustomize":
    if "sklearn" in sys.modules:
        patch()
    else:
        sys.meta_path.insert(0, HOOK)
    run_the_environments_own()
