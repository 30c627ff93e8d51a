"""Kernel density estimation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore._backends.placement import warn_that_it_stays
from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.estimator import Estimator
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._runtime.progress import progress_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.tables import is_pandas, on_host
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.density._bandwidth import LARGEST, SMALLEST, choose_bandwidth
from kernelcore.density._means import KernelMeans
from kernelcore.density._profiles import PROFILES

_IGNORED = {
    **dict.fromkeys(("algorithm", "breadth_first", "leaf_size"), "here: the method is automatic"),
    **dict.fromkeys(("atol", "rtol"), "here: the density is never approximated"),
    "metric_params": "on the Euclidean metric. To scale the features, give each a bandwidth",
}


def _is_bandwidth(model: Any, value: Any) -> bool:
    has_shape = np.shape(value) in ((), model.X_fit_.shape[1:])
    is_float = np.asarray(value).dtype == np.float64
    return has_shape and is_float and bool(np.all((value >= SMALLEST) & (value <= LARGEST)))


@with_descriptions(LEARNER_DESCRIPTIONS)
class KernelDensity(Estimator):
    """Kernel density estimation, whose logarithm stays accurate far into the tails.

    The density is `p(x) = sum_i w_i k(|(x - x_i) / h|) / c`, where `h` is the bandwidth and `c`
    makes it integrate to one. It takes memory in proportion to the data.

    Parameters
    ----------
    bandwidth : float, array-like of shape (n_features,), "scott", "silverman" or "loo", default=1.0
        The width `h` of the kernel, or one for each feature, from 1e-100 to 1e100. "scott" and
        "silverman" are scikit-learn's rules, which read only the shape of `X`, and so suit
        standardised features. "loo" finds the single bandwidth of the greatest leave-one-out
        likelihood, where each row is left out together with its copies.
    algorithm : str, default="auto"
        It is accepted for scikit-learn's sake. Setting it has no effect, and warns.
    kernel : str, default="gaussian"
        The function `k(r)`: "gaussian" is `exp(-r^2 / 2)` and "exponential" is `exp(-r)`. The
        others are zero from `r = 1` on. Below that, "tophat" is 1, "epanechnikov" is `1 - r^2`,
        "linear" is `1 - r` and "cosine" is `cos(pi r / 2)`.
    metric : str, default="euclidean"
        It must be "euclidean", or its other name "l2".
    atol : float, default=0
        As `algorithm`. The density is never approximated.
    rtol : float, default=0
        As `atol`.
    breadth_first : bool, default=True
        As `algorithm`.
    leaf_size : int, default=40
        As `algorithm`.
    metric_params : dict or None, default=None
        As `algorithm`.
    verbose : bool or int, default=False
        Whether to show the progress of `score_samples`, and of the search for a bandwidth.

    Attributes
    ----------
    bandwidth_ : float or ndarray of shape (n_features,)
        The bandwidth in use.
    kernel_ : str
        The name of the kernel in use.
    X_fit_ : ndarray of shape (n_samples, n_features)
        A copy of the training samples, in float64.
    sample_weight_ : ndarray of shape (n_samples,)
        Their weights.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    Examples
    --------
    >>> import kernelcore as kc
    >>> model = kc.KernelDensity(bandwidth=0.5).fit([[0], [1], [1]])
    >>> model.score_samples([[1], [101]]).round(3).tolist()
    [-0.566, -20000.631]
    """

    _declared_fields = fields.declare(
        X_fit_=fields.numbers("n", "features"),
        sample_weight_=fields.numbers(
            "n", should_be=("non-negative and not all zero", lambda _, w: w.any() and w.min() >= 0)
        ),
        bandwidth_=fields.value(should_be=("a bandwidth, or one for each feature", _is_bandwidth)),
        kernel_=fields.value(should_be=("a kernel's name", lambda _, name: name in [*PROFILES])),
        n_features_in_=fields.value(),
        feature_names_in_=fields.array("features", required=False),
    )

    def __init__(
        self,
        *,
        bandwidth: float | str | ArrayLike = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Store the samples, and choose the bandwidth.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples.
        y : object, default=None
            It is not used, and is accepted so that pipelines can pass it.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. None gives every sample the same.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid.
        TypeError
            If `X` is sparse.
        """
        self.kernel_ = check.choice("kernel", self.kernel, PROFILES)
        check.choice("metric", self.metric, ("euclidean", "l2"))
        verbose = check.verbosity(self.verbose)
        warn_if_set(self, _IGNORED)
        warn_that_it_stays("KernelDensity")
        self.X_fit_ = self._validate_samples(X, reset=True).copy()
        self.sample_weight_ = as_weights(sample_weight, len(self.X_fit_)).copy()
        setting: Any = self.bandwidth
        names = list(getattr(self, "feature_names_in_", ()))
        if is_pandas(setting) and set(setting.index) == set(names):
            setting = setting.loc[names]
        self.bandwidth_ = choose_bandwidth(
            setting, PROFILES[self.kernel_], self.X_fit_, self.sample_weight_, verbose
        )
        return self

    def score_samples(self, X: Samples) -> Array:
        """Compute the logarithm of the density at each sample.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The points at which to evaluate the density.

        Returns
        -------
        ndarray of shape (n_queries,)
            The logarithms. One is `-inf` where no training sample is within a compact kernel.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid, or has other features than the training data.
        KernelOverflowError
            If the square of a distance in bandwidths is too large for float64.
        """
        check_is_fitted(self)
        X, profile = self._validate_samples(X, reset=False), PROFILES[self.kernel_]
        means = get_or_build(
            self,
            ("bandwidth_", "X_fit_", "sample_weight_"),
            None,
            lambda: KernelMeans(profile, self.bandwidth_, self.X_fit_, self.sample_weight_),
        )
        with progress_bar(self.verbose, self, len(X), " queries") as report:
            return means.logarithms(X, report) - profile.log_integral(self.bandwidth_, X.shape[1])

    def score(self, X: Samples, y: Any = None) -> float:
        """Compute the log-likelihood of the samples.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The samples.
        y : object, default=None
            It is not used, and is accepted so that pipelines can pass it.

        Returns
        -------
        float
            The sum of `score_samples(X)`.
        """
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw samples from the density.

        Parameters
        ----------
        n_samples : int, default=1
            The number of samples to draw.
        random_state : int, RandomState or None, default=None
            The seed. Under the Gaussian and the tophat, it gives the samples that it gives in
            scikit-learn, which cannot draw from the other kernels.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The samples.
        """
        check_is_fitted(self)
        count, d = check.integer("n_samples", n_samples, at_least=0), self.X_fit_.shape[1]
        check.seed(random_state)
        rng = check_random_state(random_state)
        ends = np.cumsum(self.sample_weight_ / self.sample_weight_.max())
        centres = self.X_fit_[ends.searchsorted(rng.uniform(size=count) * ends[-1], "right")]
        directions = rng.normal(size=(count, d))
        lengths = np.linalg.norm(directions, axis=1)
        stretch = PROFILES[self.kernel_].radii(lengths, d, rng) / lengths
        samples: Array = centres + directions * stretch[:, None] * self.bandwidth_
        return samples

    def _validate_samples(self, X: Samples, *, reset: bool) -> Array:
        rows = as_vectors(table := on_host(X), sparse=False)
        validate_data(self, table, skip_check_array=True, reset=reset)
        return np.asarray(rows, np.float64)
