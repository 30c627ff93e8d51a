"""The best constant answer, with whose error a certificate's bound is compared."""

from typing import Any

import numpy as np

from kernelcore._validation.types import Array


def best_constant(
    y: Array, tolerance: float | None, weights: Array | None = None
) -> tuple[Any, float | None]:
    """Return the answer that errs on the least weight of the samples, and that share.

    Both are None for a regressor with several targets, where that needs a search over boxes.
    """
    y, weights = y.reshape(len(y), -1), np.ones(len(y)) if weights is None else weights
    if tolerance is None:
        codes: dict[Any, int] = {}
        labels = y[:, 0].tolist() if y.shape[1] == 1 else map(tuple, y.tolist())
        hits = np.bincount([codes.setdefault(label, len(codes)) for label in labels], weights)
        answer = list(codes)[hits.argmax()]
    elif y.shape[1] == 1:
        # Some best interval of length 2 tolerance starts at a target.
        order = np.argsort(y[:, 0])
        targets, totals = y[order, 0], np.r_[0, np.cumsum(weights[order])]
        answers = []
        # Rounding decides about a target at the very edge, so both cases are tried and counted.
        for length in 2 * tolerance * np.array([1 - 1e-9, 1 + 1e-9]):
            ends = np.searchsorted(targets, targets + length, side="right")
            start = (totals[ends] - totals[:-1]).argmax()
            answers.append(float(targets[start] + targets[ends[start] - 1]) / 2)
        hits = np.array([weights[np.abs(each - y[:, 0]) <= tolerance].sum() for each in answers])
        answer = answers[hits.argmax()]
    else:
        return None, None
    return answer, max(float((weights.sum() - hits.max()) / weights.sum()), 0.0)


def compare_with_constant(answer: Any, error: float | None, bound: float) -> list[str]:
    """Return a report's line on the constant answer, or no line if that is not known."""
    if error is None:
        return []
    shown = f"{answer:.6g}" if isinstance(answer, float) else repr(answer)
    line = f"The best constant answer, {shown}, has an error of {error:.1%} on these samples."
    return [line + " The bound does not show that the model is better." * (bound >= error)]
