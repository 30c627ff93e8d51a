"""The search of `KernelRidgeCV`: which candidates it scores, and on which samples."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from kernelcore._search.lattice import Axis, Candidate, search_lattice, subset_sizes
from kernelcore._search.subsets import Splits, restricted
from kernelcore._validation.types import Array
from kernelcore.linalg import MAX_FOR_EIGENVECTORS, serial_blas
from kernelcore.ridge._cross_validation import MIN_ALPHA_TO_NOISE, CrossValidation

# The lattice has two alphas in each decade, from the simplest model to the most flexible.
_ALPHAS = [10.0 ** (power / 2) for power in range(12, -17, -1)]
# The search begins within this range. A smaller alpha must stand out from the rounding errors.
_USUAL_ALPHAS = [alpha for alpha in _ALPHAS if 1e-4 <= alpha <= 100]
# This many samples show how indefinite a kernel is. Alpha must exceed that by the second factor.
_N_TESTED, _SAFETY_FACTOR = 300, 2


def default_splits(n_samples: int) -> Splits:
    return list(KFold(5, shuffle=True, random_state=0).split(np.empty(n_samples)))


@dataclass
class Search:
    """Scores candidates, and lists those that it has scored on all samples.

    Attributes:
        validation_at: It returns the cross-validation for a gamma. None is the estimator's own.
        splits: The folds, or None for the leave-one-out error.
        scored: The gamma, the alpha and the error of each candidate.
    """

    validation_at: Callable[[Any], CrossValidation]
    weights: Array
    splits: Splits | None

    def __post_init__(self) -> None:
        self.scored: list[tuple[Any, float, float]] = []
        self._size = int(np.count_nonzero(self.weights))
        self._least_alpha = functools.cache(self._least_definite_alpha)
        self._subset = functools.cache(self._splits_of_subset)

    def run(self, alphas: Array | None, gammas: list[Any] | Axis) -> dict[str, Any] | None:
        """Search the lattice along what is not given as a list, and return the path if any."""
        if isinstance(gammas, Axis):
            return self._climb(alphas, gammas)
        if alphas is not None:
            for gamma in gammas:
                self._errors(self._size, gamma, alphas)
            return None
        paths = [self._climb(None, gamma) for gamma in gammas]
        joined = {key: np.concatenate([path[key] for path in paths]) for key in paths[0]}
        return joined | {"params": joined["params"].tolist()}

    def _climb(self, alphas: Array | None, gamma: Any) -> dict[str, Any]:
        axes = {"gamma": gamma} if isinstance(gamma, Axis) else {}
        fixed = {} if axes or gamma is None else {"gamma": gamma}
        sizes, first = subset_sizes(self._size), len(self.scored)
        if alphas is None:
            matrix = self.validation_at(gamma.coarse[0] if axes else gamma).system.matrix
            least = min(_USUAL_ALPHAS[-1], MIN_ALPHA_TO_NOISE * matrix.noise_floor)
            # One eigendecomposition serves all alphas, so subsets save nothing where it is cheap.
            if not axes and self.splits is None and matrix.has_cheap_eigenpairs:
                sizes = sizes[-1:]
            coarse = _USUAL_ALPHAS[2::4] if axes or len(sizes) > 1 else _USUAL_ALPHAS
            if self._least_alpha(gamma.coarse[-1] if axes else gamma) > coarse[0]:
                coarse = [*_ALPHAS[0:8:4], *coarse]
            axes = {"alpha": Axis([alpha for alpha in _ALPHAS if alpha >= least], coarse)} | axes

        def score(size: int, candidates: list[Candidate]) -> Array:
            rows = np.full(len(candidates), -np.inf, object)
            searched = [each.get("gamma") for each in candidates]
            for value in dict.fromkeys(searched):
                members = [i for i, each in enumerate(searched) if each == value]
                if alphas is None:
                    least = self._least_alpha(fixed.get("gamma", value))
                    if not (members := [i for i in members if candidates[i]["alpha"] >= least]):
                        continue
                own = [candidates[i]["alpha"] for i in members] if alphas is None else alphas
                errors = self._errors(size, fixed.get("gamma", value), np.array(own))
                # Beside given alphas, a gamma counts with the best of them.
                best = errors if alphas is None else errors[[errors.mean(axis=1).argmin()]]
                rows[members] = np.fromiter(-best, object)
            return np.stack(np.broadcast_arrays(*map(np.atleast_1d, rows)))

        path = search_lattice(axes, sizes, score)
        if alphas is None:
            order = slice(0 if "gamma" in axes else 1, 2)
            self.scored[first:] = sorted(self.scored[first:], key=lambda each: each[order])
        return path | {"params": [each | fixed for each in path["params"]]}

    def _least_definite_alpha(self, gamma: Any) -> float:
        """Estimate the least alpha that makes the system definite, if it is too large otherwise.

        A negative eigenvalue grows about in proportion to the number of samples.
        """
        if self._size <= MAX_FOR_EIGENVECTORS:
            return 0.0
        matrix = self.validation_at(gamma).system.matrix
        some = np.random.default_rng(0).choice(self._size, _N_TESTED, replace=False)
        with serial_blas():
            deficit = -np.linalg.eigvalsh(matrix.block(some, some))[0] * self._size / _N_TESTED
        is_rounding = deficit < MIN_ALPHA_TO_NOISE * matrix.noise_floor
        return 0.0 if is_rounding else min(_SAFETY_FACTOR * float(deficit), _ALPHAS[0])

    def _errors(self, size: int, gamma: Any, alphas: Array) -> Array:
        validation = self.validation_at(gamma)
        if size < self._size:
            return validation.fold_errors(alphas, self._subset(size))
        if self.splits is None:
            errors = validation.leave_one_out_errors(alphas)
        else:
            errors = validation.fold_errors(alphas, self.splits)
        self.scored += zip(itertools.repeat(gamma), alphas.tolist(), errors.mean(axis=1).tolist())
        return errors

    def _splits_of_subset(self, size: int) -> Splits:
        return restricted(self.splits or default_splits(len(self.weights)), size, self.weights)
