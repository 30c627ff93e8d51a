"""What is asked of every learner: honest warnings, unchanged inputs, and no effect of batching."""

import copy
import re
import warnings
from contextlib import contextmanager

import numpy as np
from differential.rounding import EPS, EPS32
from numpy.testing import assert_array_equal
from reference import dense

# A result that is less than this many times its rounding may be called unreliable.
FEW_DIGITS = 1e5
# An eigenvalue below this fraction of the greatest has fewer than four digits.
LOST_EIGENVALUE = 1e-12


def at_most(value, bound, what):
    value, bound = np.broadcast_arrays(value, bound)
    wrong = ~(value <= bound)
    if wrong.any():
        worst = np.argmax(value[wrong] - bound[wrong])
        raise AssertionError(
            f"{what}: {value[wrong][worst]:.6g} is above {bound[wrong][worst]:.6g} "
            f"({wrong.sum()} of {wrong.size})"
        )


def close(found, expected, tolerance, what):
    assert np.shape(found) == np.shape(expected), f"{what}: the shape is {np.shape(found)}"
    at_most(np.abs(found - expected), tolerance, f"the error of {what}")


class RightlyRefused(Exception):
    """Ends a case whose fit was refused for a reason that has been checked."""


class Diagnostics:
    """The warnings and the error of one fit. A check must account for each of them."""

    def __init__(self):
        self.messages, self.refused = [], False

    def take(self, pattern):
        """Whether there is such a message. The caller then has to justify it."""
        before = len(self.messages)
        self.messages = [text for text in self.messages if not re.search(pattern, text)]
        return len(self.messages) < before


@contextmanager
def fitting(problem, model, *arguments, **options):
    """Fits, and gives the diagnostics. One that the block does not take fails the case."""
    problem.fitted.append(model)
    inputs = [problem.training_input(), *arguments]
    if problem.sample_weight is not None:
        options["sample_weight"] = problem.sample_weight
    given = [*inputs, *options.values()]
    before, diagnostics = copy.deepcopy(given), Diagnostics()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit(*inputs, **options)
        except ValueError as error:
            diagnostics.messages.append(f"{type(error).__name__}: {error}")
            diagnostics.refused = True
    diagnostics.messages += [f"{each.category.__name__}: {each.message}" for each in caught]
    for now, earlier in zip(given, before, strict=True):
        assert_array_equal(dense(now), dense(earlier), "fit changed its input")
    if diagnostics.take("differences are lost to rounding"):
        assert diagnostics.refused, "lost digits are no more than a warning"
        check_that_digits_are_lost(problem.centred if ignores_translations(model) else problem)
    elif diagnostics.take("scales of the columns"):
        check_that_columns_are_lost(model, problem)
    if diagnostics.refused and not diagnostics.messages:
        raise RightlyRefused
    try:
        yield diagnostics
    finally:
        assert not (diagnostics.refused and diagnostics.messages), diagnostics.messages
    assert not diagnostics.messages, f"nothing justifies {diagnostics.messages}"


def ignores_translations(model):
    """Whether moving all samples alike in feature space leaves the model's answers the same."""
    return getattr(model, "fit_intercept", type(model).__name__ not in ("OneClassSVM", "Nystroem"))


def check_that_digits_are_lost(problem):
    """Most squared distances in feature space are within a few digits of the kernel's rounding."""
    assert problem.precomputed or np.ptp(problem.X, axis=0).any(), "equal rows lose no digits"
    K, errors = problem.gram.values, problem.gram.errors
    sizes = K.diagonal()[:, None] + K.diagonal()
    precision = EPS32 if problem.precomputed and problem.dtype == "float32" else EPS
    lost = np.abs(sizes - 2 * K) <= FEW_DIGITS * precision * np.abs(sizes) + 4 * errors
    assert lost.mean() > 0.5, f"only {lost.mean():.0%} of the distances are lost to rounding"


def check_that_columns_are_lost(model, problem):
    """The Gram matrix resolves fewer directions than were asked for and than the columns have."""
    is_pca = type(model).__name__ == "KernelPCA"
    assert not (is_pca and problem.linear), "linear components can be found from the samples"
    K = (problem.centred if ignores_translations(model) else problem).gram.values
    if is_pca:
        K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    spectrum = np.linalg.eigvalsh(K)
    resolved = np.count_nonzero(spectrum > LOST_EIGENVALUE * spectrum[-1])
    varying = problem.X[:, np.ptp(problem.X, axis=0) > 0]
    rank = np.linalg.matrix_rank((varying - varying[0]) / np.ptp(varying, axis=0))
    wanted = min(model.n_components or rank, rank)
    assert resolved < wanted, f"the Gram matrix resolves {resolved} directions of {wanted}"


def predictions(problem, method, tolerance=0.0):
    """The method's result for all queries, which must be the same in smaller batches."""
    queries = problem.query_input()
    whole = method(queries)
    assert_array_equal(dense(queries), dense(problem.query_input()), "the queries were changed")
    count = len(problem.queries)
    edges = sorted({0, 1, min(8, count), count // 2, count})
    batches = map(slice, edges, edges[1:])
    parts = np.concatenate([method(problem.query_input(rows)) for rows in batches])
    close(parts, whole, tolerance, f"{method.__name__} in batches")
    return whole


def check_expansion(values, model, problem, coef):
    """f(x) is the kernel expansion, around the origin of the fit and around the user's."""
    for each, intercepts, what in [
        (problem.as_fitted(model), model._expansion().intercepts, "f(x)"),
        (problem, model.intercept_, "f(x) from kernel_ and intercept_"),
    ]:
        sums, errors = each.query_gram.times(coef)
        close(values, sums + intercepts, errors + EPS * np.abs(sums + intercepts), what)


@contextmanager
def quietly():
    """For scikit-learn's fits, whose warnings are not under test."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
