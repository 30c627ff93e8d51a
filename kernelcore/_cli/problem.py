"""The training problem that a data file and the flags of `train` or `grid` define."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import PredefinedSplit

from kernelcore import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kernelcore._cli import samples
from kernelcore._cli.arguments import WEIGHT_FLAG, Arguments
from kernelcore._cli.files import progress_bar, read_data
from kernelcore._cli.folds import draw_folds
from kernelcore._cli.messages import warn
from kernelcore._validation.types import Array, Samples

# The values of -s and of -t.
_MACHINES = SVC, NuSVC, OneClassSVM, SVR, NuSVR
_KERNELS = "linear", "poly", "rbf", "sigmoid", "precomputed"
_PARAMETERS = {"-c": "C", "-n": "nu", "-p": "epsilon", "-d": "degree", "-g": "gamma", "-r": "coef0"}


class Problem:
    """An unfitted estimator and its data.

    Attributes:
        estimator: The SVM that the flags describe.
        X: The features, or the Gram matrix.
        y: The targets or, for a classifier, positions in `labels`. The estimator's sorted classes
            are then in LIBSVM's order, which decides the signs of decision values and tied votes.
        labels: A classifier's labels, and otherwise None.
        serials: The samples' serial numbers under a precomputed kernel, and otherwise None.
        has_probabilities: Whether the estimator is a classifier that fits probabilities.
        quiet: Whether to show no progress.
    """

    def __init__(self, arguments: Arguments) -> None:
        self.estimator = estimator = _make_estimator(arguments)
        self.is_regression, self.quiet = is_regressor(estimator), bool(arguments["-q"])
        self.has_probabilities = is_classifier(estimator) and bool(arguments["-b"])
        rows = read_data(arguments.files[0], quiet=self.quiet)
        self.labels, self.y, self.serials = None, rows.labels, None
        if is_classifier(estimator):
            self.labels, self.y = samples.encode_classes(rows)
            estimator.set_params(probability=self.has_probabilities, random_state=0)
            if arguments.uses(WEIGHT_FLAG):
                estimator.class_weight = _class_weights(arguments[WEIGHT_FLAG], self.labels)
        elif self.is_regression:
            rows.require(np.isfinite(self.y), "a target to train on must be finite")
        if estimator.kernel == "precomputed":
            self.serials = samples.serial_numbers(rows)
            self.X = samples.kernel_values(rows, self.serials.max()).take(self.serials - 1, axis=1)
        else:
            self.X = samples.feature_matrix(rows)
        if estimator.gamma == 0:
            estimator.gamma = 1 / max(rows.max_index, 1)

    def folds(self, n_folds: int) -> PredefinedSplit:
        groups = np.zeros(len(self.y), np.intp) if self.labels is None else self.y
        return draw_folds(groups, n_folds)

    def held_out_predictions(self, folds: PredefinedSplit, *, quiet: bool) -> Array:
        """Predict each fold with a model that is trained on the others."""
        predictions = np.empty(len(self.y))
        with progress_bar("Cross-validation", " samples", len(self.y), quiet=quiet) as bar:
            for train, test in folds.split():
                predictions[test] = self._predict(train, test)
                bar.update(len(test))
        return predictions

    def _predict(self, train: Array, test: Array) -> Array:
        if self.has_one_class(train):
            return np.full(len(test), self.y[train[0]])
        model = clone(self.estimator).fit(self._select(train, train), self.y[train])
        X = self._select(test, train)
        # With -b 1, LIBSVM predicts the likeliest class, even if the classes have weights.
        if self.has_probabilities:
            return model.classes_[model.predict_proba(X).argmax(axis=1)]
        return model.predict(X)

    def has_one_class(self, rows: Array) -> bool:
        return self.labels is not None and np.ptp(self.y[rows]) == 0

    def _select(self, rows: Array, training_rows: Array) -> Samples:
        return self.X[rows] if self.serials is None else self.X[np.ix_(rows, training_rows)]


def _make_estimator(arguments: Arguments) -> Any:
    for flag in (*_PARAMETERS, WEIGHT_FLAG):
        if arguments[flag] != arguments.options[flag].default and not arguments.uses(flag):
            warn_without_effect(flag, arguments)
    return _MACHINES[arguments["-s"]](
        kernel=_KERNELS[arguments["-t"]],
        tol=arguments["-e"],
        cache_size=arguments["-m"],
        shrinking=bool(arguments["-h"]),
        **{name: arguments[flag] for flag, name in _PARAMETERS.items() if arguments.uses(flag)},
    )


def warn_without_effect(flag: str, arguments: Arguments) -> None:
    """Warn of a flag that LIBSVM ignores silently, and that scripts may therefore pass."""
    if not arguments["-q"]:
        warn(f"{flag} has no effect with -s {arguments['-s']} -t {arguments['-t']}.")


def _class_weights(weights: dict[int, float], labels: Array) -> dict[int, float]:
    """Convert the weights of labels to the weights of their positions."""
    for label in sorted(weights.keys() - set(labels.tolist())):
        warn(f"-w{label} has no effect, since no sample has that label.")
    if len(labels) > 1 and sum(weights.get(label, 1) > 0 for label in labels.tolist()) < 2:
        raise ValueError(f"{WEIGHT_FLAG} must leave at least two classes with a weight above 0.")
    return {position: weights.get(label, 1.0) for position, label in enumerate(labels.tolist())}
