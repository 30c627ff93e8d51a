"""Distances within which an SVM's label cannot change. docs/bounds.md has the derivation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import gammainc

from kernelcore._base.expansion import KernelExpansion
from kernelcore._validation.references import References
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._fitted_svm import _svm_of
from kernelcore.kernels import RBF, Bounded, Linear, Scaled
from kernelcore.kernels._input_gradient import input_gradients
from kernelcore.kernels._translated import Translated
from kernelcore.svm import OneClassSVM
from kernelcore.svm._one_versus_one import BaseSVC

# A kernel value, or a term of a sum, is taken to be right to this fraction of its size.
_ROUNDING = 1e-12


def robust_radius(model: Any, X: Samples) -> Array:
    """Compute, for each sample, a distance within which no change can alter its predicted label.

    The distance is Euclidean, in the units of the features that the SVM receives. Under the linear
    kernel with two classes it is the distance to the boundary. Otherwise it is a lower bound on
    that: the nearest sample with another label may be further away. Unlike the other bounds, it is
    certain, and assumes nothing about the data. It does not say that the label is right.

    Parameters
    ----------
    model : SVC, NuSVC or OneClassSVM
        A fitted SVM whose kernel is `RBF` or `Linear`, or a multiple of one. It may be within a
        search. `kernelcore.io.from_sklearn` converts one of scikit-learn's.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples.

    Returns
    -------
    ndarray of shape (n_samples,)
        The radii. With more than two classes, a radius is 0 if the predicted class loses any of
        its pairs. It is infinite if the model is shown to have only one label.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If `X` is invalid, if the model is not one of these or has another kernel, or if its
        `predict` follows its probabilities and not the vote.

    See Also
    --------
    margins : The value of the decision function towards a given class.

    Examples
    --------
    The boundary here is at 0.

    >>> from kernelcore import SVC
    >>> from kernelcore.bounds import robust_radius
    >>> model = SVC(kernel="linear").fit([[-1], [1]], ["no", "yes"])
    >>> robust_radius(model, [[-3], [0.5]]).round(3).tolist()
    [3.0, 0.5]
    """
    svm = _svm_of(model)
    if not isinstance(svm, BaseSVC | OneClassSVM):
        raise ValueError(f"robust_radius needs a model with labels; got an {type(svm).__name__}.")
    kernel: Any = svm._expansion().kernel
    factor, translation = 1.0, None
    while type(kernel) in (Scaled, Bounded, Translated):
        translation = kernel if type(kernel) is Translated else translation
        kernel, factor = kernel.kernel, factor * getattr(kernel, "coefficient", 1)
    if type(kernel) not in (RBF, Linear):
        raise ValueError(f"robust_radius covers only RBF and Linear; got {svm.kernel_!r}.")
    if isinstance(svm, BaseSVC) and svm._predicts_by_probability():
        raise ValueError(
            "With probability=True, predict follows the probabilities, and the radius is about the "
            "vote. Call set_params(probability=False) on the fitted model to predict by the vote."
        )
    expansion, X = svm._expansion_for(X)
    pairs = list(_decisive_functions(svm, expansion, X))
    vectors = expansion.samples
    if translation is not None:
        X, vectors = translation._map_arguments(X, vectors)
    X, vectors, columns = _in_one_space(X, vectors)
    radii_of: Callable[..., Array] = _linear_radii
    if type(kernel) is RBF:
        formula = kernel._formula(max(svm.support_vectors_.shape[1], 1))
        gammas = formula.gamma if formula.gammas is None else formula.gammas[columns]
        radii_of = partial(_gaussian_radii, gammas)
    radii = np.full(X.shape[0], np.inf)
    for rows, margins, members, a, b in pairs:
        found = radii_of(vectors[members], factor * a, b, X[rows], margins)
        radii[rows] = np.minimum(radii[rows], found)
    return radii


def _decisive_functions(
    svm: Any, expansion: Any, X: Samples
) -> Iterator[tuple[Array, Array, Array, Array, float]]:
    """Yield the decision functions that must stay positive for some queries to keep their labels.

    Each comes as those queries, its values there, its support vectors, their coefficients and its
    intercept.
    """
    dual_coef, intercepts = expansion.coefficients, expansion.intercepts
    if isinstance(svm, OneClassSVM):
        values, members = expansion(X)[:, 0], np.arange(dual_coef.shape[1])
        for sign, is_chosen in ((1, values >= 0), (-1, values < 0)):
            rows, b = np.flatnonzero(is_chosen), sign * intercepts[0]
            if len(rows):
                yield rows, sign * values[rows], members, sign * dual_coef[0], b
        return
    winners = expansion.vote(X, break_ties=svm.break_ties)
    margins = expansion.margins(X, winners)
    for winner in np.unique(winners):
        rows = np.flatnonzero(winners == winner)
        for row, pair in enumerate(expansion.pair_indices(winner)):
            other = row + (row >= winner)
            entries = expansion.entries(winner, other)
            sign = expansion.sign * np.sign(other - winner)
            a = dual_coef[entries]
            members, b = entries[1][a != 0], sign * intercepts[pair]
            yield rows, margins[rows, row], members, sign * a[a != 0], b


def _in_one_space(X: Samples, vectors: Samples) -> tuple[Samples, Samples, Array]:
    """Give the queries the form of the support vectors, in float64 and with the same columns.

    Sparse rows keep only the first column and those that some row uses. The columns are returned
    too.
    """
    if not sp.issparse(vectors) and X.shape[1] == vectors.shape[1]:
        return X.astype(np.float64), vectors.astype(np.float64), np.arange(X.shape[1])
    first, second = sp.csr_array(X), sp.csr_array(vectors)
    columns = np.unique(np.r_[first.indices, second.indices, 0])

    def renumbered(rows: Any) -> Samples:
        parts = rows.data, columns.searchsorted(rows.indices), rows.indptr
        return sp.csr_array(parts, (rows.shape[0], len(columns)), np.float64)

    return renumbered(first), renumbered(second), columns


def _linear_radii(vectors: Samples, a: Array, b: float, X: Samples, margins: Array) -> Array:
    """For f(x) = w.x + b, the distance from the boundary is f(x) / |w|."""
    weights, sizes = np.abs(vectors.T @ a), abs(vectors).T @ np.abs(a)
    margins = margins - _ROUNDING * (abs(X) @ weights + abs(b))
    norm = np.hypot.reduce(weights + 64 * np.finfo(float).eps * sizes, initial=0)
    return margins.clip(min=0) / norm if norm else np.where(margins > 0, np.inf, 0)


def _gaussian_radii(
    gammas: Any, vectors: Samples, a: Array, b: float, X: Samples, margins: Array
) -> Array:
    """Here f(x) = w.phi(x) + b, for the feature map phi of a Gaussian kernel."""
    gamma = np.max(gammas)
    if not len(a) or gamma == 0:
        return np.where(margins > 0, np.inf, 0)
    (squared_norm,) = KernelExpansion.of_columns(RBF(gammas), vectors, a).squared_norms()
    size, h = np.abs(a).sum(), margins - b
    slopes, squared_components = _gradients(gammas, vectors, a, X, h)
    rest = squared_norm - h**2 - squared_components
    rest = np.sqrt(rest.clip(min=0) + _ROUNDING * size**2)
    b = b - _ROUNDING * (size + abs(b))

    def least_value(r: Array) -> Array:
        u = gamma * r * r
        remainder = np.sqrt(gammainc(2, 2 * u))  # 1 - exp(-2u) (1 + 2u), without cancellation
        # The factor r exp(-gamma r^2) on the gradient is greatest at r = 1 / sqrt(2 gamma).
        peak = np.minimum(r, (2 * gamma) ** -0.5)
        reach = peak * np.exp(-gamma * peak**2) if np.ndim(gammas) == 0 else r
        return b + np.minimum(h, h * np.exp(-u)) - reach * slopes - rest * remainder

    # The least value falls with r. Beyond this r, it is within rounding of its limit.
    far = np.full(len(h), np.sqrt(800 / gamma))
    low, high = np.zeros(len(h)), far
    for _ in range(60):
        is_safe = least_value(middle := (low + high) / 2) > 0
        low, high = np.where(is_safe, middle, low), np.where(is_safe, high, middle)
    is_unbounded = (least_value(far) > 0) & (np.ndim(gammas) == 0)
    return np.where(is_unbounded, np.inf, low)


def _gradients(gamma: Any, vectors: Samples, a: Array, X: Samples, h: Array) -> tuple[Array, Array]:
    """Return |grad f|, and the squared length of w's part along the derivatives of phi.

    With the gradient g of h = f - b, the second is sum_k g_k^2 / (2 gamma_k).
    """
    kernel, gammas = RBF(gamma), np.full(X.shape[1], gamma)
    inverses = np.divide(0.5, gammas, out=np.zeros(len(gammas)), where=gammas > 1e-300)
    scales = np.c_[np.ones(len(gammas)), inverses]
    sums, shares = np.zeros((len(h), 2)), np.ones(len(h))
    if sp.issparse(vectors):
        # The columns that no vector uses give all kernel values of a query the same factor.
        # There g_k is -2 gamma_k x_k h, which is as sparse as x.
        is_used = np.bincount(np.r_[vectors.indices, 0], minlength=X.shape[1]) > 0
        squares, unused = X.power(2), gammas * ~is_used
        sums = 4 * h[:, None] ** 2 * (squares @ (unused[:, None] ** 2 * scales))
        shares = np.exp(-2 * (squares @ unused))
        X, vectors, scales = X[:, is_used], vectors[:, is_used], scales[is_used]
        kernel = RBF(gammas[is_used]) if np.ndim(gamma) else kernel
    for part, g in input_gradients(kernel, X, References(vectors), a[None]):
        sums[part] += shares[part, None] * (np.square(g, out=g)[:, :, 0] @ scales)
    return np.sqrt(sums[:, 0]), sums[:, 1]
