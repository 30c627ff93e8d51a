"""Checks of the transformers: principal components, and Nystroem's features."""

import numpy as np
from differential.checks import at_most, close, fitting, predictions, quietly
from differential.data import pick
from differential.regressions import draw_landmarks
from differential.rounding import EPS, EPS32
from numpy.testing import assert_array_equal
from sklearn import decomposition, kernel_approximation

import kernelcore as kc

PCA_TOL = 1e-8  # what the default tol=0 means


def check_pca(name, rng, problem):
    n = len(problem.X)
    # Lanczos takes over below a fifth of all components.
    counts = [1, 2, 3, 3, 10, n // 5 + 1, None] + [max(1, (n - 1) // 5)] * (n < 1000)
    count, solver = pick(rng, counts), pick(rng, ["auto", "auto", "dense", "arpack"])
    model = kc.KernelPCA(
        count, eigen_solver=solver if count else "auto", **problem.kernel_parameters
    )
    exact = problem.centred
    K, noise = exact.gram.values, exact.gram.noise()
    means = K.mean(axis=0)
    A = K - means - means[:, None] + means.mean()
    spectrum = np.linalg.eigvalsh(A)[::-1]
    with fitting(problem, model) as diagnostics:
        if diagnostics.take("negative eigenvalues"):
            assert not problem.definite, "a definite kernel is said to be indefinite"
            at_most(spectrum[-1], 0, "the least eigenvalue")
    values, vectors = model.eigenvalues_, model.eigenvectors_
    tolerance = noise + problem.input_noise + PCA_TOL * np.abs(spectrum).max()

    # Components that are missing count as zero.
    count = min(n, model.n_components or n)
    padded = np.pad(values, (0, count - len(values)))
    close(padded, spectrum[:count].clip(min=0), 2 * tolerance, "the eigenvalues")
    real = values > 0
    values, vectors = values[real], vectors[:, real]
    at_most(np.linalg.norm(A @ vectors - vectors * values, axis=0), tolerance, "the residual")
    # Residuals r bound the overlap of a computed eigenvector with the constant one by r / value.
    overlap = np.outer(tolerance / values, tolerance / values) + PCA_TOL
    close(vectors.T @ vectors, np.eye(len(values)), overlap, "the products of the eigenvectors")

    found = predictions(problem, model.transform)[:, real]
    coef_rows = vectors / np.sqrt(values)
    coef_rows -= coef_rows.mean(axis=0)
    (sums, errors), (inner, inner_errors) = (
        exact.query_gram.times(coef_rows),
        exact.gram.times(coef_rows),
    )
    expected = sums - inner.mean(axis=0)
    errors = 2 * (errors + inner_errors.mean(axis=0)) + output_rounding(problem) * np.abs(expected)
    # A residual r leaves even the coordinates of the training rows uncertain by r / sqrt(value).
    errors += tolerance / np.sqrt(values)
    close(found, expected, errors, "transform")

    # By Davis and Kahan, a residual r turns the first eigenvector by at most 2 r / (its gap).
    if problem.definite and real.any() and spectrum[0] - spectrum[1] > 100 * tolerance:
        with quietly():
            peer = decomposition.KernelPCA(1, kernel="precomputed", eigen_solver="dense").fit(K)
        if len(peer.eigenvalues_):
            sign = np.sign(peer.eigenvectors_[:, 0] @ vectors[:, 0])
            theirs = sign * peer.transform(exact.query_gram.values)[:, 0]
            feature_norms = np.sqrt(np.abs(exact.query_diagonal.values)) + np.sqrt(
                abs(means.mean())
            )
            angle = 4 * tolerance / (spectrum[0] - spectrum[1])
            close(
                found[:, 0],
                theirs,
                2 * errors[:, 0] + angle * feature_norms,
                "the first coordinate",
            )


def check_nystroem(name, rng, problem):
    """The features reproduce k(x, z) for every landmark z."""
    model = kc.Nystroem(**draw_landmarks(rng, problem))
    with fitting(problem, model) as diagnostics:
        assert not diagnostics.refused
    landmarks, N = model.component_indices_, model.normalization_
    assert len(set(landmarks)) == model.n_components
    if model.landmarks == "uniform":
        peer = kernel_approximation.Nystroem(
            n_components=model.n_components, random_state=model.random_state
        )
        assert_array_equal(landmarks, peer.fit(problem.X[:, :1]).component_indices_)

    inner = problem.gram.block(landmarks, landmarks)
    queries = problem.query_gram.block(np.arange(len(problem.queries)), landmarks)
    expected, errors = queries.times(N)
    errors = errors + output_rounding(problem) * np.abs(expected)
    found = predictions(problem, model.transform, errors)
    close(found, expected, errors, "transform")

    # Directions whose eigenvalue is noise are dropped, and those just above it are inexact.
    noise, (own, own_errors) = inner.noise(), inner.times(N)
    lengths = np.sqrt(np.abs(problem.query_diagonal.values))
    dropped = lengths * np.sqrt(2 * noise) + np.linalg.norm(queries.errors, axis=1)
    inexact = np.linalg.norm(expected, axis=1) * np.linalg.norm(N, 2) * noise
    tolerance = (dropped + inexact)[:, None] + errors @ np.abs(own.T) + np.abs(found) @ own_errors.T
    close(found @ own.T, queries.values, tolerance, "the products of the features")


def output_rounding(problem):
    """Features of float32 rows are float32."""
    return EPS32 if problem.dtype == "float32" else EPS
