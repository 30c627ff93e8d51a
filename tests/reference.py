"""Slow, obvious reference implementations, and small problems to compare the library on."""

import itertools
import subprocess
import sys
import textwrap

import numpy as np
import scipy.sparse as sp
import sklearn
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel

from kernelcore import kernels

SKLEARN_VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))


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
        case kernels.Laplacian():
            return np.exp(-gamma * cdist(X, Y, "cityblock"))
        case kernels.Matern():
            centre = np.median(Y, axis=0)  # scikit-learn divides first, which rounds an offset
            return Matern(kernel.length_scale, nu=kernel.nu)(X - centre, Y - centre)
        case kernels.Chi2():
            return chi2_kernel(X.copy(), Y.copy(), gamma)
        case kernels.Constant():
            return np.full((len(X), len(Y)), kernel.value)
        case kernels.Outer():
            return np.outer(kernel.psi(X), kernel.psi(Y))
        case kernels.Custom():
            return kernel.function(X, Y)
        case kernels.Sum():
            return plain_gram(kernel.k1, X, Y) + plain_gram(kernel.k2, X, Y)
        case kernels.Product():
            return plain_gram(kernel.k1, X, Y) * plain_gram(kernel.k2, X, Y)
        case kernels.Scaled():
            return kernel.coefficient * plain_gram(kernel.kernel, X, Y)
        case kernels.Power():
            return plain_gram(kernel.kernel, X, Y) ** kernel.exponent
        case kernels.Exp():
            return np.exp(plain_gram(kernel.kernel, X, Y))
        case kernels.Composed():
            return plain_gram(kernel.kernel, kernel.phi(X), kernel.phi(Y))
        case kernels.OnColumns():
            return plain_gram(kernel.kernel, X[:, kernel.columns], Y[:, kernel.columns])
        case kernels.Normalized():
            norms = np.outer(*(np.sqrt(plain_gram(kernel.kernel, Z).diagonal()) for Z in (X, Y)))
            return plain_gram(kernel.kernel, X, Y) / np.where(norms > 0, norms, np.inf)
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
    upper_bounds = np.broadcast_to(model.C * np.asarray(weights), len(y))
    dual_coef = np.zeros((model.dual_coef_.shape[0], len(y)))
    dual_coef[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        residual, none = K @ dual_coef[0] - y, np.zeros(len(y))
        return box_gap(
            np.r_[residual + model.epsilon, residual - model.epsilon],
            np.r_[dual_coef[0].clip(min=0), dual_coef[0].clip(max=0)],
            np.r_[none, -upper_bounds],
            np.r_[upper_bounds, none],
        )
    label, gaps = np.searchsorted(model.classes_, y), []
    for i, j in itertools.combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((label == i) | (label == j))
        sign = np.where(label[rows] == i, 1.0, -1.0)
        a = sign * np.abs(np.where(sign > 0, dual_coef[j - 1, rows], dual_coef[i, rows]))
        bound = sign * upper_bounds[rows]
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


def dna(n=60, seed=0):
    """Strings of several lengths; those of class 1 carry a motif."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    return ["".join(rng.choice(list("ACGT"), rng.integers(8, 20))) + "GATTACA" * c for c in y], y


def rings_and_paths(n=30, seed=0):
    """Labelled graphs; those of class 1 are rings."""
    rng, graphs, y = np.random.default_rng(seed), [], np.arange(n) % 2
    for ring in y:
        size = rng.integers(4, 8)
        edges = np.eye(size, k=1) + ring * np.eye(size, k=size - 1)
        graphs.append((edges + edges.T, (rng.random(size) < 0.1).astype(int)))
    return graphs, y


def run_python(code, **options):
    """Runs a program in a new interpreter, so that a hang or a crash fails only this test."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
