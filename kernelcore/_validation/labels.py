"""Class labels and their weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets

from kernelcore._validation import parameters as check
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array


def encode_labels(y: ArrayLike | None, n_samples: int) -> tuple[Array, Array]:
    """Return the sorted classes, and the index of each sample's class among them."""
    y = as_targets(y, n_samples, numeric=False)
    try:
        classes = np.unique(y)
    except TypeError:
        raise ValueError("y mixes labels that cannot be compared, or has missing ones.") from None
    # scikit-learn's check is slow. Integers and strings always pass it, so it runs on them only
    # when there are so many classes that it may warn.
    if y.dtype.kind not in "biuU" or 2 * len(classes) > n_samples:
        check_classification_targets(y)
    return classes, np.searchsorted(classes, y)


def class_weights(class_weight: Any, classes: Array, class_totals: Array) -> Array:
    """Return the factor by which each class multiplies its samples' weights.

    `class_totals` holds the sum of the sample weights of each class.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, dict):
        names = classes.tolist()
        unknown = [name for name in class_weight if name not in names]
        # A cross-validation fold may lack a class. So an unknown name is an error only if some
        # class that is present has no entry.
        if unknown and any(name not in class_weight for name in names):
            raise ValueError(
                f"class_weight names {unknown}, which are not among the classes {names}."
            )
        return np.array(
            [check.real(f"class_weight[{c!r}]", class_weight.get(c, 1), at_least=0) for c in names]
        )
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    mean_total = class_totals.sum() / np.count_nonzero(class_totals)
    return np.divide(mean_total, class_totals, out=np.zeros(len(classes)), where=class_totals > 0)
