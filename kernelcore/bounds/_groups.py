"""Groups of dependent samples, which take the place of single samples as independent draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array


def as_groups(name: str, groups: ArrayLike, n_samples: int) -> Array:
    expected = f"{name} must hold one label for each of the {n_samples} samples"
    if np.shape(groups) != (n_samples,):
        raise ValueError(f"{expected}; got the shape {np.shape(groups)}.")
    try:
        np.unique(labels := as_targets(groups, n_samples, numeric=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}, all of one type and none missing.") from error
    return labels


def as_unlabelled_groups(
    given: ArrayLike | None, groups: Array | None, unlabelled: Array | None
) -> Array | None:
    """Validate the groups of the unlabelled samples. `unlabelled` has an entry for each."""
    if groups is None or unlabelled is None:
        if given is not None:
            raise ValueError("unlabelled_groups needs both groups and unlabelled.")
        return None
    if given is None:
        raise ValueError(
            "With groups, unlabelled needs unlabelled_groups. Samples that depend on each other "
            "give no bound unless their groups are known."
        )
    new = as_groups("unlabelled_groups", given, len(unlabelled))
    old = set(groups.tolist())
    if not (old.isdisjoint(new.tolist()) and set(map(str, old)).isdisjoint(map(str, new.tolist()))):
        raise ValueError(
            "Some of unlabelled_groups are among groups. The bound needs groups that no fit has "
            "seen, with labels of their own."
        )
    return new


def group_means(losses: Array, groups: Array | None) -> Array:
    """Average each row of losses within the groups, in the order of their labels."""
    if groups is None:
        return losses
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.array([np.bincount(index, row) / sizes for row in losses])


def group_keywords(estimator: Any) -> list[str]:
    """Return the keywords under which the estimator's `fit` has a use for the groups."""
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    if isinstance(estimator, Pipeline):
        return [f"{name}__{key}" for name, step in estimator.steps for key in group_keywords(step)]
    if not hasattr(estimator, "cv"):
        return ["groups"] * has_fit_parameter(estimator, "groups")
    # scikit-learn's splitters warn of groups that they ignore. Others may not declare their needs.
    if type(splitter := estimator.cv).__module__.startswith("sklearn."):
        return list(get_routing_for_object(splitter).consumes("split", ["groups"]))
    return ["groups"] * hasattr(splitter, "get_n_splits")
