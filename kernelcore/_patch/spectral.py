"""The accelerator of spectral clustering. We find the embedding, and scikit-learn the labels."""

import copy
import math
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.cluster import _spectral
from sklearn.utils import check_random_state
from sklearn.utils.validation import _num_samples, validate_data

from kernelcore._patch import costs
from kernelcore._patch.kernels import require_formula
from kernelcore._patch.pairwise import _MAX_ERROR, _ROUNDING, _TIE, _kernel
from kernelcore._patch.samples import checked_rows
from kernelcore._patch.wrapper import decline_if
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.cluster._embedding import DEFAULT_TOL, embed
from kernelcore.cluster._spectral import kernel_graph

# scikit-learn's eigenvectors have residuals of about this norm.
_THEIR_RESIDUAL = 1e-15
# Our iteration gets this many passes, and one more for so many samples. That bounds the time lost.
_MIN_PASSES, _SAMPLES_PER_PASS = 15, 1000


def fit(model: Any, X: Any, y: Any = None) -> Any:
    model._validate_params()
    settings = SimpleNamespace(kernel=model.affinity, degree=model.degree, coef0=model.coef0)
    require_formula(settings)
    decline_if("neighbors" in model.affinity, "a graph of neighbours is sparse already")
    size, count = _num_samples(X), model.n_components or model.n_clusters
    costs.spectral_fit(size, count)
    approximate = model.eigen_solver not in (None, "arpack") or model.eigen_tol not in ("auto", 0)
    decline_if(approximate, "eigen_solver or eigen_tol asks for scikit-learn's approximation")
    decline_if(model.verbose or model.kernel_params is not None, "verbose or kernel_params is set")
    rows = checked_rows(X)
    decline_if(rows.shape[1] == size, "X is square, of which scikit-learn warns")
    decline_if(count == 1 or 5 * (count + 1) >= size, "it needs one eigenvector, or very many")
    kernel = _kernel(settings, model.gamma, rows)
    graph = kernel_graph(kernel, rows := as_vectors(rows.astype(np.float64, copy=False)))
    decline_if(graph.pieces().any(), "the graph is not connected")
    # A coordinate's usual size is `unit`. An outlier's scale magnifies scikit-learn's error in it.
    unit, their_errors = 1 / np.sqrt(graph.degrees.sum()), _THEIR_RESIDUAL * graph.scales
    decline_if(their_errors.max() > _MAX_ERROR * unit, _ROUNDING)
    graph.factor_cost, graph.max_passes = math.inf, _MIN_PASSES + size // _SAMPLES_PER_PASS
    coordinates, pairs, _ = embed(graph, count, DEFAULT_TOL)
    decline_if(not pairs.converged, "kernelcore's solver did not converge")

    # Only "discretize" depends on the basis of the eigenvectors' span.
    gaps = -np.diff(pairs.values)
    gap = gaps.min() if model.assign_labels == "discretize" else gaps[-1]
    decline_if(not pairs.residual + _THEIR_RESIDUAL < _MAX_ERROR * gap, _TIE)
    errors = (pairs.residual * unit + their_errors) / gap
    noise = errors[:, None] * np.random.default_rng(0).standard_normal(coordinates.shape)
    generator = check_random_state(model.random_state)
    labels = _labels(model, coordinates, used := copy.deepcopy(generator))
    perturbed = _labels(model, coordinates + noise, copy.deepcopy(generator))
    decline_if(not np.array_equal(labels, perturbed), _ROUNDING)
    del graph  # It may hold a matrix of its own.
    affinities = kernel(rows)

    validate_data(model, X, skip_check_array=True)
    generator.set_state(used.get_state(legacy=False))
    model.affinity_matrix_, model.labels_ = affinities, labels
    return model


def _labels(model: Any, coordinates: Array, generator: np.random.RandomState) -> Any:
    generator.uniform(size=len(coordinates))  # ARPACK's start draws these.
    if model.assign_labels == "cluster_qr":
        return _spectral.cluster_qr(coordinates)
    if model.assign_labels == "discretize":
        return _spectral.discretize(coordinates, random_state=generator)
    options = {"random_state": generator, "n_init": model.n_init}
    return _spectral.k_means(coordinates, model.n_clusters, **options)[1]
