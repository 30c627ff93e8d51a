"""Support vector regressors."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from kernelcore import _parameters as check
from kernelcore._samples import count_of
from kernelcore._targets import as_targets, as_weights
from kernelcore._types import Array, Samples
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._dual import WHOLE_SEGMENT, Dual, Layout


class SVR(RegressorMixin, BaseSVM):
    """Epsilon-support vector regression.

    The parameters and attributes are those of scikit-learn's `SVR`; `kernel` may also be a kernel
    object. A fitted model also has `kkt_gap_`, `cache_info_` and `kernel_`.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        C = check.real("C", self.C, above=0, at_most=math.inf)
        epsilon = check.real("epsilon", self.epsilon, at_least=0)
        X = self._training_samples(X)
        weights = as_weights(sample_weight, count_of(X))
        y = as_targets(y, count_of(X), numeric=True)
        kernel = self._make_kernel(X, weights)
        layout = Layout.of(np.flatnonzero(weights))
        room = C * weights[layout.samples]
        dual = Dual(
            WHOLE_SEGMENT, -y[layout.samples], -room, room, np.zeros((1, len(room))), epsilon
        )
        solver = self._solver(kernel, X, layout)
        solution = solver.solve(dual, self.tol)
        self._keep_expansion(kernel, X, layout, solution.a, -solution.levels[:, 0])
        self.n_iter_ = int(solution.steps[0])
        self._report(solver, solution)
        return self

    def predict(self, X: Samples) -> Array:
        return self._decisions(X)[:, 0]
