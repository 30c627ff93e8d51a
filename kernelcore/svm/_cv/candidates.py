"""The candidates of a search, which are a grid or a lattice, and the table of their results."""

import functools
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import ParameterGrid

from kernelcore._base.kernel_factory import reads_gamma
from kernelcore._runtime.progress import counting_bar
from kernelcore._search.gammas import as_candidate_list, central_gamma, gamma_axis
from kernelcore._search.lattice import Axis, Candidate, search_lattice, subset_sizes
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array
from kernelcore.svm._base import BaseSVM, TrainingData
from kernelcore.svm._cv.folds import FoldResults, Folds, estimator_at
from kernelcore.svm._cv.scoring import refit_metric

# The lattice holds these powers of four as values of C.
_POWERS, _COARSE_POWERS = range(-8, 9), (0, 2)
# Without gamma, C alone must make up for the scale of the kernel's values.
_COARSE_POWERS_WITHOUT_GAMMA = (-4, -2, 0, 2)


@dataclass(frozen=True)
class Outcome:
    """`cv_results_`, `search_path_`, and the number of candidates that could have been chosen."""

    results: dict[str, Any]
    path: dict[str, Any] | None
    n_candidates: int


def has_default_gammas(estimator: BaseSVM) -> bool:
    """Tell whether gamma is searched without being asked for. A kernel object keeps its own."""
    return isinstance(estimator.kernel, str) and reads_gamma(estimator.kernel)


def search_grid(folds: Folds, Cs: Any, gammas: Any) -> Outcome:
    """Score every combination of `Cs` and `gammas` on all samples."""
    estimator, data = folds.estimator, folds.data
    axes = {"C": as_candidate_list("Cs", Cs)}
    for C in axes["C"]:
        check.real("Each of Cs", C, above=0)
    if isinstance(gammas, str):
        raise ValueError(f"gammas must be a list; got {gammas!r}. To search adaptively, omit it.")
    if gammas is not None:
        axes["gamma"] = as_candidate_list("gammas", gammas)
    elif has_default_gammas(estimator):
        centre = central_gamma(estimator, data.X, data.weights)
        axes["gamma"] = [centre * 4.0**power for power in range(-3, 2)]
    candidates = list(ParameterGrid(axes))
    _require_significant_digits(estimator, data, candidates[: len(candidates) // len(axes["C"])])
    n_fits = len(candidates) * len(folds.splits)
    with counting_bar(estimator.verbose, "Search", n_fits, "fit") as on_fit:
        results = _cv_results(candidates, folds.score(candidates, on_fit))
    return Outcome(results, None, len(candidates))


def search_adaptively(folds: Folds, unit: float, refit: Any) -> Outcome:
    """Search the lattice, whose values of C are multiples of `unit`."""
    estimator, data, axes = folds.estimator, folds.data, {}
    coarse = _COARSE_POWERS if has_default_gammas(estimator) else _COARSE_POWERS_WITHOUT_GAMMA
    axes["C"] = Axis(*([unit * 4.0**power for power in powers] for powers in (_POWERS, coarse)))
    kernels: list[Candidate] = [{}]
    if has_default_gammas(estimator):
        axes["gamma"] = gamma_axis(estimator, data.X, data.weights)
        kernels = [{"gamma": gamma} for gamma in axes["gamma"].coarse]
    _require_significant_digits(estimator, data, kernels)
    sizes, on_subset = (
        subset_sizes(int(np.count_nonzero(data.weights))),
        functools.cache(folds.on_subset),
    )
    scored: list[tuple[Candidate, FoldResults]] = []

    def score(size: int, candidates: list[Candidate]) -> Array:
        found = (folds if size == sizes[-1] else on_subset(size)).score(candidates, on_fit)
        scored.extend(zip(candidates, found, strict=True) if size == sizes[-1] else ())
        names = [key.removeprefix("test_") for key in found[0] if key.startswith("test_")]
        return np.array([each[f"test_{refit_metric(names, refit) or names[0]}"] for each in found])

    with counting_bar(estimator.verbose, "Search", None, "fit") as on_fit:
        path = search_lattice(axes, sizes, score)
    scored.sort(key=lambda each: tuple(each[0].values()))
    results = _cv_results([each for each, _ in scored], [each for _, each in scored])
    return Outcome(results, path, math.prod(len(axis.values) for axis in axes.values()))


def _require_significant_digits(
    estimator: BaseSVM, data: TrainingData, candidates: list[Candidate]
) -> None:
    """Refuse if the digits of every candidate's kernel are lost. One tiny gamma may stay."""
    for candidate in candidates:
        try:
            estimator_at(estimator, **candidate)._make_kernel(data.X, data.weights)
            return
        except ValueError:
            if candidate is candidates[-1]:
                raise


def _cv_results(candidates: list[Candidate], found: list[FoldResults]) -> dict[str, Any]:
    """Summarise the folds' results under the keys of `GridSearchCV`."""
    table = {name: np.array([each[name] for each in found]) for name in found[0]}
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        values = table.pop(name)
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)
    for name in candidates[0]:
        column = np.fromiter((each[name] for each in candidates), object)
        if all(isinstance(value, Real) for value in column):
            column = np.array(column.tolist())
        results[f"param_{name}"] = np.ma.masked_array(column, mask=False)
    results["params"] = candidates
    for name, values in table.items():
        results |= {f"split{f}_{name}": scores.copy() for f, scores in enumerate(values.T)}
        means = results[f"mean_{name}"] = values.mean(axis=1)
        results[f"std_{name}"] = values.std(axis=1)
        if name.startswith("test_") and (count := np.isnan(means).sum()):
            message = (
                f"The scorer gave NaN for {count} of {len(means)} candidates, which rank last."
            )
            warn_at_caller(message, UserWarning)
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
        results[f"rank_{name}"] = ranks.astype(np.int32)
    return results
