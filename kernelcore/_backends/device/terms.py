"""The terms of a kernel expression on a device, and the interface that all its parts share.

Positions are tensors of int64 on the device. Blocks are always computed in float64, so PyTorch's
settings for TF32 and half precision have no effect on them.
"""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kernelcore._backends.device.formulas import MAPS, joined, metric_values
from kernelcore._backends.device.routes import calling_triton, fused_module
from kernelcore._native import core
from kernelcore._runtime.slices import slices

# A block has at most this many entries, which take 256 MB, and so have the rows gathered for it.
BLOCK_ENTRIES = 2**25
# The plain route sums over this many terms in one block. The number is fixed, so that the order of
# the additions does not depend on the free memory.
TERMS_PER_BLOCK = 4096
# A row whose half norm exceeds this is far from the centre. See `GaussianTerm`.
_FAR_HALF_NORM = 1024.0


class Part(ABC):
    """A kernel that is bound to a left and a right side."""

    # Whether `apply` stores no block, and gains from float32.
    is_fused = False

    @abstractmethod
    def block(self, rows: Tensor, columns: Tensor) -> Tensor: ...

    def apply(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor:
        """Return K(outer, summed) @ vectors, where `vectors` has a row for each summed sample."""
        total = vectors.new_zeros(len(outer), vectors.shape[1])
        for terms in slices(len(summed), TERMS_PER_BLOCK):
            total += self.block(outer, summed[terms]) @ vectors[terms]
        return total


class Rows:
    """One side's samples on the device, and the forms that terms derive from them on first use."""

    def __init__(self, values: Tensor) -> None:
        self.values = values
        self.of_type = functools.cache(values.to)
        self._centred: dict[tuple[Any, ...], Centred] = {}

    def at(self, positions: Tensor) -> Tensor:
        return self.values[positions].double()

    def bands(self, count: int, n_columns: int = 1) -> list[slice]:
        """Cut so many positions into slices whose rows, and whose blocks, have the allowed size."""
        return slices(count, BLOCK_ENTRIES // max(self.values.shape[1], n_columns))

    @functools.cached_property
    def centre(self) -> Tensor:
        """The median of some rows, which outliers do not move."""
        sample = self.values[:: -(-len(self.values) // 255)].double()
        return sample.sort(dim=0).values[len(sample) // 2]

    def centred(self, key: Any, centre: Tensor, scales: Tensor, dtype: torch.dtype) -> "Centred":
        if (key, dtype) not in self._centred:
            # Neither branch makes a temporary copy of the rows.
            if dtype == torch.float64:
                rows = self.values.to(dtype, copy=True).sub_(centre).mul_(scales)
            else:
                rows = self.centred(key, centre, scales, torch.float64).rows.to(dtype)
            halves = torch.linalg.vector_norm(rows, dim=1) ** 2 / 2
            self._centred[key, dtype] = Centred(rows, halves)
        return self._centred[key, dtype]


class Centred(NamedTuple):
    """Centred, scaled rows and half of their squared norms."""

    rows: Tensor
    halves: Tensor


class Term(Part):
    """A formula of the core's table."""

    def __init__(self, formula: Any, left: Rows, right: Rows) -> None:
        self._formula, self._left, self._right = formula, left, right
        self._metric, self._device = core.kernel_metrics()[formula.name], right.values.device
        self._weights = None if formula.gammas is None else self._tensor(formula.gammas)

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float64, device=self._device)

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        X, Z, formula = self._left.at(rows), self._right.at(columns), self._formula
        gamma = formula.gamma
        if self._metric == "squared" and self._weights is None and gamma > 0:
            # Moving a power of two from gamma into the rows is exact, and keeps squares in range.
            degree = 2 if formula.name == "gaussian" else 1
            exponent = min(math.frexp(gamma)[1] // degree, 1023)
            X, Z = X.mul_(2.0**exponent), Z.mul_(2.0**exponent)
            gamma = math.ldexp(gamma, -degree * exponent)
        sums = metric_values(self._metric, X, Z, self._weights)
        return MAPS[formula.name](sums, gamma, *formula.parameters)


class PolynomialTerm(Term):
    """The linear kernel, or a polynomial one."""

    def __init__(self, formula: Any, left: Rows, right: Rows) -> None:
        super().__init__(formula, left, right)
        self._is_linear, self._fused = formula.name == "linear", fused_module(self._device)
        constants = (1, 0, 1) if self._is_linear else (formula.gamma, *formula.parameters)
        self._constants, self._degree = self._tensor(constants[:2]), int(constants[2])
        self.is_fused = bool(self._fused) and self._degree == constants[2] <= self._fused.MAX_DEGREE

    def apply(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor:
        # X (Z' V) takes fewer operations than (X Z') V, unless there are many vectors.
        n_entries, n_rows = len(outer) * len(summed), len(outer) + len(summed)
        if self._is_linear and n_rows * vectors.shape[1] < n_entries:
            return self._through_weights(outer, summed, vectors)
        if not self.is_fused:
            return super().apply(outer, summed, vectors, float32)
        dtype = torch.float32 if float32 else torch.float64
        X, Z = self._left.of_type(dtype), self._right.of_type(dtype)
        # The half norms are not read.
        sides = (X, X, outer), (Z, Z, summed)
        with calling_triton():
            return self._fused.fused_product(*sides, self._degree, self._constants, vectors)

    def _through_weights(self, outer: Tensor, summed: Tensor, vectors: Tensor) -> Tensor:
        X, Z = self._left, self._right
        terms = (Z.at(summed[band]).T @ vectors[band] for band in Z.bands(len(summed)))
        weights = functools.reduce(torch.add, terms)
        return joined([X.at(outer[band]) @ weights for band in X.bands(len(outer))])


class GaussianTerm(Term):
    """The Gaussian kernel as exp(x.z - |x|^2 / 2 - |z|^2 / 2), on centred and scaled rows.

    The exponent's rounding error grows with the two norms. If z is near the centre, then either x
    is fairly near too, or it is so far from z that the value is zero in any case. The columns of
    the other z come from direct differences.
    """

    def __init__(self, formula: Any, left: Rows, right: Rows) -> None:
        super().__init__(formula, left, right)
        self._fused = fused_module(self._device)
        self.is_fused = bool(self._fused)
        gammas = self._tensor(formula.gamma) if self._weights is None else self._weights
        self._scales = gammas.sqrt() * math.sqrt(2)
        # A side that serves several terms is centred and scaled once for each of these keys.
        self._key = id(right), formula.gamma if formula.gammas is None else formula.gammas.tobytes()

    def _centred(self, dtype: torch.dtype) -> tuple[Centred, Centred]:
        arguments = self._key, self._right.centre, self._scales, dtype
        return self._left.centred(*arguments), self._right.centred(*arguments)

    @functools.cached_property
    def _is_far(self) -> Tensor | None:
        """A mask of the right side's rows that need direct differences, or None if none do."""
        is_far = ~(self._centred(torch.float64)[1].halves <= _FAR_HALF_NORM)
        return is_far if is_far.any() else None

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        left, right = self._centred(torch.float64)
        values = left.rows[rows] @ right.rows[columns].T
        values.sub_(left.halves[rows, None]).sub_(right.halves[columns]).clamp_(max=0).exp_()
        if self._is_far is not None:
            far = self._is_far[columns].nonzero()[:, 0]
            values[:, far] = super().block(rows, columns[far])
        if self._left is self._right:
            values.masked_fill_(rows[:, None] == columns, 1)
        return values

    def apply(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor:
        if not self.is_fused:
            return super().apply(outer, summed, vectors, float32)
        if self._is_far is None:
            return self._near_product(outer, summed, vectors, float32)
        is_far = self._is_far[summed]
        far, near = is_far.nonzero()[:, 0], (~is_far).nonzero()[:, 0]
        # The caller has cut the outer rows for the fused route, which stores no block.
        bands = self._left.bands(len(outer), min(len(far), TERMS_PER_BLOCK))
        terms = summed[far], vectors[far], float32
        sums = joined([Part.apply(self, outer[band], *terms) for band in bands])
        if len(near):
            sums += self._near_product(outer, summed[near], vectors[near], float32)
        return sums

    def _near_product(
        self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool
    ) -> Tensor:
        left, right = self._centred(torch.float32 if float32 else torch.float64)
        sides = (*left, outer), (*right, summed)
        with calling_triton():  # The constants are not read.
            return self._fused.fused_product(*sides, self._fused.GAUSSIAN, left.halves, vectors)


def term_of(formula: Any, left: Rows, right: Rows) -> Term:
    if formula.name == "gaussian":
        return GaussianTerm(formula, left, right)
    is_polynomial = formula.name in ("linear", "polynomial", "square_or_cube")
    return (PolynomialTerm if is_polynomial else Term)(formula, left, right)
