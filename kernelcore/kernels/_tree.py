"""Finds the neighbours of rows with few features in a k-d tree, where that beats comparing all."""

import functools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._runtime.slices import row_slices
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._rows import Formula, as_dense

_ORDERS = {"squared": 2, "manhattan": 1}
# With more features than this, no tree is built to see how well it prunes.
_MAX_FEATURES = 16
_LEAF_SIZE, _N_PROBES = 32, 16
# These are nanoseconds on one core. A query in the tree takes the first, the second for each
# neighbour, and the third for each row in the cube around those neighbours.
_PER_QUERY, _PER_NEIGHBOUR, _PER_ROW_IN_CUBE = 1500, 250, 15
# Comparing a query with a row in the core takes the first, and the second for each feature.
_PER_ROW, _PER_FEATURE = 0.75, 0.02
# The squares of larger coordinates could overflow, and those of smaller differences underflow.
_MAX_COORDINATE = 1e100
# The threads start anew in each call, which fewer queries than this would not repay.
_QUERIES_PER_THREAD = 100
# Ctrl-C waits for one task of this estimated cost.
_COST_OF_TASK = 3e7


class Tree:
    """A tree of the rows Y, under a formula that is a negated distance."""

    def __init__(self, formula: Formula, Y: Array) -> None:
        self._formula, self._order = formula, _ORDERS[formula.metric]
        self._centre = np.median(formula.transform.rows_for_core(Y[:: len(Y) // 100 + 1]), axis=0)
        # On another thread, the build does not keep Ctrl-C waiting.
        builder = ThreadPoolExecutor(1)
        tree = builder.submit(KDTree, self._coordinates(Y), _LEAF_SIZE, balanced_tree=False)
        builder.shutdown(wait=False)
        self._tree = tree.result()
        self._is_faster: dict[int, bool] = {}
        self._greatest_cost = 0.0

    @classmethod
    def make(cls, formula: Formula, Y: Samples) -> "Tree | None":
        """Return a tree, unless it could not be faster than the core."""
        if sp.issparse(Y) or formula.metric not in _ORDERS or Y.shape[1] > _MAX_FEATURES:
            return None
        may_gain = _cost_of_all(*Y.shape) > 2 * (
            _PER_QUERY + _PER_NEIGHBOUR + _PER_ROW_IN_CUBE * _LEAF_SIZE
        )
        return cls(formula, Y) if may_gain and _is_moderate(formula, Y) else None

    def nearest(self, X: Samples, count: int, report: Report | None) -> tuple[Array, Array] | None:
        """Return what `core.nearest` would, or None if that is faster or the queries are huge.

        The choice ignores the number of queries, so a row gets the same bits alone and in a batch.
        """
        if count not in self._is_faster:
            budget = _cost_of_all(self._tree.n, self._tree.m)
            cost = self._query_cost(count) if _PER_NEIGHBOUR * count < budget else budget
            self._greatest_cost = max(self._greatest_cost, min(cost, budget))
            self._is_faster[count] = cost < budget
        if not (self._is_faster[count] and _is_moderate(self._formula, X := as_dense(X), least=0)):
            return None
        queries = self._coordinates(X)
        positions, distances = np.empty((len(X), count), np.intp), np.empty((len(X), count))
        for part in row_slices(len(X), 100 * count):
            rows = np.arange(len(X))[part]
            for found, near, far in self._search(queries[part], count):
                order = np.lexsort((near, far))[:, :count]
                positions[rows[found]] = np.take_along_axis(near, order, axis=1)
                distances[rows[found]] = far[:, :count]
            if report:
                report(int(rows[-1]) + 1, 0)
        return positions, -((self._formula.gamma * distances) ** self._order)

    def _search(self, queries: Array, count: int) -> Iterator[tuple[Array, Array, Array]]:
        """Yield some queries, with the positions and the distances of their nearest rows.

        Those are more than `count`, and include all that tie with the last neighbour.
        """
        pending, wanted = np.arange(len(queries)), count + 1
        while len(pending):
            tied = []
            for part in row_slices(len(pending), 4 * wanted):
                rows = pending[part]
                far, near = self._query(queries[rows], wanted)
                is_whole = far[:, -1] > far[:, count - 1]
                yield rows[is_whole], near[is_whole], far[is_whole]
                tied.append(rows[~is_whole])
            pending, wanted = np.concatenate(tied), min(4 * wanted, self._tree.n + 1)

    def _query(self, queries: Array, count: int) -> tuple[Array, Array]:
        """SciPy's own `workers` would go on writing to freed memory after Ctrl-C."""
        query = functools.partial(self._tree.query, k=count, p=self._order)
        threads = min(core.thread_count(), 1 + len(queries) // _QUERIES_PER_THREAD)
        tasks = max(threads, math.ceil(len(queries) * self._greatest_cost / _COST_OF_TASK))
        parts = np.array_split(queries, min(tasks, len(queries)))
        if threads == 1:
            distances, positions = zip(*map(query, parts), strict=True)
        else:
            with ThreadPoolExecutor(threads) as pool:
                distances, positions = zip(*pool.map(query, parts), strict=True)
        return np.vstack(distances), np.vstack(positions)

    def _query_cost(self, count: int) -> float:
        probes, cost = self._tree.data[:: self._tree.n // _N_PROBES], 0.0
        for rows, near, far in self._search(probes, count + _LEAF_SIZE):
            in_cube = self._tree.query_ball_point(
                probes[rows], far[:, -1], np.inf, return_length=True
            )
            per_query = _PER_QUERY + _PER_NEIGHBOUR * (near.shape[1] - _LEAF_SIZE)
            cost += len(rows) * per_query + _PER_ROW_IN_CUBE * np.sum(in_cube)
        return cost / len(probes)

    def _coordinates(self, X: Array) -> Array:
        rows, gammas = self._formula.transform.rows_for_core(X), self._formula.gammas
        if gammas is None:
            return rows.astype(float)
        return (rows.astype(float) - self._centre) * np.sqrt(gammas)


def _cost_of_all(n_rows: int, n_features: int) -> float:
    return n_rows * (_PER_ROW + _PER_FEATURE * n_features)


def _is_moderate(formula: Formula, X: Array, least: float = 1 / _MAX_COORDINATE) -> bool:
    scales = [formula.gamma, 1 if formula.gammas is None else formula.gammas.max()]
    largest = float(np.abs(formula.transform.rows_for_core(X)).max())
    return least <= largest < _MAX_COORDINATE and all(1e-20 < scale < 1e20 for scale in scales)
