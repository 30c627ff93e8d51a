"""Stands in for the modules that the pickles of formats 1 and 3 name, once they are gone."""

from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from kernelcore._persistence.names import saved_classes

# One of these that still exists must keep the names that those pickles take from it.
_PATHS = {
    "_validation": "tables",
    "bounds": "_certificate _certified_model _rademacher",
    "cluster": "_means _medoids",
    "gaussian_process": "_regressor",
    "kernels": "_algebra _bounded _dna _functions _graph _graph_input _hyperparameters _noise "
    "_series _string _tanimoto _translated _vector",
    "layers": "_autoencoder _rbm _stack",
    "ridge": "_exact _landmark_ridge _nystroem _search",
    "svm": "_classifier _one_class _regressor _search _solver",
}
RELEASED_PATHS = {f"kernelcore.{key}.{name}" for key in _PATHS for name in _PATHS[key].split()}


class ReleasedPaths:
    """The finder and loader that Python asks last, when it has found no such file."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in RELEASED_PATHS else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(saved_classes())
