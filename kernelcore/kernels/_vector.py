"""Kernels on rows of numbers, dense or sparse.

Each class checks its parameters and names a row of the core's table of kernels.
docs/adding-a-kernel.md shows how to add one.
"""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import References, derived_from
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._hyperparameters import WITHOUT_UNIT, Learnable
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._log_normalized import LogNormalizedGram
from kernelcore.kernels._monomials import monomials
from kernelcore.kernels._rows import Formula, RowsSide, as_dense, bind_rows, require_same_width
from kernelcore.kernels._surrogate_distance import SurrogateDistance
from kernelcore.kernels._transform import InputTransform

# Samples that are this many periods apart have their phase to about 1e-4 of a period.
_MAX_PERIODS = 1e12


class VectorKernel(Kernel):
    """Base class of the kernels in the core's table. A subclass needs only `_formula`.

    It must also override `is_pds` unless it is positive definite on any number of features.
    """

    _traits = Traits(as_vectors, is_thread_safe=True)
    # Whether an older release stored the kernel, whose parameters then count dates in their ticks.
    _reads_ticks = False

    @abstractmethod
    def _formula(self, features: int) -> Formula:
        """Check the parameters, and state the kernel for rows of this length."""

    def _rows(self, X: Samples, name: str) -> Samples:
        return as_vectors(X, name, ticks=self._reads_ticks)

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        if not isinstance(Y, References):
            return bind_rows(*self._formula_and_rows(X, Y))
        X, side = self._rows(X, "X"), Y.derived(self, self._side)
        require_same_width(X.shape[1], side.features)
        return side.against(X)

    def _side(self, Y: Samples) -> RowsSide:
        Y = self._rows(Y, "Y")
        return RowsSide(self._formula(Y.shape[1]), Y)

    def _formula_and_rows(self, X: Samples, Y: Samples | None) -> tuple[Formula, Samples, Samples]:
        X = self._rows(X, "X")
        Y = X if Y is None else self._rows(Y, "Y")
        require_same_width(X.shape[1], Y.shape[1])
        return self._formula(X.shape[1]), X, Y


class _UnitDiagonalKernel(VectorKernel):
    """A kernel with k(x, x) = 1 for every x, which tightens the generalisation bounds."""

    def _max_diagonal(self) -> float:
        return 1.0


class _DecayingKernel(_UnitDiagonalKernel):
    """A decreasing function of a distance, by which neighbours are then ranked.

    A Gaussian process looks for its scale around the distances between the samples.
    """

    # Whether it is exp(-u). A product of such kernels then ranks by the sum of their u.
    _is_exponential = False

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance:
        formula, X, Y = self._formula_and_rows(X, Y)
        operands = formula.negated_argument(), X, Y
        surrogate = SurrogateDistance(bind_rows(*operands), operands=operands)
        if self._is_exponential:
            return surrogate
        return surrogate._replace(log_profile=lambda values: core.logarithms(formula, -values))


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | tuple) and np.ndim(value) == 0


def _per_feature(name: str, value: Any, features: int) -> Array:
    """A copy of a parameter that has a finite number for each feature."""
    # check_array takes as long as a small Gram matrix, so a valid array skips it.
    if type(value) is np.ndarray and value.dtype == np.float64 and np.isfinite(value).all():
        values = value.copy()
    else:
        values = check_array(value, ensure_2d=False, dtype=np.float64, copy=True, input_name=name)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one number, or one for each feature; got {value!r}.")
    if len(values) != features:
        raise ValueError(f"{name} has {len(values)} values for {features} features.")
    return values


def _with_length_scale(formula: Formula, scale: Any, features: int) -> Formula:
    """The formula on distances that are divided by one length scale, or by one for each feature."""
    if _is_scalar(scale):
        return formula._replace(gamma=formula.gamma / check.real("length_scale", scale, above=0))
    scales = _per_feature("length_scale", scale, features)
    # The core takes a factor on each squared difference, which must not overflow.
    if scales.min() < 1e-150:
        raise ValueError(f"Each length_scale must be at least 1e-150; got {scale!r}.")
    return formula._replace(
        gamma=1.0, transform=InputTransform(gammas=(formula.gamma / scales) ** 2)
    )


def _gamma(gamma: object, features: int) -> float:
    return 1 / features if gamma is None else check.real("gamma", gamma, at_least=0)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Linear(VectorKernel):
    """The linear kernel, which is the dot product `k(x, z) = x.z`.

    It has no parameters and is positive definite. It suits data with more features than samples,
    such as TF-IDF weights of text.

    {vectors}

    `k(X, Y)` returns the Gram matrix `X @ Y.T`, and `k(X)` means `k(X, X)`. Invalid samples raise a
    `ValueError`, and values that overflow raise its subclass `KernelOverflowError`.

    See Also
    --------
    Polynomial : Adds products of the features.

    Examples
    --------
    >>> from kernelcore.kernels import Linear
    >>> Linear()([[1, 2], [3, 4]])
    array([[ 5., 11.],
           [11., 25.]])
    """

    def _formula(self, features: int) -> Formula:
        return Formula("linear")


@with_descriptions(KERNEL_DESCRIPTIONS)
class Polynomial(VectorKernel):
    """The polynomial kernel, `k(x, z) = (gamma x.z + coef0)^degree`.

    It is positive definite for an integer `degree` and `coef0 >= 0`. Its feature space then
    consists of the monomials of the input features up to that degree, which `features` computes.

    {vectors}

    {evaluation}

    Parameters
    ----------
    degree : float, default=3
        The exponent, at least 0. Degrees above 3 make problems that are hard to solve. With a
        fractional degree, a negative `gamma x.z + coef0` raises a `KernelOverflowError`.
    gamma : float or None, default=None
        The factor on the dot product, at least 0. None means `1 / n_features`.
    coef0 : float, default=1.0
        The constant term, which may be any finite number. A greater value gives more weight to the
        monomials of low degree. With 0, only those of exactly `degree` remain.

    See Also
    --------
    Linear : The dot product itself.
    Power : An integer power of any kernel.

    Examples
    --------
    >>> from kernelcore.kernels import Polynomial
    >>> Polynomial(degree=2, gamma=1, coef0=1)([[1, 2]], [[3, 4]])  # (11 + 1)^2
    array([[144.]])
    """

    _learnable = Learnable("gamma"), Learnable("coef0", constant=0)

    def __init__(self, degree: float = 3, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_pds(self) -> bool:
        """Whether `degree` is an integer and `coef0 >= 0`, which make the kernel positive definite.

        Reading it raises a `ValueError` if a parameter is invalid.
        """
        coef0, degree = self._formula(1).parameters
        return coef0 >= 0 and degree.is_integer()

    def features(self, X: Samples) -> Array:
        """Compute the explicit feature map, so that `features(X) @ features(Y).T` is `k(X, Y)`.

        There is a column for each monomial of exactly `degree` in the entries of the vector
        `(sqrt(gamma) x, sqrt(coef0))`, weighted by the square root of its multinomial coefficient.
        With `coef0 = 0`, the columns that would be zero are left out.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows of finite numbers.

        Returns
        -------
        ndarray of shape (n_samples, n_monomials)
            The features, as a dense array that is float32 if `X` is, and otherwise float64.
            `n_monomials` is `math.comb(n_features + degree, degree)` or, with `coef0 = 0`,
            `math.comb(n_features + degree - 1, degree)`.

        Raises
        ------
        ValueError
            If `X` or a parameter is invalid, if `degree` is fractional or above 200, if `coef0` is
            negative, or if the result would have more than 2e8 entries.
        KernelOverflowError
            If a feature is too large for the type of the result.

        Examples
        --------
        The features of `(x z + 1)^2` are `x^2`, `sqrt(2) x` and 1.

        >>> from kernelcore.kernels import Polynomial
        >>> Polynomial(degree=2, gamma=1, coef0=1).features([[3]]).round(4)
        array([[9.    , 4.2426, 1.    ]])
        """
        if not self.is_pds:
            raise ValueError(
                f"{self!r} has no real features: they need a whole degree and coef0 >= 0."
            )
        X = as_vectors(X)
        formula = self._formula(X.shape[1])
        coef0, degree = formula.parameters
        return monomials(X, int(degree), formula.gamma, coef0)

    def _formula(self, features: int) -> Formula:
        gamma = _gamma(self.gamma, features)
        coef0 = check.real("coef0", self.coef0)
        degree = check.real("degree", self.degree, at_least=0)
        name = "square_or_cube" if degree in (2, 3) else "polynomial"
        return Formula(name, gamma, (coef0, degree))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        if not self.is_pds or self.degree <= 1:
            return super()._bind_normalized(X, Y)
        base = Polynomial(1, self.gamma, self.coef0)
        base._reads_ticks = self._reads_ticks
        if isinstance(Y, References):  # which know a kernel by its identity
            base = Y.derived((self, "base"), lambda _: base)
        return base._bind_normalized(X, Y).power(self.degree)


@with_descriptions(KERNEL_DESCRIPTIONS)
class RBF(_DecayingKernel):
    """The Gaussian radial basis function kernel, `k(x, z) = exp(-gamma |x - z|^2)`.

    Here `|x - z|` is the Euclidean distance, and the Gaussian has the width
    `sigma = 1 / sqrt(2 gamma)`. With a gamma for each feature, the kernel is ::

        k(x, z) = exp(-sum_i gamma_i (x_i - z_i)^2).

    It is positive definite, and the usual first choice for measurements. Put the features on a
    common scale first, because each counts in the distance according to its spread.

    {vectors}

    {evaluation}

    Parameters
    ----------
    gamma : float, array-like of shape (n_features,) or None, default=None
        The factor on the squared distance, or one factor for each feature, each at least 0. None
        means `1 / n_features`. A greater value gives a narrower kernel and so a more flexible
        model. If it is too large the Gram matrix is nearly diagonal, and if it is too small the
        matrix is nearly constant.

    See Also
    --------
    Laplacian : The exponential of the Manhattan distance.
    Matern : A kernel of the Euclidean distance for less smooth functions.
    kernelcore.SVCCV : Chooses `gamma` by cross-validation.

    Examples
    --------
    >>> from kernelcore.kernels import RBF
    >>> RBF(gamma=0.5)([[0, 0]], [[0, 0], [1, 1], [2, 0]]).round(4)  # exp(0), exp(-1), exp(-2)
    array([[1.    , 0.3679, 0.1353]])

    A gamma of 0 makes the kernel ignore a feature.

    >>> RBF(gamma=[1, 0])([[0, 0]], [[1, 50]]).round(4)
    array([[0.3679]])
    """

    _traits = VectorKernel._traits._replace(checks_float32=True)
    _is_exponential = True
    _learnable = (Learnable("gamma"),)

    def __init__(self, gamma: float | ArrayLike | None = None) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        if _is_scalar(self.gamma):
            return Formula("gaussian", _gamma(self.gamma, features))
        gammas = _per_feature("gamma", self.gamma, features)
        if gammas.min() < 0:
            raise ValueError(
                f"gamma must be one number >= 0, or one for each feature; got {self.gamma!r}."
            )
        return Formula("gaussian", transform=InputTransform(gammas=gammas))


@with_descriptions(KERNEL_DESCRIPTIONS)
class Sigmoid(VectorKernel):
    """The sigmoid kernel, `k(x, z) = tanh(gamma x.z + coef0)`.

    It is not positive definite: its Gram matrices can have negative eigenvalues, and `is_pds` is
    False whatever the parameters. Learners accept it, but the generalisation bounds of
    `kernelcore.bounds` refuse it.

    {vectors}

    {evaluation}

    Parameters
    ----------
    gamma : float or None, default=None
        The factor on the dot product, at least 0. None means `1 / n_features`. A greater value
        drives more of the kernel's values towards -1 or 1.
    coef0 : float, default=1.0
        The constant that is added before `tanh` is applied. It may be any finite number.

    See Also
    --------
    kernelcore.mercer.check : Finds the least eigenvalue of a Gram matrix.

    Examples
    --------
    >>> from kernelcore.kernels import Sigmoid
    >>> Sigmoid(gamma=1, coef0=0)([[1]], [[-1], [0], [1]]).round(4)  # tanh(-1), tanh(0), tanh(1)
    array([[-0.7616,  0.    ,  0.7616]])
    """

    def __init__(self, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_pds(self) -> bool:
        """False, because the sigmoid kernel's Gram matrices can have negative eigenvalues."""
        return False

    def _formula(self, features: int) -> Formula:
        return Formula("sigmoid", _gamma(self.gamma, features), (check.real("coef0", self.coef0),))


@with_descriptions(KERNEL_DESCRIPTIONS)
class Laplacian(_DecayingKernel):
    """The Laplacian kernel, `k(x, z) = exp(-gamma sum_i |x_i - z_i|)`.

    The sum is the Manhattan (L1) distance. The kernel is positive definite, and suits rougher
    targets than `RBF` does. Put the features on a common scale first.

    {vectors}

    {evaluation}

    Parameters
    ----------
    gamma : float or None, default=None
        The factor on the distance: a single number, at least 0. None means `1 / n_features`. A
        greater value gives a narrower kernel and so a more flexible model.

    See Also
    --------
    RBF : The exponential of the squared Euclidean distance.
    Matern : With `nu=0.5`, the exponential of the Euclidean distance.

    Examples
    --------
    >>> from kernelcore.kernels import Laplacian
    >>> Laplacian(gamma=0.5)([[0, 0]], [[1, 1], [1, -3]]).round(4)  # exp(-1), exp(-2)
    array([[0.3679, 0.1353]])
    """

    _is_exponential = True
    _learnable = (Learnable("gamma"),)

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        return Formula("laplacian", _gamma(self.gamma, features))


@with_descriptions(KERNEL_DESCRIPTIONS)
class Matern(_DecayingKernel):
    """The Matérn kernel, a function of the Euclidean distance whose smoothness can be chosen.

    With the scaled distance `r = sqrt(2 nu) |x - z| / length_scale`, it is ::

        k(x, z) = exp(-r)                       for nu = 0.5,
        k(x, z) = (1 + r) exp(-r)               for nu = 1.5,
        k(x, z) = (1 + r + r^2 / 3) exp(-r)     for nu = 2.5.

    It is positive definite, and suits rougher targets than `RBF` does.

    {vectors}

    {evaluation}

    Parameters
    ----------
    length_scale : float or array-like of shape (n_features,), default=1.0
        The unit in which distances are measured, above 0. A greater value gives a wider kernel and
        so a less flexible model. With one scale for each feature, each difference `x_i - z_i` is
        divided by its own, which must be at least 1e-150.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness. The sample paths of a Gaussian process with this kernel are continuous for
        0.5, once differentiable for 1.5, and twice differentiable for 2.5.

    See Also
    --------
    RBF : The limit as `nu` grows, with `gamma = 1 / (2 length_scale^2)`.

    Examples
    --------
    These two points are 5 apart, so that `r` is 1.

    >>> from kernelcore.kernels import Matern
    >>> Matern(length_scale=5, nu=0.5)([[0, 0]], [[3, 4]]).round(4)  # exp(-1)
    array([[0.3679]])
    """

    _learnable = (Learnable("length_scale", power=-1),)

    def __init__(self, length_scale: float | ArrayLike = 1.0, nu: float = 1.5) -> None:
        self.length_scale = length_scale
        self.nu = nu

    def _formula(self, features: int) -> Formula:
        names = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52"}
        if check.real("nu", self.nu) not in names:
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5; got {self.nu!r}.")
        formula = Formula(names[self.nu], math.sqrt(2 * self.nu))
        return _with_length_scale(formula, self.length_scale, features)


@with_descriptions(KERNEL_DESCRIPTIONS)
class RationalQuadratic(_DecayingKernel):
    """The rational quadratic kernel, a mixture of Gaussians of many widths.

    With the scaled Euclidean distance `r = |x - z| / length_scale`, it is ::

        k(x, z) = (1 + r^2 / (2 alpha))^-alpha.

    It is positive definite. It falls as a power of the distance, so it suits targets that vary on
    several scales at once.

    {vectors}

    {evaluation}

    Parameters
    ----------
    length_scale : float or array-like of shape (n_features,), default=1.0
        The unit in which distances are measured, above 0. A greater value gives a wider kernel and
        so a less flexible model. With one scale for each feature, each difference `x_i - z_i` is
        divided by its own, which must be at least 1e-150.
    alpha : float, default=1.0
        The shape of the mixture, from 1e-12 to 1e12. A smaller value gives more weight to wide
        Gaussians, so that distant samples stay more similar.

    See Also
    --------
    RBF : The limit as `alpha` grows, with `gamma = 1 / (2 length_scale^2)`.
    Matern : A kernel of the Euclidean distance for less smooth functions.

    Examples
    --------
    >>> from kernelcore.kernels import RationalQuadratic
    >>> RationalQuadratic(length_scale=1, alpha=0.5)([[0]], [[0], [1], [2]]) ** 2  # 1 / (1 + r^2)
    array([[1. , 0.5, 0.2]])
    """

    _learnable = Learnable("length_scale", power=-1), Learnable("alpha", WITHOUT_UNIT, constant=0)

    def __init__(self, length_scale: float | ArrayLike = 1.0, alpha: float = 1.0) -> None:
        self.length_scale = length_scale
        self.alpha = alpha

    def _formula(self, features: int) -> Formula:
        # The limits keep both constants, and what underflow loses, within the bound for float32.
        alpha = check.real("alpha", self.alpha, at_least=1e-12, at_most=1e12)
        formula = Formula("rational_quadratic", parameters=(alpha, 1 / (2 * alpha)))
        return _with_length_scale(formula, self.length_scale, features)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Periodic(_UnitDiagonalKernel):
    """The periodic kernel, for a target that repeats along one feature such as time.

    With the Euclidean distance `d = |x - z|`, it is ::

        k(x, z) = exp(-2 sin^2(pi d / period) / length_scale^2).

    scikit-learn calls it `ExpSineSquared`. It is positive definite on one feature only, so `is_pds`
    is False: learners treat it as indefinite, and the generalisation bounds refuse it. Write
    `Periodic().on(column)` to apply it to a single column, for which `is_pds` is True. For several
    periodic features, multiply such kernels.

    {vectors}

    {evaluation}

    Parameters
    ----------
    length_scale : float, default=1.0
        The smoothness within one period, above 0. It has no unit. A smaller value allows more
        detail.
    period : float, default=1.0
        The distance after which the kernel repeats, above 0 and in the unit of the feature. The
        phase is accurate to about `1e-16 d / period` of a period, so samples that span more than
        1e12 periods raise a `KernelOverflowError`. Dates and durations are read in seconds.

    See Also
    --------
    RBF : A product with a wide `RBF` lets the repeating pattern change slowly.

    Examples
    --------
    >>> from kernelcore.kernels import Periodic
    >>> Periodic(period=24)([[0]], [[6], [12], [24]]).round(4)  # exp(-1), exp(-2), exp(0)
    array([[0.3679, 0.1353, 1.    ]])
    >>> Periodic().is_pds, Periodic().on(0).is_pds
    (False, True)
    """

    _traits = VectorKernel._traits._replace(is_pds_on_one_feature=True)
    _learnable = (
        Learnable("length_scale", WITHOUT_UNIT, constant=0, power=-1),
        Learnable("period", power=-1),
    )

    def __init__(self, length_scale: float = 1.0, period: float = 1.0) -> None:
        self.length_scale = length_scale
        self.period = period

    @property
    def is_pds(self) -> bool:
        """False, because on two or more features its Gram matrices can be indefinite."""
        return False

    def _formula(self, features: int) -> Formula:
        scale = check.real("length_scale", self.length_scale, above=0)
        return Formula("periodic", 1 / check.real("period", self.period, above=0), (1 / scale,))

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        operator, box = super()._bind(X, Y), _bounding_box(X)
        if Y is not None:
            box = np.vstack([box, derived_from(Y, _bounding_box, _bounding_box)])
        span = math.dist(box.min(axis=0).tolist(), box.max(axis=0).tolist())
        if (periods := span / float(self.period)) > _MAX_PERIODS:
            raise KernelOverflowError(
                f"The samples span {periods:.3g} periods, and beyond {_MAX_PERIODS:g} rounding "
                f"loses the phase. Check that period={self.period:g} is in the unit of the "
                "feature, or reduce the feature modulo the period."
            )
        return operator


def _bounding_box(X: Samples) -> Array:
    """Return the least and the greatest value of each feature, as two rows."""
    X = as_vectors(X)
    return np.vstack([as_dense(X.min(axis=0)), as_dense(X.max(axis=0))])


class _HistogramKernel(VectorKernel):
    def _rows(self, X: Samples, name: str) -> Samples:
        X = super()._rows(X, name)
        if (least := (X.data if sp.issparse(X) else X).min(initial=0)) < 0:
            raise ValueError(
                f"{type(self).__name__} expects values >= 0, such as histograms. "
                f"Negative values in data: {name} contains {least:g}."
            )
        return X


@with_descriptions(KERNEL_DESCRIPTIONS)
class Chi2(_HistogramKernel, _DecayingKernel):
    """The exponential chi-squared kernel, for histograms and counts.

    For rows of values that are at least 0, it is ::

        k(x, z) = exp(-gamma sum_i (x_i - z_i)^2 / (x_i + z_i)),

    where a feature that is 0 in both rows adds nothing to the sum. It is positive definite. A
    negative value in the samples raises a `ValueError`. The rows are used as they are given, so
    divide histograms by their totals first if those should not matter.

    {vectors}

    {evaluation}

    Parameters
    ----------
    gamma : float, default=1.0
        The factor on the chi-squared distance, at least 0. A greater value gives a narrower kernel
        and so a more flexible model.

    See Also
    --------
    Laplacian : Another kernel for histograms, which also takes negative values.

    Examples
    --------
    Only the first feature differs, and it adds `(1 - 3)^2 / (1 + 3) = 1`.

    >>> from kernelcore.kernels import Chi2
    >>> Chi2()([[1, 2, 0]], [[3, 2, 0]]).round(4)  # exp(-1)
    array([[0.3679]])
    """

    _is_exponential = True
    _learnable = (Learnable("gamma"),)

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        return Formula("chi2", check.real("gamma", self.gamma, at_least=0))


class AdditiveChi2(_HistogramKernel):
    """k(x, z) = -sum_k (x_k - z_k)^2 / (x_k + z_k): what `kernel="additive_chi2"` means."""

    is_pds = False

    def _formula(self, features: int) -> Formula:
        return Formula("additive_chi2")
