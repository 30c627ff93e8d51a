"""Support vector classifiers."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kernelcore import _parameters as check
from kernelcore._labels import class_weights, encode_labels
from kernelcore._native import core
from kernelcore._samples import count_of
from kernelcore._targets import as_weights
from kernelcore._types import Array, Samples
from kernelcore.svm import _pairs
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._dual import Dual, Layout

# Each pair of classes is a problem, and each class a line of coefficients over all samples.
MOST_CLASSES = 2000
MOST_COEFFICIENTS = 10**9


class SVC(ClassifierMixin, BaseSVM):
    """C-support vector classification; one-versus-one for more than two classes.

    The parameters and attributes are those of scikit-learn's `SVC`; `kernel` may also be a kernel
    object. A fitted model also has `kkt_gap_`, `cache_info_` and `kernel_`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        C = check.real("C", self.C, above=0, at_most=math.inf)
        check.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check.flag("break_ties", self.break_ties)
        X = self._training_samples(X)
        classes, labels = encode_labels(y, count_of(X))
        weights = as_weights(sample_weight, count_of(X))
        kernel = self._make_kernel(X, weights)
        class_weight = class_weights(self.class_weight, classes, np.bincount(labels, weights))
        weights = weights * class_weight[labels]
        layout = _by_class(labels, weights, len(classes))

        room = C * weights[layout.samples]
        none = np.zeros(len(room))
        dual = Dual(
            _pairs.pair_parts(layout.starts),
            p=np.repeat([-1.0, 1.0], len(room)),
            low=np.concatenate([none, -room]),
            high=np.concatenate([room, none]),
            start=np.zeros((len(classes) - 1, len(room))),
        )
        solver = self._solver(kernel, X, layout)
        solution = solver.solve(dual, self.tol)

        self._keep_expansion(
            kernel, X, layout, solution.a, -solution.levels[:, 0], _sign(len(classes))
        )
        self.classes_, self.class_weight_ = classes, class_weight
        self.n_iter_ = solution.steps
        self._report(solver, solution)
        return self

    def decision_function(self, X: Samples) -> Array:
        """f(x) for two classes. For more, one value for each class ("ovr") or pair ("ovo")."""
        decisions = self._decisions(X)
        if len(self.classes_) == 2:
            return decisions[:, 0]
        if self.decision_function_shape == "ovr":
            return _pairs.one_versus_rest(decisions, len(self.classes_))
        return decisions

    def predict(self, X: Samples) -> Array:
        """The class with the most votes."""
        check_is_fitted(self, "kernel_")
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            winners = self.decision_function(X).argmax(axis=1)
        else:
            winners = self._votes(X)
        return self.classes_.take(winners)

    def _votes(self, X: Samples) -> Array:
        sign = _sign(len(self.classes_))
        if len(self.support_) == 0:
            return _pairs.one_versus_rest(sign * self._decisions(X), len(self.classes_)).argmax(1)
        operator = self._against(self._queries(X), self.support_vectors_, self.support_)
        return core.vote(operator, self._coefficients(sign), sign * self.intercept_)

    def _coefficients(self, sign: int = 1) -> core.Coefficients:
        starts = np.concatenate([[0], np.cumsum(self.n_support_)])
        pairs = _pairs.pair_of_line(len(self.classes_))
        return core.Coefficients(sign * self._lines(), starts, pairs, len(self.intercept_))

    def _weights_in_input_space(self) -> Array:
        return _pairs.by_pair(self._lines(), self.n_support_) @ self.support_vectors_


def _sign(classes: int) -> int:
    """With two classes, scikit-learn makes the second one positive; with more, a pair's first."""
    return -1 if classes == 2 else 1


def _by_class(labels: Array, weights: Array, classes: int) -> Layout:
    if classes > MOST_CLASSES or (classes - 1) * len(labels) > MOST_COEFFICIENTS:
        raise ValueError(
            f"y has {classes} classes among {len(labels)} samples. One-versus-one takes at most "
            f"{MOST_CLASSES} classes, and classes times samples at most {MOST_COEFFICIENTS:.0e}. "
            "If y is a quantity and not a class, use SVR."
        )
    used = np.flatnonzero(weights)
    codes = labels[used].astype(np.int16)  # which NumPy sorts by radix
    sizes = np.bincount(codes, minlength=classes)
    if (found := np.count_nonzero(sizes)) < 2:
        detail = "" if classes == 1 else " whose weight is not zero"
        raise ValueError(
            f"The number of classes has to be greater than one; got {found} class{detail}."
        )
    return Layout(used[np.argsort(codes, kind="stable")], np.concatenate([[0], np.cumsum(sizes)]))
