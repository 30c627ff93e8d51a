"""The Shapley values of one term of a model, exactly or by sampling.

The players are the user's columns. A term reads some coordinates, each of which belongs to one
player. Its values are those of the mean over the background rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.slices import row_slices
from kernelcore._validation.types import Array, Samples
from kernelcore.explain._quadrature import rules_for
from kernelcore.kernels._rows import Formula, as_dense

# Draws an order of the players for each of some background rows. It returns the mean of each
# player's changes along that order and along its reverse, as (rows, players, outputs).
Sampler = Callable[[slice, np.random.Generator], Array]


class Exact(NamedTuple):
    """Some players, and their values as (players, outputs)."""

    players: Array
    values: Array


class Sampled(NamedTuple):
    players: Array
    draw: Sampler


@dataclass(frozen=True)
class Rows:
    """The queries and the background as a term reads them, and the player of each coordinate."""

    queries: Samples
    background: Samples
    owners: Array

    def occurring(self, i: int) -> tuple[Array, Array, Array]:
        """Return the coordinates that are not zero throughout, in query i and in the background."""
        if not (sp.issparse(self.queries) and sp.issparse(self.background)):
            return np.arange(len(self.owners)), as_dense(self.queries[i : i + 1])[0], self._dense
        query = self.queries[i : i + 1]
        columns = np.union1d(query.indices, self.background.indices)
        return columns, _in_columns(query, columns)[0], _in_columns(self.background, columns)

    @cached_property
    def _dense(self) -> Array:
        return as_dense(self.background)


def _in_columns(rows: Any, columns: Array) -> Array:
    """Make CSR rows dense in some sorted columns, at a cost that does not grow with the others."""
    dense, places = np.zeros((rows.shape[0], len(columns))), columns.searchsorted(rows.indices)
    is_kept = np.append(columns, -1)[places] == rows.indices
    of_entry = np.repeat(np.arange(len(dense)), np.diff(rows.indptr))
    dense[of_entry[is_kept], places[is_kept]] = rows.data[is_kept]
    return dense


class Linear:
    """The term x' weights, whose weights have a column for each output and may be sparse."""

    def __init__(self, rows: Rows, weights: Any) -> None:
        self._rows, self._weights = rows, weights

    def at(self, i: int) -> Exact:
        columns, query, background = self._rows.occurring(i)
        differences = (query.astype(float) - background).mean(axis=0)
        values = differences[:, None] * as_dense(self._weights[columns])
        return Exact(self._rows.owners[columns], values)


class Leaf(NamedTuple):
    """A formula on some rows, and its vectors. `scales` multiplies each coordinate's term."""

    formula: Formula
    rows: Rows
    vectors: Samples
    scales: Array


class _Table(NamedTuple):
    """Some leaves as the core's game, with their coordinates sorted by player."""

    game: core.Game
    players: Array
    order: Array


class OnMetrics:
    """A term sum_j coefficients[:, j] f(s_j), where s adds up the metrics of some leaves.

    If `formula` is None, then f(s) = exp(-s), and the values are exact.
    """

    def __init__(self, leaves: list[Leaf], coefficients: Any, formula: Formula | None) -> None:
        self._leaves, self._formula = leaves, formula
        self._coefficients = (
            np.ascontiguousarray(as_dense(coefficients)) if formula else coefficients
        )
        self._kept: tuple[list[Array], _Table] | None = None

    def at(self, i: int) -> Exact | Sampled:
        columns, queries, backgrounds = zip(
            *(leaf.rows.occurring(i) for leaf in self._leaves), strict=True
        )
        if not (self._kept and all(map(np.array_equal, self._kept[0], columns))):
            self._kept = list(columns), self._table(list(columns))
        game, players, order = self._kept[1]
        query = np.concatenate(queries)[order].astype(float)
        background = np.ascontiguousarray(np.hstack(backgrounds)[:, order], float)
        if (formula := self._formula) is None:
            by_vector = game.product_values(query, background, *rules_for(len(players)))
            if sp.issparse(self._coefficients):
                return Exact(players, by_vector @ self._coefficients.T / len(background))
            # A matrix product would wake BLAS's threads, which then compete with the core's.
            return Exact(
                players, np.einsum("lj,mj", by_vector, self._coefficients) / len(background)
            )

        def draw(part: slice, rng: np.random.Generator) -> Array:
            orders = _orders(len(background[part]), len(players), rng)
            return game.permutation_changes(
                query, background[part], formula, orders, self._coefficients
            )

        return Sampled(players, draw)

    def _table(self, columns: list[Array]) -> _Table:
        pairs = list(zip(self._leaves, columns, strict=True))
        owners = np.concatenate([leaf.rows.owners[own] for leaf, own in pairs])
        order = np.argsort(owners, kind="stable")
        players, starts = np.unique(owners[order], return_index=True)
        metrics = np.concatenate([np.full(len(own), leaf.formula.metric) for leaf, own in pairs])
        scales = np.concatenate([leaf.scales[own] for leaf, own in pairs])
        vectors, offsets = zip(*(_split(*pair) for pair in pairs), strict=True)
        transposed = np.ascontiguousarray(np.hstack(vectors).T[order], float)
        # A game needs a player, even if all rows are zero.
        starts = np.append(starts, len(order)) if len(order) else np.zeros(2, np.intp)
        game = core.Game(
            starts, metrics[order].tolist(), scales[order], transposed, np.sum(offsets, axis=0)
        )
        return _Table(game, players if len(order) else np.zeros(1, np.intp), order)


def _split(leaf: Leaf, columns: Array) -> tuple[Array, Array]:
    """Return the vectors in some columns, and the sum of their other terms, against zeros."""
    vectors, metric = leaf.vectors, leaf.formula.metric
    if len(columns) == vectors.shape[1]:
        return as_dense(vectors), np.zeros(vectors.shape[0])
    vectors = sp.csr_array(vectors)
    terms = np.abs(vectors.data, dtype=float) ** (2 if metric == "squared" else 1)
    terms *= leaf.scales[vectors.indices] * ~np.isin(vectors.indices, columns) * (metric != "dot")
    of_entry = np.repeat(np.arange(vectors.shape[0]), np.diff(vectors.indptr))
    return _in_columns(vectors, columns), np.bincount(of_entry, terms, vectors.shape[0]).astype(
        float
    )


class Opaque:
    """Any function of rows, which is evaluated on mixtures of the query and a background row."""

    def __init__(self, rows: Rows, function: Callable[[Samples], Array]) -> None:
        self._rows, self._function = rows, function

    def at(self, i: int) -> Sampled:
        columns, query, background = self._rows.occurring(i)
        players, owners = np.unique(self._rows.owners[columns], return_inverse=True)
        ends = self._evaluate(np.vstack([background, query]), columns)
        differs = np.zeros((len(background), len(players)), bool)
        np.logical_or.at(differs.T, owners, (background != query).T)

        def draw(part: slice, rng: np.random.Generator) -> Array:
            # A player's rank is its place in the order. Those that change nothing come last.
            counts, rows, starts = differs[part].sum(axis=1), background[part], ends[:-1][part]
            ranks = (
                (rng.random(differs[part].shape) + ~differs[part]).argsort(axis=1).argsort(axis=1)
            )
            steps = np.arange(len(players) + 1)
            row, step = np.nonzero((steps > 0) & (steps < counts[:, None]))
            # Half the difference of the two paths has the mean of their changes.
            paths = (ends[-1] - starts[:, None]) * np.where(steps, 1, -1)[:, None] / 2
            for some in row_slices(len(row), 4 * len(columns)):
                joined, own = ranks[row[some]][:, owners] < step[some, None], rows[row[some]]
                mixtures = np.vstack([np.where(joined, query, own), np.where(joined, own, query)])
                forward, backward = np.split(self._evaluate(mixtures, columns), 2)
                paths[row[some], step[some]] = (forward - backward) / 2
            changes = np.take_along_axis(np.diff(paths, axis=1), ranks[:, :, None], axis=1)
            return changes * differs[part][:, :, None]

        return Sampled(players, draw)

    def _evaluate(self, rows: Array, columns: Array) -> Array:
        if len(columns) == len(self._rows.owners):
            return self._function(rows)
        entries = sp.csr_array(rows)
        parts = entries.data, columns[entries.indices], entries.indptr
        return self._function(sp.csr_array(parts, (len(rows), len(self._rows.owners))))


class OfOneColumn:
    """A term that reads a single column of any kind, which thus gets all of its change."""

    def __init__(self, player: int, at_queries: Array, at_background: Array) -> None:
        self._player, self._changes = player, at_queries - at_background.mean(axis=0)

    def at(self, i: int) -> Exact:
        return Exact(np.array([self._player]), self._changes[i : i + 1])


Term = Linear | OnMetrics | Opaque | OfOneColumn


def _orders(rows: int, players: int, rng: np.random.Generator) -> Array:
    return rng.permuted(np.tile(np.arange(players), (rows, 1)), axis=1)
