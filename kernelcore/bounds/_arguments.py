"""Validation of the arguments that several bounds have in common."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from kernelcore._validation import parameters as check
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array
from kernelcore.kernels import Kernel, White


def as_delta(delta: object) -> float:
    return check.real("delta", delta, above=0, below=1)


def as_margins(margins: ArrayLike) -> Array:
    if np.ndim(margins) != 1:
        raise ValueError(
            f"margins must be one number for each sample; got shape {np.shape(margins)}."
        )
    return check_array(margins, ensure_2d=False, dtype=np.float64, input_name="margins")


def class_indices(classes: Array, y: ArrayLike | None, n_samples: int) -> Array:
    """Validate the labels, and convert them to indices into `classes`."""
    y = as_targets(y, n_samples, numeric=False)
    if not np.isin(y, classes).all():
        raise ValueError(
            f"y has labels that are not among the training data's, {classes.tolist()[:10]}."
        )
    return np.searchsorted(classes, y)


def final_step(estimator: Any) -> Any:
    """Return the last step of a pipeline, however deeply nested, or else the estimator itself."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def described(model: object) -> str:
    """Name a model's class in an error, so that it is not mistaken for a namesake of ours."""
    is_theirs = type(model).__module__.startswith("sklearn.")
    return "scikit-learn's " * is_theirs + type(model).__name__


def require_pds(kernel: object) -> None:
    if not isinstance(kernel, Kernel):
        raise ValueError(f"kernel must be a kernel object, such as kernels.RBF(); got {kernel!r}.")
    if not kernel.is_pds:
        raise ValueError(
            f"{kernel!r} is not known to be positive definite (PDS), and the bound needs that."
        )
    if any(isinstance(part, White) for part in kernel._parts()):
        raise ValueError(
            f"{kernel!r} has white noise, whose value is no function of two samples, and the bound "
            "needs one."
        )
