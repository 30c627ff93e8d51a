"""The dual problem that all five SVMs reduce to, and its feasible starting points.

    minimise    a'Ka / 2 + p'a + epsilon |a|_1
    subject to  lower <= a <= upper, with the sum of a fixed within each of one or two groups.

The variables are signed. In LIBSVM's notation a_i = y_i alpha_i, so the matrix is K and not Q. For
SVR, a_i is the difference of a sample's two LIBSVM variables, and epsilon |a|_1 replaces their sum.
"""

from dataclasses import dataclass

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array

# The `Dual.parts` of a single problem whose variables are those of the first segment.
SINGLE_PROBLEM = np.array([[[0, 0, 0], [-1, 0, 0]]])


@dataclass(frozen=True)
class Layout:
    """The order of the dual variables, which are grouped into consecutive segments.

    Variable j belongs to the training sample `samples[j]`, and segment s consists of the variables
    `starts[s]:starts[s + 1]`. A classifier has one segment for each class, NuSVR has one for each
    sign, and the other SVMs have a single segment.
    """

    samples: Array
    starts: Array

    @classmethod
    def from_segments(cls, *segments: Array) -> "Layout":
        return cls(np.concatenate(segments), np.cumsum([0, *map(len, segments)]))

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)


@dataclass(frozen=True)
class Dual:
    """One or more dual problems over the same `Layout`, such as one for each pair of classes.

    The variables of all problems are stored in one array `a`, which is laid out like
    `dual_coef_`. It has n_classes - 1 rows for a classifier, and otherwise one.

    Attributes:
        parts: An array of shape (n_problems, 2, 3). A problem has one or two parts, such as its
            two classes. Each is (segment, offset into p, lower and upper, offset into the
            flattened `a`). A segment of -1 means that there is no second part.
        p: The linear term.
        lower: The lower bound of each variable.
        upper: The upper bound of each variable.
        epsilon: The coefficient of |a|_1.
        group_sums: If None, the variables of each problem sum to zero. Otherwise each part has its
            own equality constraint, as in the nu formulations: the first part of problem i sums
            to group_sums[i], and the second to -group_sums[i].
        needs_sums: A flag for each entry of p. The solver returns (K a)_i for flagged variables.
        is_reported: Whether the user sees the solution. If not, it still meets the tolerance, but
            its KKT gap may be an upper bound, and its rho may come from float32 gradients.
    """

    parts: Array
    p: Array
    lower: Array
    upper: Array
    epsilon: float = 0.0
    group_sums: Array | None = None
    needs_sums: Array | None = None
    is_reported: bool = True

    def feasible_start(self, layout: Layout, guess: Array | None = None) -> Array:
        """Return a feasible point that keeps as much of `guess` as it can. It may overwrite
        `guess`.
        """
        shape = max(1, len(layout.sizes) - 1), len(layout.samples)
        a = np.zeros(shape) if guess is None else np.ascontiguousarray(guess)
        if guess is not None or self.group_sums is not None:
            core.make_feasible(
                self.parts, layout.starts, self.lower, self.upper, a, self.group_sums
            )
        return a
