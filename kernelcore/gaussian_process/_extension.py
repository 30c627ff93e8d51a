"""What `partial_fit` takes over from a fitted model: its data and, where possible, its factor."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.gaussian_process.kernels import Kernel as ScikitLearnKernel

from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._exact import extend_with_jitter, factorise_cheaply
from kernelcore.gaussian_process._low_rank import LowRankCholesky
from kernelcore.gaussian_process._prior import Prior
from kernelcore.gaussian_process._selection import DEFAULT_ALPHA
from kernelcore.gaussian_process._training_data import (
    joined_noise,
    joined_samples,
    variances_per_sample,
)
from kernelcore.kernels import Kernel
from kernelcore.linalg import Cholesky


class EarlierFit(NamedTuple):
    """A Cholesky factor, with the noise that was asked for and the noise with any jitter."""

    factor: Cholesky
    requested: Array
    used: Array

    @classmethod
    def of(cls, model: Any) -> "EarlierFit | None":
        """Return None unless the model holds a factor that belongs to its present kernel."""
        posterior = model._posterior()
        # Reading the property would compute a factor that the model does not hold yet.
        factor = getattr(vars(posterior).get("uncertainty"), "factor", None)
        if not isinstance(factor, Cholesky) or not _are_equal(model.kernel_, model._kernel_of_fit):
            return None
        X, _, noise = model._data()
        return cls(factor, noise + Prior(posterior.kernel).noise(X), model._noise)

    def factorise(
        self, signal: Kernel, X: Samples, noise: Array, limit: float
    ) -> tuple[Cholesky | LowRankCholesky, Array]:
        """Like `factorise_cheaply`, for samples that begin with the earlier ones."""
        size = self.factor.size
        # If the new samples are the majority, the earlier factor saves at most an eighth.
        if len(noise) > 2 * size or not np.array_equal(noise[:size], self.requested):
            return factorise_cheaply(signal, X, noise, limit)
        return extend_with_jitter(signal, X, noise, limit, self.factor, self.used)


def _are_equal(a: Any, b: Any) -> bool:
    """Compare a kernel or a parameter with a deep copy. Other objects count as different."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Kernel | ScikitLearnKernel):
        return _are_equal(a.get_params(deep=False), b.get_params(deep=False))
    if isinstance(a, dict):
        return _are_equal(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_are_equal, a, b))
    is_plain = isinstance(a, np.ndarray | np.generic | int | float | str | slice | range)
    return is_plain and np.array_equal(a, b)


def joined_data(
    model: Any, X: Samples, y: Array, noise: Any
) -> tuple[Samples, Array, Array | None]:
    """Return the model's samples, targets and noise followed by new ones, in the user's units."""
    old = model.y_train_ * model._y_train_std + model._y_train_mean
    if y[0].size != old[0].size:
        raise ValueError(f"y has {y[0].size} targets, but the model was fitted on {old[0].size}.")
    return (
        joined_samples(model._stored_samples(), X),
        np.concatenate([old, y.reshape(-1, *old.shape[1:])]),
        joined_noise(model._sample_noise, len(old), noise, len(y)),
    )


def alpha_after_adding(model: Any, n_samples: int) -> Array:
    """Return alpha for the old and new samples. A default that the fit has rescaled stays so."""
    if np.size(model.alpha) not in (1, n_samples):
        raise ValueError(
            f"alpha has {np.size(model.alpha)} values, but there would be {n_samples} samples. "
            "Pass the variances as noise to fit and partial_fit, or set an alpha for all samples."
        )
    alpha = variances_per_sample("alpha", model.alpha, n_samples)
    is_default = (alpha == DEFAULT_ALPHA).all() and np.ptp(model._alpha) == 0
    return np.full(n_samples, model._alpha[0]) if is_default else alpha
