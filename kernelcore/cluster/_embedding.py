"""The spectral embedding of a graph, and two ways to round it to clusters without k-means."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import polar, qr

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.cluster._affinity import Affinity
from kernelcore.linalg import Eigenpairs, EigenProblem, leading_eigenpairs

DEFAULT_TOL = 1e-10
# The coordinates of a sample whose degree is below this fraction of the greatest are recomputed
# from its neighbours', in at most so many steps, until they change by less than the last fraction.
_WEAK_DEGREE, _MENDING_STEPS, _MENDED = 1e-6, 30, 1e-8
# This is scikit-learn's limit on the rotations in `discretize`.
_MAX_ROTATIONS = 21


class Embedding(NamedTuple):
    """A row of `coordinates` for each sample. `pairs` may hold one more pair than those use."""

    coordinates: Array
    pairs: Eigenpairs
    n_pieces: int


def embed(graph: Affinity, count: int, tol: float, report: Report | None = None) -> Embedding:
    """Return D^-1/2 v for the `count` leading eigenvectors v of the graph's matrix."""
    pieces = graph.pieces()
    volumes = np.bincount(pieces, graph.degrees)
    if np.count_nonzero(volumes) >= count:
        # Each piece has an eigenvector for the eigenvalue 1. We take those of the largest pieces.
        largest = np.argsort(-volumes, kind="stable")[:count, None]
        coordinates = (pieces == largest) / np.sqrt(volumes[largest])
        pairs = Eigenpairs(np.ones(count), coordinates / graph.scales, 1.0)
        return Embedding(coordinates.T, pairs, len(volumes))
    # One more eigenvalue shows whether the last component stands apart from the rest.
    problem = EigenProblem(graph, min(count + 1, graph.size), tol, graph.max_passes, report)
    pairs = leading_eigenpairs(replace(problem, prefer_direct=graph.is_crowded(problem.count)))
    coordinates = (_mended(graph, pairs) * graph.scales)[:count]
    signs = np.where(coordinates.max(axis=1) < -coordinates.min(axis=1), -1, 1)
    return Embedding(coordinates.T * signs, pairs, len(volumes))


def _mended(graph: Affinity, pairs: Eigenpairs) -> Array:
    """Return the eigenvectors with accurate entries for outliers, whose scales magnify any error.

    The equation v = A v / value gives those. No entry moves by more than the residual explains.
    """
    weak = np.flatnonzero(graph.degrees < _WEAK_DEGREE * graph.degrees.max())
    vectors, original = pairs.vectors.copy(), pairs.vectors[:, weak]
    values = np.where(np.abs(pairs.values) > graph.noise_floor, pairs.values, np.inf)[:, None]
    max_move = 2 * max(pairs.residual, graph.noise_floor) / np.abs(values)
    # An entry that may be all error starts at zero, or outliers would pass that on to each other.
    vectors[:, weak] = np.where(np.abs(original) <= max_move, 0, original)
    for _ in range(_MENDING_STEPS):
        entries = graph.sums(vectors * graph.scales, weak) * graph.scales[weak] / values
        entries = np.where(np.abs(entries - original) <= max_move, entries, original)
        changes, vectors[:, weak] = np.abs(entries - vectors[:, weak]), entries
        if (changes <= _MENDED * np.abs(entries).max(axis=0)).all():
            break
    return vectors


def labels_by_qr(coordinates: Array) -> Array:
    """Rotate the pivots of a QR factorisation towards the axes (Damle, Minden and Ying, 2019)."""
    pivots = qr(coordinates.T, mode="r", pivoting=True)[1][: coordinates.shape[1]]
    return np.asarray(np.abs(coordinates @ polar(coordinates[pivots].T)[0]).argmax(axis=1))


def labels_by_rotation(coordinates: Array, random: np.random.RandomState) -> Array:
    """Alternate between the nearest axes and the rotation that fits them (Yu and Shi, 2003)."""
    points, (size, count) = _unit_rows(_unit_rows(coordinates.T).T), coordinates.shape
    # The first axes are samples that are as nearly orthogonal as a greedy choice finds.
    axes = [points[random.randint(size)]]
    overlaps = np.where(points.any(axis=1), 0, np.inf)
    for _ in range(1, count):
        overlaps += np.abs(points @ axes[-1])
        axes.append(points[overlaps.argmin()])
    labels = (points @ np.transpose(axes)).argmax(axis=1)
    for _ in range(1, _MAX_ROTATIONS):
        sums = np.array([np.bincount(labels, column, count) for column in points.T])
        previous, labels = labels, (points @ polar(sums)[0]).argmax(axis=1)
        if np.array_equal(previous, labels):
            break
    return np.asarray(labels)


def _unit_rows(rows: Array) -> Array:
    lengths = np.hypot.reduce(rows, axis=1, keepdims=True, initial=0)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
