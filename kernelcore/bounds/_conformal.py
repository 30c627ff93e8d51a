"""Exact full conformal intervals for kernel ridge regression. docs/bounds.md has the derivation."""

import copy
import math
from fractions import Fraction
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.expansion import KernelExpansion
from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._arguments import described
from kernelcore.kernels._functions import Precomputed
from kernelcore.linalg import GramMatrix, NotPositiveDefinite, factorise
from kernelcore.ridge import KernelRidge, KernelRidgeCV

# At this size the factor takes 580 MB, and twice as much while it is inverted.
_MAX_SAMPLES = 12_000
# The intervals are widened by what the fit's residual could change, which is much beyond this.
_MAX_RESIDUAL = 1e-4
# A fit or a factor is taken to be exact for a matrix whose entries are off by this fraction of the
# greatest. In trials with tied targets, an eighth of that was enough.
_ROUNDING = 8 * np.finfo(float).eps
# The allowance for that rounding may widen a typical interval by about this fraction.
_MAX_WIDENING = 1.0
# Queries are processed in chunks of this many kernel values.
_CHUNK_ENTRIES = 2**21
_NOT_POSITIVE_DEFINITE = (
    "The intervals need K + alpha I to be positive definite, with each query too. Raise alpha, "
    "scale and centre the columns, or use a positive definite kernel."
)
# A model's factors live as long as its cached expansion, which any change to the model replaces.
_SYSTEMS: WeakKeyDictionary[KernelExpansion, list["_System"]] = WeakKeyDictionary()


def prediction_interval(
    model: Any, X: Samples, coverage: float = 0.9, *, approximate: bool = False
) -> tuple[Array, Array]:
    """Compute an interval for each query's target, from a fitted kernel ridge model.

    If the training samples and a query are independent draws from one distribution, the query's
    target lies in its interval with probability at least `coverage`. That is an average over
    training sets and queries, and no promise about one region of the data. It holds whether or not
    the model fits well; a poor model has wide intervals.

    These are the full conformal intervals. They hold the targets with which the query would not
    stand out among the training samples if the model were fitted to them all. No such fit is
    needed, and no samples are set aside. The first call takes time proportional to
    `n_samples ** 3`, and keeps a factor of `n_samples ** 2 / 2` numbers until the model changes.
    Each query then takes time proportional to `n_samples ** 2`. The ends are rounded outward, so a
    target that ties with training samples, as ratings do, is within its interval.

    Parameters
    ----------
    model : KernelRidge or KernelRidgeCV
        A model that was fitted without sample weights to at most 12,000 samples, with or without
        an intercept. It may be the last step of a `Pipeline`, or within a fitted search. Pass the
        search itself: its `best_estimator_` does not know that it was tuned.
    X : array-like, sparse matrix or sequence of n_queries samples
        Samples of the kind that the model takes.
    coverage : float, default=0.9
        The probability that an interval holds its target, in (0, 1).
    approximate : bool, default=False
        Whether to do without the guarantee, and so without a warning or an error, if a search,
        `gamma="scale"` or a transformer has looked at the training samples.

    Returns
    -------
    low : ndarray of shape (n_queries,) or (n_queries, n_targets)
        The lower ends, in the shape of `predict`. Each target has the coverage by itself.
    high : ndarray of shape (n_queries,) or (n_queries, n_targets)
        The upper ends.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If an argument is invalid, or the model is of another kind. Also if it has sample weights, a
        precomputed kernel or too many samples; if `K + alpha I` is not positive definite, is nearly
        singular or was solved inexactly; or if it does not record whether it had weights, as one
        from scikit-learn or from an older version does not. Without `approximate`, also if a
        transformer before it has read the training targets, as a selection of features does.

    Warns
    -----
    UserWarning
        If the samples are too few for this coverage, so that the intervals are infinite. Without
        `approximate`, also if a search, `gamma="scale"` or a scaler has seen the training samples.

    See Also
    --------
    certified_fit : Bounds how often a regressor misses by more than a given tolerance.
    kernelcore.gaussian_process.GaussianProcessRegressor : Error bars that rest on a prior.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from kernelcore import KernelRidge
    >>> from kernelcore.bounds import prediction_interval
    >>> X, y = make_friedman1(2000, noise=1, random_state=0)
    >>> model = KernelRidge(0.01, kernel="rbf", fit_intercept=True).fit(X[:1000], y[:1000])
    >>> low, high = prediction_interval(model, X[1000:], coverage=0.9)
    >>> round(float(((low <= y[1000:]) & (y[1000:] <= high)).mean()), 1)
    0.9
    """
    coverage = check.real("coverage", coverage, above=0, below=1)
    approximate = check.flag("approximate", approximate)
    ridge, X, steps = _unwrap(model, X)
    _require_exchangeable(ridge)
    centres, X, record = ridge.predict(X), ridge._validate_queries(X), ridge._fit_record
    size = len(ridge.dual_coef_)
    if not approximate:
        _check_tuning(steps, record["tuned_by"])
    # In floating point, 0.55 * 100 exceeds 55, so the coverage is read as a decimal.
    rank = math.ceil(Fraction(repr(coverage)) * (size + 1))
    if rank > size:
        warn_at_caller(
            f"The intervals are infinite: {size} training samples allow a coverage of at "
            f"most {size}/{size + 1}.",
            UserWarning,
        )
        return centres - np.inf, centres + np.inf

    widths, expansion, alphas = [], ridge._expansion(), record["alphas"]
    if expansion not in _SYSTEMS:
        _SYSTEMS[expansion] = [_System(ridge, alpha) for alpha in np.unique(alphas).tolist()]
    for _, queries in query_chunks(X):
        cross = expansion.operator(queries)
        diagonal = cross.diagonal()
        for part in slices(cross.rows, _CHUNK_ENTRIES // size):
            rows = np.arange(*part.indices(cross.rows))
            block, found = cross.block(rows), np.empty((2, len(rows), len(alphas)))
            for system in _SYSTEMS[expansion]:
                found[..., alphas == system.alpha] = system.widths(block, diagonal[rows], rank)
            widths.append(found)
    below, above = np.concatenate(widths, axis=1).reshape(2, *centres.shape)
    return centres - below, centres + above


def _unwrap(model: Any, X: Samples) -> tuple[Any, Samples, list[Any]]:
    """Find the ridge model, its queries, and whatever else was fitted to its training samples."""
    steps: list[Any] = []
    while True:
        if isinstance(model, Pipeline):
            for _, step in model.steps[:-1]:
                if hasattr(step, "transform"):
                    X = step.transform(X)
                    steps += [step] * _learns_from_samples(step)
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            steps += [model] * (len(model.cv_results_["params"]) > 1)
            model = model.best_estimator_
        elif isinstance(model, KernelRidge | KernelRidgeCV):
            check_is_fitted(model)
            return model, X, steps
        else:
            raise ValueError(
                "prediction_interval needs kernelcore's KernelRidge or KernelRidgeCV, alone or in "
                f"a fitted Pipeline or search; got {described(model)}."
            )


def _check_tuning(steps: list[Any], settings: list[str]) -> None:
    """Refuse features that were chosen by the targets, and warn of the milder kinds of tuning."""
    if not (names := [f"the {type(step).__name__}" for step in steps] + settings):
        return
    message = (
        f"The coverage is not guaranteed, because {' and '.join(names)} looked at the training "
        "samples. Do such steps on other samples, or pass approximate=True."
    )
    if any(map(_transforms_by_targets, steps)):
        raise ValueError(f"{message} Features chosen by the targets can lower it greatly.")
    warn_at_caller(f"{message} Scaling or a small search changes it little.", UserWarning)


def _transforms_by_targets(step: Any) -> bool:
    """Tell whether the step, or one within it, is a transformer whose fit reads the targets."""
    if hasattr(step, "best_estimator_") or not hasattr(step, "get_params"):
        return False
    parts = step, *step.get_params().values()
    return any(
        get_tags(part).target_tags.required or hasattr(part, "score_func")  # as in SelectKBest
        for part in parts
        if isinstance(part, BaseEstimator)
    )


def _learns_from_samples(step: Any) -> bool:
    if isinstance(step, FrozenEstimator | PolynomialFeatures):
        return False
    return not hasattr(step, "__sklearn_tags__") or get_tags(step).requires_fit


def _require_exchangeable(ridge: Any) -> None:
    if ridge._is_compressed():
        raise ValueError(
            "A compressed model is not the solution of a fit, which the intervals need. Calibrate "
            "on held-out data instead."
        )
    if (size := len(ridge.dual_coef_)) > _MAX_SAMPLES:
        raise ValueError(
            f"The intervals need a factor of the whole Gram matrix, so the model may have at most "
            f"{_MAX_SAMPLES} training samples; it has {size}. Calibrate on held-out data instead."
        )
    if ridge._fit_record is None:
        raise ValueError(
            "This model comes from scikit-learn or an older version, and does not record whether "
            "it had sample weights, which the theorem excludes. Fit it again."
        )
    if ridge._fit_record["is_weighted"]:
        raise ValueError(
            "The theorem treats a query exactly like a training sample, so it fails for a model "
            "with sample weights."
        )
    if isinstance(ridge.kernel_, Precomputed):
        raise ValueError(
            "The intervals need the training samples' Gram matrix and k(x, x) of each query, which "
            "a model with a precomputed kernel lacks. Pass the kernel itself."
        )
    if getattr(ridge, "residual_", 0) > _MAX_RESIDUAL:
        raise ValueError(
            f"The fit ended at a relative residual of {ridge.residual_:.2g}, and the intervals "
            f"need its exact solution. Fit it with tol <= {_MAX_RESIDUAL:g}, or raise alpha."
        )


class _System:
    """The map G from targets to dual coefficients, and how a query would change it.

    Let A = K + alpha I. Without an intercept, G is A^-1. With one, it is A^-1 - u u' / sum(u),
    where u = A^-1 1.

    Tied targets give scores that are equal in exact arithmetic, and the theorem counts on those
    ties. Each quantity therefore comes with a bound on its error, by which the ends move outward.
    """

    def __init__(self, ridge: Any, alpha: float) -> None:
        expansion = ridge._expansion()
        operator = expansion.kernel._bind(expansion.samples, None)
        size, self.alpha, record = operator.rows, alpha, ridge._fit_record
        block = GramMatrix(operator, np.ones(size), centred=False).block
        try:
            rounding = size * np.finfo(float).eps
            self._factor = factorise(block, np.full(size, alpha), rounding, relative=True)
        except NotPositiveDefinite:
            raise ValueError(_NOT_POSITIVE_DEFINITE) from None
        self._u = self._factor.solve(np.ones((size, 1)))[:, 0] if record["has_intercept"] else None
        self._unit = operator.diagonal().max() + alpha
        self._diagonal, self._row_sums, self._row_norms = self._summarize_inverse()
        if _ROUNDING * self._unit * size * np.median(self._row_sums) > _MAX_WIDENING:
            raise ValueError(
                f"alpha is too small beside kernel values of up to {self._unit:.2g}, so rounding "
                "would decide the intervals. Raise alpha, or scale and centre the columns."
            )

        # These have a row for each target of this alpha.
        is_own = record["alphas"] == alpha
        self._coef, self._intercepts = expansion.coefficients[is_own], expansion.intercepts[is_own]
        targets = operator.apply_symmetric(core.Coefficients(self._coef)).T + alpha * self._coef
        if record["has_intercept"]:
            targets -= targets.mean(axis=1, keepdims=True)
        self._residuals = getattr(ridge, "residual_", 0) * np.hypot.reduce(targets, axis=1)

    def _summarize_inverse(self) -> tuple[Array, Array, Array]:
        """Return G's diagonal, and the 1-norm and the 2-norm of each of its rows."""
        diagonal, sums, squares = np.zeros((3, self._factor.size))
        u, bands = self._u, copy.deepcopy(self._factor).into_inverse()
        for (j, k), band in zip(self._factor.ranges, bands, strict=True):
            if u is not None:
                band -= np.outer(u[j:], u[j:k] / u.sum())
            diagonal[j:k] = band.diagonal().clip(min=0)
            sizes = np.abs(band * self._unit, out=band)  # Their squares are then in range.
            below = sizes[k - j :]
            sums[j:] += np.r_[sizes.sum(axis=0), below.sum(axis=1)]
            squares[j:] += np.r_[np.einsum("ij,ij->j", sizes, sizes), _squared_norms(below)]
        if u is not None and len(u) == 1:  # The intercept fits one sample exactly.
            diagonal[:] = 0
        return diagonal, sums / self._unit, np.sqrt(squares) / self._unit

    def widths(self, cross: Array, k_xx: Array, rank: int) -> Array:
        """Return the distances from each prediction down and up to the ends of its interval.

        The shape is (2, n_queries, n_targets). Sample i has at least the query's score while the
        query's residual t satisfies |s a_i - v_i t| >= c_i |t|, where c_i^2 = s G_ii + v_i^2.
        """
        v, s = self._with_queries(cross, k_xx)
        v_sums, v_norms = 1 + np.abs(v).sum(axis=1), np.sqrt(_squared_norms(v))
        entry_errors = _ROUNDING * np.maximum(self._unit, np.sqrt(self._unit) * np.sqrt(abs(k_xx)))
        with np.errstate(divide="ignore", invalid="ignore"):
            # An error E in A moves s by v'E v, G_ii by G_i'E G_i, and v_i by G_i'E v. Together they
            # move c_i / s and v_i / s by less than the sum of the first two relative errors.
            s_errors = (entry_errors * v_sums**2 + _ROUNDING * np.abs(k_xx)) / s
            G_errors = _ROUNDING * self._unit * self._row_sums * (self._row_sums / self._diagonal)
            sG = s[:, None] * self._diagonal
            greater = np.sqrt(sG + v * v) + np.abs(v)
            errors = (s_errors[:, None] + G_errors) * greater
            # c_i - |v_i| is s G_ii / (c_i + |v_i|) without cancellation. If that could be zero, as
            # for the only sample under an intercept, the sample ties however great t is.
            near, far = (s[:, None] / np.fmax(d - errors, 0) for d in (greater, sG / greater))

            widths = []
            for a, b, residual in zip(self._coef, self._intercepts, self._residuals, strict=True):
                # The fit is exact for targets that are each off by `noise`, and by its residual.
                noise = entry_errors * np.abs(a).sum() + _ROUNDING * abs(b)
                a_errors = np.outer(noise, self._row_sums) + residual * self._row_norms
                sides = np.sign(v) * np.where(np.abs(a) > a_errors, np.sign(a), 0)
                ends = np.where([sides < 0, sides > 0], near, far) * (np.abs(a) + a_errors)
                ends[np.isnan(ends)] = np.inf
                ends.partition(rank - 1)
                widths.append(ends[..., rank - 1] + noise * v_sums + residual * v_norms)
        return np.stack(widths, axis=-1)

    def _with_queries(self, cross: Array, k_xx: Array) -> tuple[Array, Array]:
        """Return, for each query, its weights v and its Schur complement s."""
        v = self._factor.solve(cross.T).T
        s = k_xx + self.alpha - np.einsum("ij,ij->i", cross, v)
        if (s < -1e-6 * np.abs(k_xx)).any():
            raise ValueError(_NOT_POSITIVE_DEFINITE)
        if self._u is not None:
            missing = 1 - v.sum(axis=1)
            v = v + np.outer(missing / self._u.sum(), self._u)
            s = s + missing**2 / self._u.sum()
        return v, s.clip(min=np.finfo(float).eps * np.abs(k_xx).clip(min=1e-200))


def _squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
