"""Whether the attributes of a loaded model fit together.

The binding checks sizes and indices again, for models that were changed or unpickled.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._base.learner import KernelLearner
from kernelcore._validation.types import Array
from kernelcore.cluster import KernelKMeans, KernelKMedoids
from kernelcore.decomposition import KernelPCA
from kernelcore.kernels import Kernel
from kernelcore.kernels._functions import Precomputed
from kernelcore.layers import RBM, Stack
from kernelcore.layers._base import Layer
from kernelcore.layers._network import ACTIVATIONS
from kernelcore.neighbors import KernelNeighborsClassifier, KernelNeighborsRegressor, NearestMedoid
from kernelcore.ridge import Nystroem, NystroemRidge
from kernelcore.ridge._base import BaseRidge
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._one_versus_one import BaseSVC
from kernelcore.svm._search import BaseSearch


def check_model(model: Any) -> None:
    """Raises a ValueError that names the attribute. Models within it are already checked."""
    state = _State(model)
    if "feature_names_in_" in vars(model):
        state.array("feature_names_in_", getattr(model, "n_features_in_", None))
    if isinstance(model, Kernel):
        for name in {"kernel", "k1", "k2"} & vars(model).keys():
            state.require(name, isinstance(getattr(model, name), Kernel), "a kernel")
    elif isinstance(model, BaseSearch) and hasattr(model, "best_estimator_"):
        state.require(
            "best_estimator_", type(model.best_estimator_) is model._estimator_class, "a machine"
        )
    elif isinstance(model, Layer) and model.__sklearn_is_fitted__():
        (_check_stack if isinstance(model, Stack) else _check_layer)(state)
    elif isinstance(model, KernelLearner) and model.__sklearn_is_fitted__():
        state.require("kernel_", isinstance(model.kernel_, Kernel), "a kernel")
        for kind, check in _LEARNERS.items():
            if isinstance(model, kind):
                check(state)


class _State:
    """In a shape, None stands for any length."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def require(self, name: str, holds: Any, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{type(self.model).__name__}.{name} should be {wanted}.")

    def array(self, name: str, *shape: int | None) -> Array:
        values: Any = getattr(self.model, name, None)
        self.require(
            name,
            (type(values) is np.ndarray or sp.issparse(values))
            and values.ndim == len(shape)
            and all(
                wanted in (None, length) for wanted, length in zip(shape, values.shape, strict=True)
            ),
            f"an array of shape {str(shape).replace('None', 'any')}",
        )
        return values

    def numbers(self, name: str, *shape: int | None) -> Array:
        values = self.array(name, *shape)
        entries: Any = values.data if sp.issparse(values) else values
        self.require(name, entries.dtype.kind == "f" and np.isfinite(entries).all(), "finite")
        return values

    def positions(self, name: str, count: int | None, bound: float = math.inf) -> Array:
        values = self.array(name, count)
        self.require(
            name,
            values.dtype.kind == "i" and ((values >= 0) & (values < bound)).all(),
            f"whole numbers in [0, {bound})",
        )
        return values

    def samples(self, name: str, count: int) -> None:
        if isinstance(self.model.kernel_, Precomputed):
            return
        kept = getattr(self.model, name, None)
        shape = (len(kept),) if isinstance(kept, list) else getattr(kept, "shape", ())
        self.require(name, shape[:1] == (count,), f"{count} samples")
        width = getattr(self.model, "n_features_in_", None)
        self.require(name, width is None or shape[1:] in ((), (width,)), f"rows of {width}")

    def by_target(self, name: str) -> Array:
        """One number, or one line of them, for each sample."""
        return self.numbers(name, *[None] * min(max(np.ndim(getattr(self.model, name)), 1), 2))


def _check_machine(state: _State) -> None:
    count, lines, pairs, segments = len(state.positions("support_", None)), 1, 1, 1
    if isinstance(state.model, BaseSVC):
        segments = len(state.array("classes_", None))
        state.require("classes_", segments >= 2, "two or more")
        lines, pairs = segments - 1, math.comb(segments, 2)
        state.array("class_weight_", segments)
        calibrated = len(state.numbers("probA_", None)) > 0
        for name in ("probA_", "probB_"):
            state.numbers(name, pairs * calibrated)
        if state.model._tie_order is not None:
            order = state.positions("_tie_order", segments, segments)
            state.require("_tie_order", len(set(order)) == segments, "an order of the classes")
    sizes = state.positions("n_support_", segments, count + 1)
    state.require("n_support_", sizes.sum() == count, f"sizes that add up to {count}")
    state.samples("support_vectors_", count)
    state.numbers("dual_coef_", lines, count)
    state.numbers("intercept_", pairs)
    if hasattr(state.model, "_last_margins"):
        state.array("_last_margins", pairs)
    if getattr(state.model, "_row_signatures", None) is not None:
        state.require("_row_signatures", len(state.numbers("_row_signatures", None)), "not empty")


def _check_ridge(state: _State) -> None:
    count, *targets = state.by_target("dual_coef_").shape
    state.samples("X_fit_", count)
    if targets:
        state.numbers("intercept_", *targets)
    else:
        intercept = state.model.intercept_
        state.require("intercept_", type(intercept) is float and math.isfinite(intercept), "finite")
    match state.model._recentred:
        case (Kernel(), np.ndarray() as intercepts):
            fits = intercepts.shape == (math.prod(targets),) and intercepts.dtype.kind == "f"
            state.require("_recentred", fits and np.isfinite(intercepts).all(), "finite")
        case other:
            state.require("_recentred", other is None, "a kernel and its intercepts")
    if isinstance(state.model, NystroemRidge):
        state.positions("component_indices_", count)


def _check_nystroem(state: _State) -> None:
    count = len(state.positions("component_indices_", None))
    state.samples("components_", count)
    state.numbers("normalization_", count, count)


def _check_pca(state: _State) -> None:
    count, components = state.numbers("eigenvectors_", None, None).shape
    state.samples("X_fit_", count)
    state.numbers("eigenvalues_", components)
    state.numbers("_shift", components)
    if hasattr(state.model, "dual_coef_"):
        state.numbers("dual_coef_", count, None)
        state.numbers("X_transformed_fit_", count, components)


def _check_means(state: _State) -> None:
    count = len(state.positions("labels_", None, len(state.numbers("_norms", None))))
    state.samples("X_fit_", count)
    state.positions("_members", count, len(state.model._norms))
    state.numbers("_shares", count)


def _check_medoids(state: _State) -> None:
    count, labelled = (
        len(state.positions("medoid_indices_", None)),
        hasattr(state.model, "classes_"),
    )
    state.samples("medoids_" if labelled else "cluster_centers_", count)
    state.numbers("_diagonal", count)
    if isinstance(state.model, NearestMedoid):
        state.array("classes_", count)


def _check_neighbors(state: _State) -> None:
    count = len(state.numbers("_diagonal", None))
    state.require("n_samples_fit_", state.model.n_samples_fit_ == count, str(count))
    state.samples("X_fit_", count)
    if isinstance(state.model, KernelNeighborsClassifier):
        state.positions("_labels", count, len(state.array("classes_", None)))
    else:
        state.require("_targets", len(state.by_target("_targets")) == count, f"{count} targets")


def _check_layer(state: _State) -> None:
    layer = state.model
    units, features = state.numbers("components_", None, layer.n_features_in_).shape
    state.require("components_", units and features, "at least one filter")
    state.numbers("intercept_hidden_", units)
    state.numbers("intercept_visible_", features)
    if isinstance(layer, RBM):
        state.numbers("mean_", features)
        state.require("scale_", isinstance(layer.scale_, float) and layer.scale_ > 0, "positive")
        return
    state.numbers("decoder_", units, features)
    for name in ("_activation", "_output"):
        state.require(name, getattr(layer, name) in ACTIVATIONS, "an activation")


def _check_stack(state: _State) -> None:
    """Each map takes what the last one gives, from the features round to the features."""
    stack = state.model
    parts = stack.layers_ if isinstance(stack.layers_, list) else []
    fitted = [isinstance(part, Layer) and part.__sklearn_is_fitted__() for part in parts]
    state.require("layers_", fitted and all(fitted), "fitted layers")
    state.require("_tuned", isinstance(stack._tuned, list), "a list")
    state.require("_tuned", all(isinstance(each, tuple) for each in stack._tuned), "tuples")
    width = stack.n_features_in_
    for dense in stack._encoder() + stack._decoder():
        part = _State(dense)
        width = part.numbers("weights", width, None).shape[1]
        part.numbers("biases", width)
        part.require("activation", dense.activation in ACTIVATIONS, "an activation")
    state.require("n_features_in_", width == stack.n_features_in_, "the width of its output")


_LEARNERS = {
    BaseSVM: _check_machine,
    BaseRidge: _check_ridge,
    Nystroem: _check_nystroem,
    KernelPCA: _check_pca,
    KernelKMeans: _check_means,
    KernelKMedoids: _check_medoids,
    NearestMedoid: _check_medoids,
    KernelNeighborsClassifier: _check_neighbors,
    KernelNeighborsRegressor: _check_neighbors,
}
