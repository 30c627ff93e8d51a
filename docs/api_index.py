"""The first page of the API reference, made from what the package exports."""

from collections import defaultdict
from importlib import import_module

from sklearn.base import BaseEstimator

import kernelcore
from kernelcore.kernels import Kernel

INTRODUCTION = """\
API reference
=============

Each name leads to a page with the text that ``help()`` shows. ``save``, ``load`` and all estimators
but the layers can also be imported from ``kernelcore`` itself. Estimators have the methods of their
scikit-learn base classes too, such as ``get_params`` and ``score``.
"""
# The heading under which each public module lists what is neither an estimator nor a kernel.
HEADINGS = {
    "svm": "Other classes",
    "ridge": "Other classes",
    "decomposition": "Other classes",
    "cluster": "Other classes",
    "density": "Other classes",
    "neighbors": "Other classes",
    "gaussian_process": "Other classes",
    "logistic": "Other classes",
    "tabular": "Other classes",
    "layers": "Other classes",
    "kernels": "Other classes",
    "mercer": "Checking a kernel",
    "testing": "Checking a kernel",
    "explain": "Explanations",
    "stats": "Statistical tests",
    "bounds": "Bounds",
    "io": "Files and conversion",
    "plot": "Pictures",
    "exceptions": "Exceptions and warnings",
}


def heading_of(module: str, public: object) -> str:
    if isinstance(public, type) and issubclass(public, BaseEstimator):
        return "Estimators"
    if isinstance(public, type) and issubclass(public, Kernel):
        return "Kernels"
    return HEADINGS[module]


def api_index() -> str:
    """Return reStructuredText with one autosummary table under each heading."""
    tables: dict[str, list[str]] = defaultdict(list, Estimators=[], Kernels=[])
    for module in HEADINGS:
        imported = import_module(f"kernelcore.{module}")
        for name in sorted(imported.__all__):
            tables[heading_of(module, getattr(imported, name))].append(f"{module}.{name}")
    listed = {name.partition(".")[2] for name in tables["Estimators"]}
    tables["Estimators"] += [
        name
        for name in kernelcore.__all__
        if hasattr(getattr(kernelcore, name), "fit") and name not in listed
    ]
    tables["Smaller models"].append("compress")
    tables["Patching scikit-learn"] += ["patch_sklearn", "unpatch_sklearn"]
    tables["Configuration"] += ["config_context", "set_config", "get_config", "show_config"]

    lines = [INTRODUCTION, ".. currentmodule:: kernelcore", ""]
    for heading, names in tables.items():
        lines += [heading, "-" * len(heading), ""]
        lines += [".. autosummary::", "   :toctree:", "   :signatures: none", ""]
        lines += [f"   {name}" for name in names] + [""]
    return "\n".join(lines)
