"""Slow, obvious twins of what the library computes, and small problems to run both on."""

import itertools
import subprocess
import sys
import textwrap

import numpy as np
import scipy.sparse as sp

from kernelcore import kernels


def plain_gram(kernel, X, Y=None):
    """From the kernel's definition, in float64."""
    X = np.asarray(X, float)
    Y = X if Y is None else np.asarray(Y, float)
    gamma = getattr(kernel, "gamma", None)
    gamma = 1 / X.shape[1] if gamma is None else gamma
    match kernel:
        case kernels.Linear():
            return X @ Y.T
        case kernels.Polynomial():
            return (gamma * X @ Y.T + kernel.coef0) ** kernel.degree
        case kernels.Sigmoid():
            return np.tanh(gamma * X @ Y.T + kernel.coef0)
        case kernels.RBF():
            return np.array([np.exp(-((x - Y) ** 2 * gamma).sum(axis=1)) for x in X])
    raise NotImplementedError(kernel)


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def box_gap(gradient, a, low, high):
    assert (low <= a).all()
    assert (a <= high).all()
    assert abs(a.sum()) <= 1e-9 * max(np.abs(a).max(), 1e-300)
    return gradient[a > low].max() - gradient[a < high].min()


def kkt_gap(model, K, y, weights=1.0):
    """LIBSVM's stopping quantity for an SVC or SVR, from its coefficients and the Gram matrix."""
    room = np.broadcast_to(model.C * np.asarray(weights), len(y))
    lines = np.zeros((model.dual_coef_.shape[0], len(y)))
    lines[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        residual, none = K @ lines[0] - y, np.zeros(len(y))
        return box_gap(
            np.r_[residual + model.epsilon, residual - model.epsilon],
            np.r_[lines[0].clip(min=0), lines[0].clip(max=0)],
            np.r_[none, -room],
            np.r_[room, none],
        )
    label, gaps = np.searchsorted(model.classes_, y), []
    for i, j in itertools.combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((label == i) | (label == j))
        sign = np.where(label[rows] == i, 1.0, -1.0)
        a = sign * np.abs(np.where(sign > 0, lines[j - 1, rows], lines[i, rows]))
        bound = sign * room[rows]
        gaps.append(
            box_gap(K[np.ix_(rows, rows)] @ a - sign, a, bound.clip(max=0), bound.clip(min=0))
        )
    return max(gaps)


def blobs(n=120, d=4, classes=2, seed=0, spread=1.0):
    """Overlapping classes, each with at least one row."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    centres = rng.normal(size=(classes, d)) * 2 / np.sqrt(d)
    return centres[y] + spread * rng.normal(size=(n, d)), y


def wave(n=120, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + 0.2 * rng.normal(size=n)


def run_python(code, **options):
    """Runs a program in a new interpreter, so that a hang or a crash fails only this test."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
