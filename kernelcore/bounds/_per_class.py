"""The bounds on the error of each class. docs/bounds.md has the proofs.

A draw is a group, or a sample if there are no groups. A class's losses are those of the draws that
hold it.
"""

from collections.abc import Callable

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.bounds._groups import group_means
from kernelcore.bounds._single_split import upper_limit

Theorem = Callable[[list[Array], Array | None, float], float]


def losses_of_draws(errors: list[Array], groups: Array | None, chosen: Array) -> list[Array]:
    """Average the errors of the chosen samples within their groups.

    Each of `errors` is about the last samples of `groups` and `chosen`.
    """
    losses = []
    for each in errors:
        last = slice(-each.shape[1], None)
        kept = chosen[last]
        losses.append(group_means(each[:, kept], None if groups is None else groups[last][kept]))
    return losses


def class_bound(
    theorem: Theorem,
    errors: list[Array],
    groups: Array | None,
    is_member: Array,
    is_lost: Array | None,
    delta: float,
) -> float:
    """Bound the error of one class, which `is_member` flags among the samples of all test sets.

    `is_lost` flags the unlabelled draws in which the scored model predicts the class for a sample,
    and the certified model does not.
    """
    losses = losses_of_draws(errors, groups, is_member)
    if not losses[-1].size:
        return 1.0
    if is_lost is None:
        return float(np.clip(theorem(losses, None, delta), 0, 1))
    least_frequency = 1 - upper_limit(group_means(is_member[None], groups)[0] == 0, delta / 3)
    added = upper_limit(is_lost, delta / 3) / least_frequency if least_frequency else np.inf
    return float(min(max(theorem(losses, None, delta / 3), 0) + added, 1))
