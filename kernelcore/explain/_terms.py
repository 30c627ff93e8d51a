"""Splits a kernel expansion into terms, each of which has the best method that suits it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from kernelcore._base.expansion import KernelExpansion
from kernelcore._validation.samples import as_vectors, num_samples
from kernelcore._validation.tables import NamedArray, column_names
from kernelcore._validation.types import Array, Samples
from kernelcore.explain._games import Leaf, Linear, OfOneColumn, OnMetrics, Opaque, Rows, Term
from kernelcore.kernels import (
    Bounded,
    Constant,
    Kernel,
    Normalized,
    OnColumns,
    Power,
    Product,
    Scaled,
    Sum,
    Tabular,
    White,
)
from kernelcore.kernels._columns import positions_in
from kernelcore.kernels._rows import as_dense
from kernelcore.kernels._translated import Translated
from kernelcore.kernels._vector import VectorKernel


@dataclass(frozen=True)
class _View:
    """The three sets of samples as a part of the kernel gets them, and each column's player."""

    queries: Samples
    background: Samples
    vectors: Samples
    owners: Array

    def through(self, kernel: Kernel) -> Self:
        owners = self.owners
        if isinstance(kernel, OnColumns):
            owners = owners[positions_in(self.queries, kernel.columns, self.vectors)]
        queries, vectors = kernel._map_arguments(self.queries, self.vectors)
        background = kernel._map_arguments(self.background, self.vectors)[0]
        return replace(self, queries=queries, background=background, vectors=vectors, owners=owners)

    def leaf(self, kernel: VectorKernel, power: float | None = None) -> Leaf:
        """With a `power`, the terms add up to the exponent of that power of the kernel."""
        formula, queries, vectors = kernel._formula_and_rows(self.queries, self.vectors)
        scales = np.ones(len(self.owners)) if formula.gammas is None else formula.gammas
        rows = Rows(queries, kernel._rows(self.background, "background"), self.owners)
        scales = scales if power is None else scales * formula.gamma * power
        return Leaf(formula._replace(transform=type(formula.transform)()), rows, vectors, scales)


def terms_of(
    expansion: KernelExpansion, queries: Samples, background: Samples, owners: Array
) -> list[Term]:
    """Return terms that add up to the expansion, but for a constant."""
    if expansion.weights is not None:
        return [
            Linear(Rows(as_vectors(queries), as_vectors(background), owners), expansion.weights.T)
        ]
    if not num_samples(expansion.samples):
        return []
    view = _View(queries, background, expansion.samples, owners)
    return list(_terms(expansion.kernel, view, expansion.matrix()))


def _terms(kernel: Kernel, view: _View, coefficients: Any) -> Iterator[Term]:
    if isinstance(kernel, Constant | White):
        return
    if isinstance(kernel, Sum | Bounded | Translated | OnColumns | Scaled):
        factor, inner = kernel._factor if isinstance(kernel, Scaled) else 1, view.through(kernel)
        for child in kernel._children():
            yield from _terms(child, inner, factor * coefficients)
    elif (found := _as_exponential(kernel, view, 1)) and found[1]:
        yield OnMetrics(found[1], found[0] * coefficients, None)
    elif len(set(view.owners)) == 1:
        function = _function(kernel, view.vectors, coefficients)
        yield OfOneColumn(view.owners[0], function(view.queries), function(view.background))
    elif isinstance(kernel, VectorKernel):
        leaf = view.leaf(kernel)
        if leaf.formula.name == "linear":
            factors = sp.csr_array(coefficients) if sp.issparse(leaf.vectors) else coefficients
            weights = (factors @ leaf.vectors).T
            yield Linear(leaf.rows, weights.tocsr() if sp.issparse(weights) else weights)
        else:
            yield OnMetrics([leaf], coefficients, leaf.formula)
    elif isinstance(kernel, Tabular):
        encoding, warps = kernel._maps(view.vectors)
        rows = encoding(view.queries), encoding(view.background)
        owners = view.owners[encoding.owners_of_values()]
        yield Opaque(Rows(*rows, owners), _function(warps, encoding(view.vectors), coefficients))
    else:
        yield _opaque(kernel, view, coefficients)


def _as_exponential(kernel: Kernel, view: _View, power: int) -> tuple[float, list[Leaf]] | None:
    """Write a power of the kernel as a constant times exp(-sum of leaves), if it is one."""
    if isinstance(kernel, Constant):
        return kernel.value**power, []
    if isinstance(kernel, VectorKernel) and getattr(kernel, "_is_exponential", False):
        return None if isinstance(view.queries, list) else (1.0, [view.leaf(kernel, power)])
    if not isinstance(
        kernel, Product | Scaled | Power | Normalized | Bounded | Translated | OnColumns
    ):
        return None
    constant = kernel._factor**power if isinstance(kernel, Scaled) else 1.0
    power, inner, leaves = (
        power * getattr(kernel, "exponent", 1),
        view.through(kernel),
        list[Leaf](),
    )
    for child in kernel._children():
        if (found := _as_exponential(child, inner, power)) is None:
            return None
        constant, leaves = constant * found[0], leaves + found[1]
    return float(constant > 0) if isinstance(kernel, Normalized) else constant, leaves


def _function(kernel: Kernel, vectors: Samples, coefficients: Any) -> KernelExpansion:
    return KernelExpansion(kernel, vectors, as_dense(coefficients), np.zeros(coefficients.shape[0]))


def _opaque(kernel: Kernel, view: _View, coefficients: Any) -> Opaque:
    try:
        rows = Rows(as_vectors(view.queries), as_vectors(view.background), view.owners)
    except (TypeError, ValueError):
        raise ValueError(
            f"{kernel!r} cannot be explained, because it joins columns that are not all numbers. "
            "Such a column can be explained only in a term of its own, or by Tabular alone."
        ) from None
    function = _function(kernel, view.vectors, coefficients)
    if not (names := column_names(view.queries)):
        return Opaque(rows, function)
    if isinstance(view.queries, NamedArray):
        return Opaque(rows, lambda values: function(NamedArray.of(values, names)))
    return Opaque(rows, lambda values: function(type(view.queries)(values, columns=names)))
