"""Explicit features whose dot products approximate a kernel."""

from typing import Any, Self

import numpy as np

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._ignored import OWN_THREADS
from kernelcore._learner import KernelLearner
from kernelcore._samples import are_single, count_of, in_precision, take
from kernelcore._transformer import FeatureTransformer
from kernelcore._types import Array, Samples
from kernelcore.ridge._landmarks import choose_landmarks, kernel_blocks


class Nystroem(FeatureTransformer, KernelLearner):
    """x -> k(x, components_) normalization_, where that is the inverse root of their Gram matrix.

    The parameters are those of scikit-learn's `Nystroem`; `kernel` may also be a kernel object.
    `landmarks="pivoted"` draws each landmark where the earlier ones leave the most unexplained,
    which suits uneven data. `n_jobs` is not used: the core has its own threads.
    """

    _names_take_kernel_params = True

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        landmarks: str = "uniform",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.landmarks = landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Choose the landmarks; y is not used."""
        check.verbosity(self.verbose)
        check.jobs(self.n_jobs)
        X = self._training_samples(X)
        landmarks = choose_landmarks(self, count_of(X), lambda positions: take(X, positions))
        self.components_, self.component_indices_ = landmarks.samples, landmarks.positions
        self.normalization_ = landmarks.whitener @ landmarks.vectors
        self._n_features_out = len(landmarks.positions)
        self.kernel_ = landmarks.kernel
        return self

    def _ignored_parameters(self) -> dict[str, str]:
        return super()._ignored_parameters() | {"n_jobs": OWN_THREADS}

    def transform(self, X: Samples) -> Array:
        """The features of each sample."""
        X = self._queries(X)
        landmarks = self._references(X, self.components_, self.component_indices_)
        shape, single = (count_of(X), len(self.component_indices_)), are_single(X)
        features = np.empty(shape, np.float32 if single else np.float64)
        with _progress.counting(self.verbose, self, len(features), "row") as report:
            for rows, block in kernel_blocks(self.kernel_, X, landmarks):
                features[rows] = in_precision(block @ self.normalization_, single=single)
                if report:
                    report(rows[-1] + 1, 0)
        return features
