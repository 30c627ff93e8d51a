"""Pattern search on a finite lattice of candidates, with growing subsets of the samples.

The smallest subset scores a coarse grid. From its best point, the search moves to the best
neighbour for as long as that is an improvement. Each larger subset goes on from where the last one
ended. A fit takes at least quadratic time, so all the subsets together cost about as much as one or
two candidates do on all samples. No step depends on a clock or on the number of threads.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelcore._validation.types import Array

Candidate = dict[str, Any]
# It takes a number of samples and some candidates. It returns a row for each candidate, of scores
# on separate held-out samples, such as the folds. A greater mean is better.
Scorer = Callable[[int, list[Candidate]], Array]
# A position on each axis.
_Point = tuple[int, ...]

# Each subset has this many times the samples of the one before, and the first has at least so many.
GROWTH, _MIN_SUBSET_SIZE = 4, 200
# A step must gain this many standard errors of the gain, and this many of the score itself. The
# second condition ends a climb whose gains are certain but too small to matter.
_MIN_GAIN_TO_ITS_ERROR, _MIN_GAIN_TO_SCORE_ERROR = 0.5, 0.1
# The first axis is the penalty, and a weaker one makes every fit slower. So a step up along it must
# gain more, or noise would lead the search up a flat valley to the slowest fits.
_MIN_COSTLY_GAIN = 0.4
# A subset has shown some structure if its best point beats the simplest by so many standard errors.
_MIN_EVIDENCE = 4
# The second subset scores this many of the best points of the coarse grid again.
_N_LEADERS = 3


@dataclass(frozen=True)
class Axis:
    """The `values` of one parameter, from the simplest model to the most flexible one.

    `coarse` holds those of them with which the search begins.
    """

    values: Sequence[float]
    coarse: Sequence[float]


def subset_sizes(n_samples: int) -> list[int]:
    """Return the sizes of the subsets in increasing order. The last is all samples."""
    sizes = [n_samples]
    while sizes[0] // GROWTH >= _MIN_SUBSET_SIZE:
        sizes.insert(0, sizes[0] // GROWTH)
    return sizes


def search_lattice(axes: Mapping[str, Axis], sizes: Sequence[int], score: Scorer) -> dict[str, Any]:
    """Search, and return the columns "n_samples", "params" and "score" of the candidates."""
    positions = ([axis.values.index(value) for value in axis.coarse] for axis in axes.values())
    coarse = list(itertools.product(*positions))
    stages = [_Stage(axes, size, score) for size in sizes]
    best = stages[0].climb(coarse)
    for before, stage in itertools.pairwise(stages):
        # Fine structure may be invisible in a small subset. The next one then starts afresh.
        if not before.shows_structure(best):
            best = stage.climb([*coarse, best])
        elif before is stages[0]:  # It is noisy, so its leaders get another chance.
            best = stage.climb([*sorted(coarse, key=before.mean)[-_N_LEADERS:], best])
        elif stage is stages[-1]:
            stage.confirm(best, before)
        else:
            best = stage.climb([best])
    visits = [(stage, point) for stage in stages for point in stage.scores]
    return {
        "n_samples": np.array([stage.size for stage, _ in visits]),
        "params": [stage.candidate(point) for stage, point in visits],
        "score": np.array([stage.scores[point].mean() for stage, point in visits]),
    }


class _Stage:
    """The search on one subset, which scores no point twice."""

    def __init__(self, axes: Mapping[str, Axis], size: int, score: Scorer) -> None:
        self.size, self._axes, self._score = size, axes, score
        self.scores: dict[_Point, Array] = {}

    def candidate(self, point: _Point) -> Candidate:
        pairs = zip(self._axes.items(), point, strict=True)
        return {name: axis.values[position] for (name, axis), position in pairs}

    def climb(self, starts: list[_Point], *, only_upward: bool = False) -> _Point:
        """Take steps from the best of `starts`, until no step improves the score."""
        steps = upward = list(np.eye(len(self._axes), dtype=int))
        if not only_upward:
            # Good candidates lie along a valley, in which one parameter makes up for another.
            sideways = [first - second for first, second in itertools.permutations(upward, 2)]
            steps = [*upward, *np.negative(upward), *sideways]
        point = starts[0] if len(starts) == 1 else self._best_of(starts)
        while True:
            self._best_of([point, *(rivals := [self._moved(point, step) for step in steps])])
            if not (winners := [rival for rival in rivals if self.beats(rival, point)]):
                return point
            point = self._best_of(winners)

    def confirm(self, point: _Point, before: "_Stage") -> None:
        """Score `point`, at which the subset `before` ended, and as few rivals as will do.

        More samples bear a more flexible model, so the rivals lie one step up. The scores of the
        subset give a slope and a curvature along each axis. The steepest axis is tried, and so is
        any that does not fall. If a rival gains more than the curvature, the maximum lies beyond.
        """
        rivals = []
        for step in np.eye(len(self._axes), dtype=int):
            line = self._moved(point, -step), point, self._moved(point, step)
            below, middle, above = map(before.mean, line)
            rivals.append((above - below, 2 * middle - above - below, line[2]))
        for rank, (slope, curvature, rival) in enumerate(sorted(rivals, reverse=True)):
            if (rank == 0 or slope >= 0) and self.beats(rival, point):
                if not self.mean(rival) - self.mean(point) <= curvature:
                    self.climb([rival], only_upward=True)
                return

    def _moved(self, point: _Point, step: Array) -> _Point:
        last = [len(axis.values) - 1 for axis in self._axes.values()]
        return tuple(np.clip(point + step, 0, last).tolist())

    def beats(self, point: _Point, other: _Point) -> bool:
        self._best_of([point, other])
        share = _MIN_COSTLY_GAIN if point[0] > other[0] else _MIN_GAIN_TO_SCORE_ERROR
        return _is_better(self.scores[point], self.scores[other], _MIN_GAIN_TO_ITS_ERROR, share)

    def shows_structure(self, point: _Point) -> bool:
        """Tell whether `point` clearly beats the simplest model, which is nearly a constant."""
        (simplest,) = self._score(self.size, [self.candidate((0,) * len(self._axes))])
        return _is_better(self.scores[point], simplest, _MIN_EVIDENCE, _MIN_GAIN_TO_SCORE_ERROR)

    def _best_of(self, points: Iterable[_Point]) -> _Point:
        """Return the point of the greatest score. Of equal ones, the simplest wins."""
        points = sorted(set(points))
        if new := [point for point in points if point not in self.scores]:
            rows = self._score(self.size, list(map(self.candidate, new)))
            self.scores.update(zip(new, rows, strict=True))
        return max(points, key=self.mean)

    def mean(self, point: _Point) -> float:
        return _mean(self.scores[point])


def _mean(scores: Array) -> float:
    return -math.inf if math.isnan(mean := float(scores.mean())) else mean


def _is_better(scores: Array, others: Array, standard_errors: float, share: float) -> bool:
    gain = _mean(scores) - _mean(others)
    if not math.isfinite(gain):
        return gain > 0
    return gain > max(
        standard_errors * _standard_error(scores - others),
        share * _standard_error(scores),
    )


def _standard_error(values: Array) -> float:
    spread = np.hypot.reduce(values - values.mean())
    return float(spread / math.sqrt(len(values) * max(len(values) - 1, 1)))
