"""Builds the compressed copy of an SVM, a ridge model or a logistic one."""

import copy
import itertools
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.expansion_learner import ExpansionLearner
from kernelcore._compression.reduced_set import choose_subset, refit
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._functions import Precomputed
from kernelcore.svm._pairwise_expansion import PairwiseExpansion

_Model = TypeVar("_Model")

# At this limit, the triangle of the least-squares problem takes 800 MB.
MAX_VECTORS = 10_000


def compress(
    model: _Model, n_vectors: int, *, random_state: Any = None, X: Samples | None = None
) -> _Model:
    """Approximate a fitted model by one with fewer vectors, which predicts faster.

    The vectors are chosen among the model's own by randomly pivoted Cholesky factorisation. Their
    coefficients are then fitted by least squares to the model's decision values at all of its
    vectors. The intercepts and the probability calibration stay.

    Nothing bounds the difference between the two models, so check `agreement_`. The result is no
    longer the optimum of a fit. `bounds.certify` therefore needs held-out data for it, and
    `bounds.prediction_interval` refuses it.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `KernelRidge`, `KernelRidgeCV`,
        `NystroemRidge` or `KernelLogisticRegression`, whose kernel is not precomputed. It is not
        changed.
    n_vectors : int
        The most vectors that the result may have, from 1 to 10,000. Among more than two classes
        of an SVM they are shared in proportion to the support vectors, and each needs at least one.
    random_state : int, RandomState instance or None, default=None
        The seed for the choice of the vectors.
    X : array-like, sparse matrix, sequence of samples or None, default=None
        Samples, such as a test set, on which to measure the agreement. They have no effect on the
        result's coefficients. None measures it on the full model's vectors. Those of a classifier
        lie near its boundary, so new samples usually agree more often.

    Returns
    -------
    estimator
        A new model of the same class, with the further attribute `agreement_`. That is the share of
        equal predictions or, for a regressor, the R^2 of its predictions against the full model's.
        Attributes that describe the solver's work, such as `n_iter_`, are those of the full model.
        With two classes, `n_support_` counts each vector in the class that its coefficient favours.

    Raises
    ------
    ValueError
        If the model is of another kind, or a parameter is invalid.
    NotFittedError
        If the model is not fitted.

    See Also
    --------
    NystroemRidge : Fits a small model in the first place.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import kernelcore as kc
    >>> X, y = make_moons(3000, noise=0.3, random_state=0)
    >>> full = kc.SVC().fit(X[:2000], y[:2000])
    >>> small = kc.compress(full, 30, random_state=0, X=X[2000:])
    >>> len(full.support_) > 400, len(small.support_), small.agreement_ > 0.99
    (True, 30, True)
    """
    if not isinstance(model, ExpansionLearner):
        library = type(model).__module__.partition(".")[0]
        raise ValueError(
            f"compress takes one of kernelcore's SVMs or ridge models; got {type(model).__name__} "
            f"from {library}. Of a search, pass best_estimator_, and of a pipeline, the last step. "
            "kernelcore.io.from_sklearn converts a model of scikit-learn's."
        )
    check_is_fitted(model)
    if isinstance(model.kernel_, Precomputed):
        raise ValueError("A model with a precomputed kernel stores no vectors to choose among.")
    n_vectors = check.integer("n_vectors", n_vectors, at_least=1, at_most=MAX_VECTORS)
    check.seed(random_state)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    expected = None if X is None else model.predict(X)
    if expected is not None and len(expected) < 2:
        raise ValueError("X needs at least 2 samples on which to measure the agreement.")

    small: Any = copy.deepcopy(model)
    full = small._expansion()
    if num_samples(full.samples) > n_vectors:
        kept, reduced = _reduced(full, n_vectors, rng)
        if name := small._positions_attribute:
            setattr(small, name, getattr(small, name)[kept])
        small._set_expansion(reduced, scalar=np.ndim(small.intercept_) == 0)
    if expected is None:
        small.agreement_ = _agreement_on_vectors(model, small, full.samples)
    else:
        small.agreement_ = _agreement(small, X, expected)
    result: _Model = small
    return result


def _reduced(
    full: KernelExpansion, n_vectors: int, rng: np.random.Generator
) -> tuple[Array, KernelExpansion]:
    """Return the positions of the samples that are kept, and the expansion over those.

    Primal weights stay as they are, since no coefficients are exact enough to stand for them.
    """
    # `kernel_` gives the function of a recentred kernel only if the coefficients add up to zero.
    kernel, zero_sum, coef = full.kernel, full.is_recentred, full.coefficients
    # With two sides, as in a prediction, `White` adds nothing.
    operator, everything = kernel._bind(full.samples, full.samples), np.arange(coef.shape[1])
    choose = partial(choose_subset, operator, rng=rng, is_pds=kernel.is_pds, zero_sum=zero_sum)
    fit = partial(refit, operator, zero_sum=zero_sum)

    if isinstance(full, PairwiseExpansion) and len(full.sizes) > 2:
        # A vector has coefficients only in the pairs of its own class.
        members = np.split(everything, np.cumsum(full.sizes)[:-1])
        subsets = list(map(choose, members, _quotas(full.sizes, n_vectors)))
        kept, full_width = np.concatenate(subsets), np.zeros(coef.shape)
        for i, j in itertools.combinations(range(len(subsets)), 2):
            rows, samples = full.entries(i, j)
            subset = np.r_[subsets[i], subsets[j]]
            found = fit(samples, coef[rows, samples][None], subset)
            full_width[rows[np.searchsorted(samples, subset)], subset] = found[0]
        coef, full = full_width[:, kept], replace(full, sizes=np.array(list(map(len, subsets))))
    else:
        kept = choose(everything, n_vectors)
        coef = fit(everything, coef, kept)
        if isinstance(full, PairwiseExpansion):
            # As in a fitted model, each vector stands with the class that it votes for. The error
            # bound of float32 predictions is tighter in that layout.
            order = np.argsort(is_second := coef[0] > 0, kind="stable")
            kept, coef = kept[order], coef.take(order, axis=1)
            full = replace(full, sizes=np.bincount(is_second, minlength=2))
    return kept, replace(full, samples=take(full.samples, kept), coefficients=coef)


def _quotas(sizes: Array, total: int) -> list[int]:
    """Give one vector to each class that has any, and share the others in proportion."""
    if (spare := total - np.count_nonzero(sizes)) < 0:
        raise ValueError(
            f"n_vectors must be at least the number of classes, {total - spare}; got {total}."
        )
    others = np.cumsum((sizes.astype(np.int64) - 1).clip(min=0))
    quotas: list[int] = ((sizes > 0) + np.diff(others * spare // others[-1], prepend=0)).tolist()
    return quotas


def _agreement_on_vectors(full: Any, small: Any, vectors: Samples) -> float:
    if num_samples(vectors) < 2:  # Nothing was dropped.
        return 1.0
    # The stored vectors have no column names, which would be reported as missing.
    full, small = copy.copy(full), copy.copy(small)
    if not hasattr(vectors, "columns"):
        for model in full, small:
            vars(model).pop("feature_names_in_", None)
    return _agreement(small, vectors, full.predict(vectors))


def _agreement(model: Any, X: Samples, expected: Array) -> float:
    found = model.predict(X)
    return float(r2_score(expected, found) if is_regressor(model) else np.mean(expected == found))
