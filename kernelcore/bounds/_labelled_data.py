"""The labelled samples of `certified_fit`: their order, and the fits and tests on parts of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable

from kernelcore._runtime.progress import Report
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import as_collection, num_samples
from kernelcore._validation.tables import is_arrow
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._groups import as_groups, group_keywords
from kernelcore.bounds._losses import Loss


class LabelledData:
    """Fits an estimator to some of the samples, which keep the form in which they were given."""

    def __init__(
        self, estimator: Any, X: Samples, y: ArrayLike, groups: ArrayLike | None, *, numeric: bool
    ) -> None:
        self.size = num_samples(as_collection(X))
        self.y = as_targets(y, self.size, numeric=numeric, multi_output=True)
        if self.size < 2:
            raise ValueError("certified_fit needs at least 2 samples, to fit one and score one.")
        self.groups = None if groups is None else as_groups("groups", groups, self.size)
        # The independent draws are the groups, or else the samples. They are numbered from 0.
        names = np.arange(self.size) if self.groups is None else self.groups
        self.draws = np.unique(names, return_inverse=True)[1]
        self.n_draws = int(self.draws.max()) + 1
        if self.n_draws < 2:
            raise ValueError("certified_fit needs at least 2 groups, to fit one and score one.")
        self._estimator, self._X = estimator, indexable(X)[0]
        has_tags = hasattr(estimator, "__sklearn_tags__")
        self._is_pairwise = has_tags and get_tags(estimator).input_tags.pairwise
        if self._is_pairwise and np.shape(X) != (self.size, self.size):
            raise ValueError(f"A precomputed kernel needs a square X; got the shape {np.shape(X)}.")

    def split(
        self, plan: Callable[[int], list[int]], random: np.random.RandomState
    ) -> tuple[Array, Array | None, list[int]]:
        """Shuffle the draws, and leave out as many from the end as `plan` says for each model.

        The results are the order of the samples, the increasing ranks of the groups of those that
        are ever left out, and the number of samples that each model leaves out.
        """
        ranks = np.argsort(random.permutation(self.n_draws))[self.draws]
        order = np.argsort(ranks, kind="stable")
        counts = [int((ranks >= self.n_draws - count).sum()) for count in plan(self.n_draws)]
        return order, None if self.groups is None else ranks[order[-counts[0] :]], counts

    def as_queries(self, samples: Samples, training_rows: Array) -> Samples:
        if not self._is_pairwise:
            return samples
        if np.shape(samples)[1:] != (self.size,):
            raise ValueError(f"unlabelled must have a column for each of the {self.size} samples.")
        matrix = as_collection(np.asarray(samples) if hasattr(samples, "iloc") else samples)
        return matrix[:, training_rows]

    def samples(self, rows: Array, training_rows: Array) -> Samples:
        chosen = self._X.take(rows) if is_arrow(self._X) else _safe_indexing(self._X, rows)
        return self.as_queries(chosen, training_rows)

    def fit(self, rows: Array) -> Any:
        model, metadata = clone(self._estimator), {}
        if self.groups is not None:
            metadata = dict.fromkeys(group_keywords(model), self.groups[rows])
        model.fit(self.samples(rows, rows), self.y[rows], **metadata)
        return model


def fit_and_score(
    data: LabelledData, order: Array, counts: list[int], loss: Loss, report: Report | None
) -> tuple[Any, list[Array]]:
    """Return the last model, and the errors of each model on the samples that it left out."""
    errors: list[Array] = []
    failures = []
    for done, count in enumerate(counts, 1):
        training, left_out = order[:-count], order[-count:]
        model = None
        try:
            model = data.fit(training)
            predicted = model.predict(data.samples(left_out, training))
        except Exception as error:
            # Whether a fit fails depends only on its own samples, so the proof allows going on
            # without it. Whether a prediction fails depends on the samples that are scored.
            if model is None and isinstance(error, ValueError) and done < len(counts):
                failures.append(f"The fit on {len(training)} of the samples failed: {error}")
                continue
            error.add_note(
                f"certified_fit was trying a model on {len(training)} of the {data.size} samples, "
                "which may lack a rare class or category."
            )
            raise
        errors.append(loss.errors(predicted, data.y[left_out]))
        if report:
            report(done, math.nan)
    if failures:
        warn_at_caller(
            f"The bound holds, but is looser than it could be. {failures[-1]}", UserWarning
        )
    return model, errors
