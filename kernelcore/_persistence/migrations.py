"""The format version, and the steps that bring the state of an older model up to it.

A step reads and writes keys, and calls no method of a model. Models within the state are already up
to date. A step must not fail where a key is missing: loading reports that afterwards, and a user's
subclass need not have every key.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcore._persistence.names import saved_name

State = dict[str, Any]
VERSION = 5


def require_readable(version: int, source: object) -> None:
    if version > VERSION:
        raise ValueError(
            f"{source} is from a newer kernelcore: it has format version {version}, and this "
            f"one reads up to {VERSION}. Upgrade kernelcore."
        )
    if version not in (*MIGRATIONS, VERSION):
        raise ValueError(f"{source} is damaged: there is no format version {version}.")


def migrate(cls: Any, state: State, version: int) -> None:
    """Update the state in place, with the steps of the first saved class among the bases."""
    name = next(filter(None, map(saved_name, cls.__mro__)), "")
    for since, steps in MIGRATIONS.items():
        if since >= version and name in steps:
            steps[name](state)
    # Until version 4, dates and durations were ticks of a unit that no model recorded. A fit clones
    # its kernel and forgets this key, and so reads seconds.
    is_unfitted = cls._saved_fields and next(iter(cls._saved_fields)) not in state
    if version < 4 and hasattr(cls, "_reads_ticks") and not is_unfitted:
        state["_reads_ticks"] = True
    for value in state.values() if version == 1 else ():
        if type(value).__name__ in ("Linear", "AdditiveChi2"):  # Their pickles had no state.
            value._reads_ticks = True


def was_trained(state: State) -> bool:
    """Return whether an SVM was fitted by this library, and not read from a LIBSVM file."""
    return any(key in state for key in ("n_iter_", "kkt_gap_", "_fingerprint"))


def _equals_string(value: Any, expected: str) -> bool:
    return isinstance(value, str) and value == expected


def _svm_from_1(state: State) -> None:
    """Version 1 did not record the parameters of the fit, so assume the saved ones."""
    if not was_trained(state):
        return
    tol, gap = state.get("tol"), state.get("kkt_gap_")
    # A converged fit whose gap exceeds tol had its tol lowered afterwards.
    tol_was_lowered = isinstance(tol, float) and isinstance(gap, float) and gap > tol
    state.setdefault("_last_tol", gap if tol_was_lowered and not state.get("fit_status_") else tol)
    state.setdefault("_row_signatures", None)
    state.setdefault("_n_candidates", 1)
    state.setdefault("_balanced", _equals_string(state.get("class_weight"), "balanced"))
    has_gamma = isinstance(state.get("kernel"), str) and hasattr(state.get("kernel_"), "gamma")
    state.setdefault("_gamma_from_data", has_gamma and _equals_string(state.get("gamma"), "scale"))


def _svr_from_1(state: State) -> None:
    _svm_from_1(state)
    if was_trained(state):
        state.setdefault("_half_width", state.get("epsilon"))


def _search_from_1(state: State) -> None:
    """Record the scoring of the fit, and tell the best estimator about the search.

    Version 1 read the scoring from the parameters, and its best estimator did not record that a
    search had chosen it.
    """
    if "cv_results_" not in state or "_scoring" in state:
        return
    results, refit = state["cv_results_"], state.get("refit")
    state["_scoring"] = state.get("scoring")
    state["_metric"] = refit if isinstance(refit, str) and f"rank_test_{refit}" in results else None
    state["_refitted"] = "best_estimator_" in state
    if "_gamma_from_data" in (best := getattr(state.get("best_estimator_"), "__dict__", {})):
        default_gammas = state.get("gammas") is None and "param_gamma" in results
        best["_n_candidates"] = len(results["params"])
        best["_gamma_from_data"] |= default_gammas


def _unrecorded(*keys: str) -> Callable[[State], None]:
    """Return the step that gives a fitted expansion None for keys that it did not yet record."""
    return lambda state: state.update(dict.fromkeys(keys if "dual_coef_" in state else ()) | state)


def _k_means_from_1(state: State) -> None:
    """In version 1, each centre was the mean of the samples with its label."""
    if "labels_" in state:
        state.setdefault("_members", state["labels_"])


def _length_scale_from_3(state: State) -> None:
    """In version 3, a sequence of one length scale served all features."""
    scale: Any = state.get("length_scale")
    if np.ndim(scale) and np.size(scale) == 1:
        state["length_scale"] = np.asarray(scale).item()


def _process_from_3(state: State) -> None:
    """Version 3 factorised whatever `kernel_` had become."""
    if "kernel_" in state:
        state.setdefault("_kernel_of_fit", copy.deepcopy(state["kernel_"]))


def _process_from_4(state: State) -> None:
    """Version 4 had no prior of the hyperparameters, and no noise besides alpha."""
    state.setdefault("prior", None)
    if "kernel_" in state:
        state.setdefault("_sample_noise", None)


def _search_from_3(state: State) -> None:
    """Version 3 always searched a whole grid."""
    if "cv_results_" in state:
        state.setdefault("search_path_", None)
        state.setdefault("_n_candidates", len(state["cv_results_"]["params"]))


def _ridge_search_from_3(state: State) -> None:
    """Version 3 searched a whole list of alphas, and did not record it."""
    state.setdefault("gammas", None)
    _unrecorded("_primal_weights", "gamma_", "gammas_", "search_path_")(state)
    if "cv_errors_" in state:
        alphas = np.logspace(-4, 2, 13) if state.get("alphas") is None else state["alphas"]
        state.setdefault("alphas_", np.array(alphas, float).ravel())


def _adding(**parameters: Any) -> Callable[[State], None]:
    """Return the step that gives new parameters the values that keep the old behaviour."""
    return lambda state: state.update(parameters | state)


# MIGRATIONS[v][name] takes the state of a class from the released version v to the next one.
MIGRATIONS: dict[int, dict[str, Callable[[State], None]]] = {
    1: {
        **dict.fromkeys(("SVC", "NuSVC", "NuSVR", "OneClassSVM"), _svm_from_1),
        "SVR": _svr_from_1,
        "SVCCV": _search_from_1,
        "SVRCV": _search_from_1,
        **dict.fromkeys(("KernelRidge", "KernelRidgeCV"), _unrecorded("_recentred", "_fit_record")),
        "KernelKMeans": _k_means_from_1,
        "Spectrum": _adding(reverse_complement=False, ignore_case=False),
        "Mismatch": _adding(reverse_complement=False, ignore_case=False),
        "WeisfeilerLehman": _adding(node_label="label", edge_label=None, optimal_assignment=False),
        "ShortestPath": _adding(node_label="label"),
    },
    3: {
        "GaussianProcessRegressor": _process_from_3,
        **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"), _unrecorded("_recentred")),
        **dict.fromkeys(("SVCCV", "SVRCV"), _search_from_3),
        "KernelRidge": _unrecorded("_primal_weights"),
        "KernelRidgeCV": _ridge_search_from_3,
        "NystroemRidge": _unrecorded("_recentred", "_primal_weights"),
        "Matern": _length_scale_from_3,
        "RationalQuadratic": _length_scale_from_3,
        "Subsequence": _adding(ignore_case=False),
        "WeightedDegree": _adding(ignore_case=False),
        "WeisfeilerLehman": _adding(strict=False),
        "ShortestPath": _adding(strict=False),
        "RandomWalk": _adding(strict=False),
    },
    4: {"GaussianProcessRegressor": _process_from_4},
}
