"""Class labels and their weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets

from kernelcore._validation import parameters as check
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array


def encode_labels(y: ArrayLike | None, count: int) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    y = as_targets(y, count, numeric=False)
    try:
        classes = np.unique(y)
    except TypeError:
        raise ValueError("y mixes labels that cannot be compared, or has missing ones.") from None
    # The check is slow. Integers and text pass it, unless they are so many that it warns.
    if y.dtype.kind not in "biuU" or 2 * len(classes) > count:
        check_classification_targets(y)
    return classes, np.searchsorted(classes, y)


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Each class's factor on its samples' weights, which add up to `totals`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, dict):
        names = classes.tolist()
        unknown = [name for name in class_weight if name not in names]
        # A fold may lack a class; but then the classes that it has are all listed.
        if unknown and any(name not in class_weight for name in names):
            raise ValueError(
                f"class_weight names {unknown}, which are not among the classes {names}."
            )
        return np.array(
            [check.real(f"class_weight[{c!r}]", class_weight.get(c, 1), at_least=0) for c in names]
        )
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    share = totals.sum() / np.count_nonzero(totals)
    return np.divide(share, totals, out=np.zeros(len(classes)), where=totals > 0)
