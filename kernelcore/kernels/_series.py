"""The global alignment kernel on time series."""

import math
from types import MappingProxyType

import numpy as np
from scipy.spatial.distance import pdist

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import derived_from
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._log_normalized import LogNormalizedGram
from kernelcore.kernels._series_input import as_series

# The median distance is that among this many steps.
_MEDIAN_SAMPLE = 500


@with_descriptions(KERNEL_DESCRIPTIONS)
class GlobalAlignment(Kernel):
    """The global alignment kernel, which compares time series under all ways of warping time.

    With `g = exp(-|x_i - z_j|^2 / (2 sigma^2))` for two steps, it is ::

        k(x, z) = sum over all alignments of the product over their pairs (i, j) of g / (2 - g).

    An alignment is a path from the first steps to the last that advances in one series or in both,
    as in dynamic time warping. The kernel is positive definite. Its values grow or shrink
    exponentially with the lengths, and overflow from about 400 steps on, so use `normalized()`.
    That form never overflows, and equals tslearn's `cdist_gak`. One value takes time in proportion
    to the product of the two lengths.

    A series is an array of shape `(n_steps,)` or `(n_steps, n_channels)`, with 1 to 100,000 steps.
    The samples are a list of such arrays, of any lengths, or one 2-D or 3-D array in which shorter
    series are padded at the end with NaN. Kernel values are float64.

    {evaluation}

    Parameters
    ----------
    sigma : float or None, default=None
        The distance at which two steps cease to be similar, from 1e-150 to 1e150. A smaller value
        gives a more flexible model. None means the median distance between steps, times the square
        root of the greatest length. A learner works that out from its training samples, and keeps
        it in `kernel_`. `k(X)` takes it from `X`. `k(X, Y)` raises a `ValueError` if the two sets
        give different values.

    See Also
    --------
    RBF : Compares series of equal length step by step, and is much faster.

    Examples
    --------
    The second series is the first with one step repeated.

    >>> from kernelcore.kernels import GlobalAlignment
    >>> GlobalAlignment(sigma=1).normalized()([[1, 2, 3]], [[1, 2, 2, 3], [0, -1]]).round(3)
    array([[0.76, 0.  ]])
    """

    _traits = Traits(as_series, is_thread_safe=True)
    _data_defaults = MappingProxyType({"sigma": lambda X: _median_rule(as_series(X))})

    def __init__(self, sigma: float | None = None) -> None:
        self.sigma = sigma

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return core.alignment(*self._sides(X, Y, normalized=False))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        left, right = self._sides(X, Y, normalized=True)
        return LogNormalizedGram(core.alignment(left, right), left.log_norms, right.log_norms)

    def _sides(
        self, X: Samples, Y: Samples | None, *, normalized: bool
    ) -> tuple[core.AlignedSeries, core.AlignedSeries]:
        def right_side(samples: Samples) -> tuple[core.AlignedSeries, float, int]:
            series = as_series(samples, "X" if Y is None else "Y")
            sigma = _median_rule(series) if self.sigma is None else self.sigma
            sigma = check.real("sigma", sigma, at_least=1e-150, at_most=1e150)
            return _prepared(series, sigma, normalized), sigma, series[0].shape[1]

        if Y is None:
            both = right_side(X)[0]
            return both, both
        right, sigma, n_channels = derived_from(Y, (self, normalized), right_side)
        queries = as_series(X)
        if queries[0].shape[1] != n_channels:
            raise ValueError(f"X has {queries[0].shape[1]} channels, but Y has {n_channels}.")
        if self.sigma is None and (other := _median_rule(queries)) != sigma:
            raise ValueError(
                f"The default sigma is {other!r} for X but {sigma!r} for Y. To compare two sets, "
                "give GlobalAlignment a sigma, such as the one for the training series."
            )
        return _prepared(queries, sigma, normalized), right


def _prepared(series: list[Array], sigma: float, normalized: bool) -> core.AlignedSeries:
    starts = np.cumsum([0, *map(len, series)])
    return core.AlignedSeries(np.concatenate(series), starts, sigma, normalized)


def _median_rule(series: list[Array]) -> float:
    steps = np.concatenate(series)
    chosen = np.random.RandomState(0).permutation(len(steps))[:_MEDIAN_SAMPLE]
    unit = np.abs(steps[chosen]).max() or 1.0  # which keeps the squares in range
    distances = pdist(steps[chosen] / unit) * unit
    # Where most steps are equal, as in a series of rare events, the others set the scale.
    if not len(distances) or np.median(distances) == 0:
        distances = distances[distances > 0] if distances.any() else np.ones(1)
    return float(np.median(distances)) * math.sqrt(max(map(len, series)))
