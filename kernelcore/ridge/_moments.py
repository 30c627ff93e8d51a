"""The landmark-sized sums from which a ridge model on landmarks follows."""

from dataclasses import dataclass, fields

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array, Samples
from kernelcore.ridge._landmarks import Landmarks, kernel_blocks


@dataclass(frozen=True)
class Moments:
    """Weighted sums over rows of 1, c, y, c c' and y c', where c holds a row's features."""

    mass: float
    features: Array
    targets: Array
    squares: Array
    products: Array

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Plan:
    """Whether rows are whitened before they are summed, and the directions that the model uses.

    Summing raw kernel values and whitening the sum takes a third of the work, but whitening then
    magnifies the sum's rounding. So it is done only where that stays far below the penalty.
    """

    landmarks: Landmarks
    whitener: Array
    whiten_rows: bool

    @classmethod
    def of(cls, landmarks: Landmarks, rows: int, mass: float, alpha: float) -> "Plan":
        count, values = len(landmarks.positions), landmarks.values
        if rows * count**2 > 1e10 and len(values):
            signal = mass / count * values
            rounding = np.finfo(float).eps * signal.max() * values.max() / values
            if (np.minimum(signal, rounding) <= 0.01 * (alpha + signal)).all():
                return cls(landmarks, landmarks.whitener[:, signal > rounding], False)
        return cls(landmarks, landmarks.whitener, True)

    def moments(
        self, X: Samples, y: Array, weights: Array, report: Report | None = None
    ) -> Moments:
        total = None
        for rows, block in kernel_blocks(self.landmarks.kernel, X, self.landmarks.references):
            c = block @ self.whitener if self.whiten_rows else block
            roots = np.sqrt(weights[rows])
            if (roots != 1).any():
                c *= roots[:, None]
            lines = np.vstack([roots, y[rows].reshape(len(rows), -1).T * roots])
            sums, totals = lines @ c, lines @ roots
            part = Moments(totals[0], sums[0], totals[1:], c.T @ c, sums[1:])
            total = part if total is None else total + part
            if report:
                report(rows[-1] + 1, 0)
        assert total is not None
        return total

    def solve(self, moments: Moments, alphas: Array, *, intercept: bool) -> tuple[Array, Array]:
        """Coefficients on the landmarks, one row for each target, and the intercepts."""
        if moments.mass == 0:
            raise ValueError("Every sample weight is zero; at least one must be positive.")
        centre, means = (
            sums * (intercept / moments.mass) for sums in (moments.features, moments.targets)
        )
        squares = moments.squares - np.outer(centre, moments.features)
        products = moments.products - np.outer(means, moments.features)
        if not self.whiten_rows:
            squares = self.whitener.T @ squares @ self.whitener
            products, centre = products @ self.whitener, centre @ self.whitener
        values, vectors = np.linalg.eigh(squares)
        shifted = values.clip(min=0) + alphas[:, None]
        solvable = shifted > 1e-14 * values.max(initial=0)
        w = products @ vectors / np.where(solvable, shifted, np.inf) @ vectors.T
        return w @ self.whitener.T, means - w @ centre
