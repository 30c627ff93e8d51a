"""The base class of SVC and NuSVC: class labels, one-versus-one voting and probabilities."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.distributed import on_workers
from kernelcore._base.estimator import on_snapshot
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._validation import parameters as check
from kernelcore._validation.labels import class_weights, encode_labels
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.svm import _pairs, _platt
from kernelcore.svm._base import BaseSVM, TrainingData, is_trained
from kernelcore.svm._dual import Dual, Layout
from kernelcore.svm._pairwise_expansion import PairwiseExpansion
from kernelcore.svm._solver import Solution, Solver

# A fit solves one problem for each pair of classes, and has (n_classes - 1) * n_samples variables.
MAX_CLASSES = 1000
MAX_COEFFICIENTS = 10**9


def _check_probability_enabled(model: Any) -> bool:
    if not model._wants_probabilities():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def n_pairs(model: Any) -> int:
    return math.comb(np.size(model.classes_), 2)


def _has_reordered_classes(model: Any) -> bool:
    """Return whether a LIBSVM file listed its classes out of sorted order.

    Reading such a file permutes the support vectors, which shows in `support_`.
    """
    # With a precomputed kernel there are no vectors, and support_ holds the file's serial numbers.
    if is_trained(model) or np.shape(vars(model).get("support_vectors_", ())) == (0, 0):
        return False
    return bool((np.diff(vars(model).get("support_", [])) < 0).any())


class BaseSVC(ClassifierMixin, BaseSVM):
    """Base class of the one-versus-one classifiers.

    The solver takes the first class of each pair as positive, as LIBSVM does. With only two
    classes, the public attributes and `decision_function` take the second as positive, as
    scikit-learn does. `_libsvm_sign` converts between the two conventions.
    """

    class_weight: Any
    probability: bool | str
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    # The classes in the order in which they win ties, if a LIBSVM file gave one.
    _tie_order: Array | None = None
    _predicts_from = (*BaseSVM._predicts_from, "_tie_order")
    _declared_fields = fields.declare(
        classes_=fields.array(
            "classes", should_be=("one or more", lambda _, classes: len(classes))
        ),
        class_weight_=fields.array("classes"),
        dual_coef_=fields.numbers(lambda model: np.size(model.classes_) - 1, "n"),
        intercept_=fields.numbers(n_pairs),
        probA_=fields.numbers(lambda model: n_pairs(model) * bool(np.size(model.probA_))),
        probB_=fields.numbers(lambda model: len(model.probA_)),
        _tie_order=fields.indices(
            "classes",
            below="classes",
            required=_has_reordered_classes,
            may_be_none=True,
            should_be=("an order of the classes", lambda _, order: len(set(order)) == len(order)),
        ),
    )

    @on_workers
    def decision_function(self, X: Samples) -> Array:
        """Compute the decision values of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,), (n_queries, n_classes) or (n_queries, n_pairs)
            With two classes, `f(x)`, which is positive for `classes_[1]`. With more classes and
            `decision_function_shape="ovr"`, each class's votes plus a term between -1/3 and 1/3
            that grows with its decision values. With "ovo", each pair's `f(x)`, which is positive
            for the pair's first class.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        expansion, X = self._expansion_for(X)
        if len(self.classes_) == 1:
            raise ValueError("A model of one class has no decision function. Use predict.")
        if len(self.classes_) == 2:
            return expansion(X)[:, 0]
        is_by_class = self.decision_function_shape == "ovr"
        return expansion.one_versus_rest(X) if is_by_class else expansion(X)

    @on_workers
    def predict(self, X: Samples) -> Array:
        """Predict the class of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            The class with the most votes. With `probability=True` and no class weights, it is the
            likeliest class.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self._predicts_by_probability():
            return self.classes_.take(self.predict_proba(X).argmax(axis=1))
        expansion, X = self._expansion_for(X)
        return self.classes_.take(expansion.vote(X, break_ties=self.break_ties))

    @available_if(_check_probability_enabled)
    @on_snapshot
    @on_workers
    def predict_proba(self, X: Samples) -> Array:
        """Estimate the probability of each class for each sample.

        This method exists only with `probability=True`. Each pair's sigmoid turns its decision
        value into a probability, and these are coupled by Wu, Lin and Weng's second method.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The probabilities, in the order of `classes_`. Each row sums to 1.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        expansion, X = self._expansion_for(X)
        if len(self.classes_) == 1:
            return np.ones((num_samples(X), 1))
        if len(self.probA_) == 0:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return expansion.probabilities(X, self.probA_, self.probB_)

    @available_if(_check_probability_enabled)
    def predict_log_proba(self, X: Samples) -> Array:
        """Estimate the logarithm of each class's probability for each sample.

        This method exists only with `probability=True`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The natural logarithm of `predict_proba`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return np.log(self.predict_proba(X))

    def _wants_probabilities(self) -> bool:
        """Interpret `probability`. scikit-learn's default, "deprecated", means False."""
        return bool(self.probability) and self.probability != "deprecated"

    def _predicts_by_probability(self) -> bool:
        """Tell whether `predict` takes the likeliest class, which would undo any class weights."""
        if not (self._wants_probabilities() and len(self.probA_)):
            return False
        # "balanced" gives equal weights to equal classes, and counts as set even then.
        return not (getattr(self, "_balanced", False) or np.any(self.class_weight_ != 1))

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = super()._ignored_parameters()
        if self._wants_probabilities() and self.class_weight is None:
            reasons["break_ties"] = "with probability=True: predict gives the likeliest class"
        return reasons

    def _libsvm_sign(self) -> int:
        """Return the factor from LIBSVM's signs to those of `dual_coef_` and `intercept_`."""
        return -1 if len(self.classes_) == 2 else 1

    def _training_data(self, X: Samples, y: Any, sample_weight: ArrayLike | None) -> TrainingData:
        check.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check.flag("break_ties", self.break_ties)
        if not (isinstance(self.probability, str) and self.probability == "deprecated"):
            check.flag("probability", self.probability)
        check.seed(self.random_state)
        classes, labels = encode_labels(y, num_samples(X))
        if len(classes) > MAX_CLASSES or (len(classes) - 1) * len(labels) > MAX_COEFFICIENTS:
            raise ValueError(
                f"y has {len(classes)} classes among {len(labels)} samples. One-versus-one takes "
                f"at most {MAX_CLASSES} classes, and classes times samples at most "
                f"{MAX_COEFFICIENTS:.0e}. If y is a quantity and not a class, use SVR."
            )
        return TrainingData(X, labels, as_weights(sample_weight, len(labels)), classes)

    def _class_weights(self, data: TrainingData) -> Array:
        return class_weights(self.class_weight, data.classes, np.bincount(data.y, data.weights))

    def _layout(self, data: TrainingData) -> Layout:
        """Sort the samples whose weight is not zero into one segment for each class."""
        class_factors = self._class_weights(data)
        used = np.flatnonzero(data.weights * class_factors[data.y])
        codes = data.y[used].astype(np.int16)  # NumPy sorts 16-bit integers by radix sort.
        sizes = np.bincount(codes, minlength=len(class_factors))
        if (n_present := np.count_nonzero(sizes)) < 2:
            detail = "" if len(class_factors) == 1 else " whose weight is not zero"
            raise ValueError(
                f"The number of classes has to be greater than one; got {n_present} class{detail}."
            )
        return Layout(
            used[np.argsort(codes, kind="stable")], np.concatenate([[0], np.cumsum(sizes)])
        )

    def _dual_problem(self, data: TrainingData, layout: Layout, held_out: Any = None) -> Dual:
        """State one problem for each pair of classes, with the linear term -sum(alpha).

        A signed variable lies in [0, C w_i] if its sample is in the pair's first class, and in
        [-C w_i, 0] if it is in the second. Here w_i is the sample's weight times its class's.
        One of Platt's folds is the full problem with zero weights for the variables `held_out`.
        """
        needs_sums = held_out
        if held_out is not None:
            data = dataclasses.replace(data, weights=data.weights.copy())
            data.weights[layout.samples[held_out]] = 0
        elif self._wants_probabilities():
            needs_sums = _platt.needs_training_values(layout)
        weights = data.weights * self._class_weights(data)[data.y]
        upper_bounds = self._upper_bounds(weights[layout.samples])
        zeros = np.zeros(len(upper_bounds))
        return Dual(
            _pairs.pair_parts(layout.starts),
            p=np.repeat([-1.0, 1.0], len(upper_bounds)),
            lower=np.concatenate([zeros, -upper_bounds]),
            upper=np.concatenate([upper_bounds, zeros]),
            needs_sums=None if needs_sums is None else np.tile(needs_sums, 2),
            is_reported=held_out is None,
        )

    def _take_from_solution(self, data: TrainingData, solver: Solver, solution: Solution) -> None:
        self.__dict__.pop("_tie_order", None)
        self.classes_, self.class_weight_ = data.classes, self._class_weights(data)
        self.probA_ = self.probB_ = np.empty(0)
        if self._wants_probabilities():
            self.probA_, self.probB_ = self._calibrate(data, solver, solution)

    def _calibrate(
        self, data: TrainingData, solver: Solver, solution: Solution
    ) -> tuple[Array, Array]:
        """Fit Platt's sigmoids by cross-validation, and return `probA_` and `probB_`.

        The folds use the same solver and cache, and start from the full solution.
        """
        layout = solver.layout
        folds = _platt.assign_folds(layout, check_random_state(self.random_state))
        duals = [self._dual_problem(data, layout, folds == k) for k in range(_platt.N_FOLDS)]
        n_fits = len(duals) * len(solution.gaps)
        with progress.progress_bar(self.verbose, "Probabilities", n_fits, "fit") as report:
            solutions = self._solve(solver, duals, [solution.a.copy() for _ in duals], report)
            if report:
                report(n_fits, 0)
        unconverged = [each for each in solutions if (each.gaps > each.tols).any()]
        # If the full problem has not converged either, its own warning is enough.
        if unconverged and (solution.gaps <= solution.tols).all():
            self._warn_unconverged(unconverged[0], "Solver, in a fold for the probabilities,")

        def decision_values(each: Solution) -> Array:
            # K a is linear in a, so it takes the same scaling: NuSVC divides both by the margin.
            with_sums = dataclasses.replace(each, a=each.kernel_sums)
            sums, intercepts = self._model_coefficients(layout, with_sums)
            return _pairs.by_coefficient(intercepts, layout.sizes) + sums

        values = decision_values(solution)
        held_out = values.copy()
        for fold, each in enumerate(solutions):
            np.copyto(held_out, decision_values(each), where=folds == fold)
        # The sigmoids are fitted without class weights, which move the decision boundary but do
        # not change how common the classes are.
        return _platt.calibrate(layout, held_out, values, data.weights[layout.samples])

    def _set_support(self, support: Array, expansion: Any) -> None:
        if self._libsvm_sign() < 0:
            negated = {"coefficients": -expansion.coefficients, "intercepts": -expansion.intercepts}
            expansion = dataclasses.replace(expansion, sign=-1, **negated)
        super()._set_support(support, expansion)

    def _read_terms(self, kernel: Kernel, samples: Samples, intercepts: Array) -> PairwiseExpansion:
        terms, sign = (kernel, samples, self._dense_dual_coef(), intercepts), self._libsvm_sign()
        return PairwiseExpansion(
            *terms, sizes=self.n_support_, sign=sign, tie_order=self._tie_order
        )

    def _previous_solution(self) -> Array:
        return self._libsvm_sign() * self._dense_dual_coef()
