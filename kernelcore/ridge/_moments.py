"""Ridge regression on landmarks, through normal equations that are summed over chunks of rows.

With the whitened features c(x) = k(x, landmarks) W, the model is an ordinary ridge regression:

    (sum_i w_i c_i c_i' + alpha I) beta = sum_i w_i y_i c_i,

where c and y are centred if there is an intercept. The landmarks' coefficients are W beta. The size
of the sums depends only on the number of landmarks.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.types import Array
from kernelcore.ridge._landmarks import Landmarks, kernel_blocks


@dataclass(frozen=True)
class Moments:
    """The weighted sums of 1, c, y, c c' and y c' over some rows, where c is a row's features.

    The targets y are measured from `origin`, one of them, so that an offset costs no digits.
    """

    origin: Array
    total_weight: float
    sum_c: Array
    sum_y: Array
    sum_cc: Array
    sum_yc: Array

    def __add__(self, other: "Moments") -> "Moments":
        if self.total_weight < other.total_weight:
            return other + self
        other = other.measured_from(self.origin)
        sums = (getattr(self, f.name) + getattr(other, f.name) for f in fields(self)[1:])
        return Moments(self.origin, *sums)

    def measured_from(self, origin: Array) -> "Moments":
        shift = self.origin - origin
        sum_y = self.sum_y + shift * self.total_weight
        sum_yc = self.sum_yc + np.outer(shift, self.sum_c)
        return replace(self, origin=origin, sum_y=sum_y, sum_yc=sum_yc)


class NormalEquations:
    """Accumulates the moments of the rows, and solves the normal equations from them.

    If `whiten_rows`, each row is multiplied by `whitener` before it is summed. Summing the raw
    kernel values and whitening the sum takes a third of the work, but whitening then magnifies the
    sum's rounding errors. So we do that only where the errors stay far below the penalty.
    """

    def __init__(
        self, landmarks: Landmarks, n_rows: int, total_weight: float, alpha: float
    ) -> None:
        self.landmarks, self.whitener, self.whiten_rows = landmarks, landmarks.whitener, True
        n_landmarks, values = len(landmarks.positions), landmarks.values
        if n_rows * n_landmarks**2 > 1e10 and len(values):
            # For each eigenvector of the landmarks' matrix, estimate its eigenvalue in the sum of c
            # c', and the rounding error that whitening afterwards would leave there.
            signal = total_weight / n_landmarks * values
            rounding_errors = np.finfo(float).eps * signal.max() * values.max() / values
            if (np.minimum(signal, rounding_errors) <= 0.01 * (alpha + signal)).all():
                self.whitener, self.whiten_rows = self.whitener[:, signal > rounding_errors], False

    def moments(
        self, X: SampleSet, y: Array, weights: Array | float, report: Report | None = None
    ) -> Moments:
        total, weights = None, np.broadcast_to(weights, len(y))
        for rows, block in kernel_blocks(self.landmarks.kernel, X, self.landmarks.references):
            c = block @ self.whitener if self.whiten_rows else block
            sqrt_weights = np.sqrt(weights[rows])
            if (sqrt_weights != 1).any():
                c *= sqrt_weights[:, None]
            targets = y[rows].reshape(len(rows), -1)
            origin = targets[sqrt_weights.argmax()].copy()
            weighted_1y = np.vstack([sqrt_weights, (targets - origin).T * sqrt_weights])
            sums, totals = weighted_1y @ c, weighted_1y @ sqrt_weights
            part = Moments(origin, totals[0], sums[0], totals[1:], c.T @ c, sums[1:])
            total = part if total is None else total + part
            if report:
                report(rows[-1] + 1, 0)
        assert total is not None
        return total

    def solve(self, moments: Moments, alphas: Array, *, intercept: bool) -> tuple[Array, Array]:
        """Return the landmarks' coefficients, with a row for each target, and the intercepts."""
        if not intercept:
            moments = moments.measured_from(np.zeros(len(alphas)))
        share = intercept / moments.total_weight  # Without an intercept, nothing is centred.
        mean_c, mean_y = share * moments.sum_c, share * moments.sum_y
        sum_cc = moments.sum_cc - np.outer(mean_c, moments.sum_c)
        sum_yc = moments.sum_yc - np.outer(mean_y, moments.sum_c)
        if not self.whiten_rows:
            sum_cc = self.whitener.T @ sum_cc @ self.whitener
            sum_yc, mean_c = sum_yc @ self.whitener, mean_c @ self.whitener
        values, vectors = np.linalg.eigh(sum_cc)
        shifted = values.clip(min=0) + alphas[:, None]
        solvable = shifted > 1e-14 * values.max(initial=0)
        beta = sum_yc @ vectors / np.where(solvable, shifted, np.inf) @ vectors.T
        return beta @ self.whitener.T, moments.origin + (mean_y - beta @ mean_c)
