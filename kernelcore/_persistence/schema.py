"""Every class that can be saved, and the keys of its state. docs/saved-models.md has the rules.

The names and keys in `SCHEMAS` are the format of saved files and of pickles, so they never change.
To rename an attribute, map its key to the new name in `renamed`. To move a class, change its
`location`. To add a key, or to change what one means, raise the version in migrations.py.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

State = dict[str, Any]
Condition = Callable[[State], bool]


@dataclass(frozen=True)
class Keys:
    """Space-separated keys that a fitted model must have whenever `required_if` holds."""

    names: str
    required_if: Condition = lambda state: True


@dataclass(frozen=True)
class Schema:
    """The declaration of one class that can be saved.

    Attributes:
        location: The module and name of the class, within the package.
        parameters: The keys of the constructor's arguments, separated by spaces.
        fitted_key: The key that marks a finished fit. A failed fit can leave any of the others.
        fitted: The other keys that a fit sets.
        renamed: A map from key to attribute name, for the keys where the two differ.
    """

    location: str
    parameters: str = ""
    fitted_key: str | None = None
    fitted: tuple[Keys, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)

    def declared_keys(self) -> set[str]:
        groups = [self.parameters, self.fitted_key or "", *(keys.names for keys in self.fitted)]
        groups.append("_reads_ticks")  # Only what comes from an older version has it.
        groups.append("_fitted_on_times")  # Only a model of dates or durations has it.
        return set(" ".join(groups).split())

    def missing_keys(self, state: State) -> list[str]:
        required = self.parameters.split()
        if self.fitted_key in state:
            for keys in self.fitted:
                if keys.required_if(state):
                    required += keys.names.split()
        return [key for key in required if key not in state]


def _optional_keys(names: str) -> Keys:
    return Keys(names, lambda state: False)


# Only a model that `compress` made has this attribute.
_COMPRESSION_KEYS = _optional_keys("agreement_")


def _stored_samples(key: str) -> tuple[Keys, ...]:
    """Return the keys of the stored training samples.

    Vectors come with a number of features. Strings and graphs do not.
    """
    return (
        Keys(key),
        Keys("n_features_in_", lambda state: getattr(state.get(key), "ndim", 1) == 2),
        _optional_keys("feature_names_in_"),
    )


def was_trained(state: State) -> bool:
    """Return whether an SVM was fitted by this library, and not read from a LIBSVM file."""
    return any(key in state for key in ("n_iter_", "kkt_gap_", "_fingerprint"))


def _was_trained_on_rows(state: State) -> bool:
    return was_trained(state) and np.shape(state.get("shape_fit_", ())) == (2,)


def _has_reordered_classes(state: State) -> bool:
    """Return whether a LIBSVM file listed its classes out of sorted order.

    Reading such a file permutes the support vectors, which shows in `support_`.
    """
    # With a precomputed kernel there are no vectors, and support_ holds the file's serial numbers.
    if was_trained(state) or np.shape(state.get("support_vectors_", ())) == (0, 0):
        return False
    return bool((np.diff(state.get("support_", [])) < 0).any())


def _kernel(location: str, parameters: str = "") -> Schema:
    return Schema(f"kernels.{location}", parameters)


def _kernel_estimator(location: str, parameters: str, *fitted: Keys, **renamed: str) -> Schema:
    parameters = f"kernel gamma degree coef0 verbose {parameters}"
    return Schema(location, parameters, "kernel_", fitted, renamed)


def _svm(location: str, parameters: str, *fitted: Keys) -> Schema:
    return _kernel_estimator(
        f"svm.{location}",
        f"tol shrinking cache_size max_iter warm_start {parameters}",
        Keys("support_ support_vectors_ n_support_ dual_coef_ intercept_ shape_fit_ fit_status_"),
        Keys("_recentred"),
        Keys("n_iter_ kkt_gap_ cache_info_ _last_C _last_tol", was_trained),
        Keys("_fingerprint _row_signatures _weighted", was_trained),
        Keys("_n_candidates _gamma_from_data _balanced", was_trained),
        Keys("n_features_in_", _was_trained_on_rows),
        _optional_keys("feature_names_in_"),
        _COMPRESSION_KEYS,
        *fitted,
    )


def _search(location: str, parameters: str, *fitted: Keys) -> Schema:
    return Schema(
        f"svm._search.{location}",
        "Cs gammas cv scoring refit kernel degree coef0 tol shrinking cache_size max_iter verbose "
        + parameters,
        "cv_results_",
        (
            Keys("n_splits_ _scoring _metric _refitted"),
            Keys("best_estimator_ best_index_ best_params_", lambda s: bool(s.get("_refitted"))),
            _optional_keys("best_score_ n_features_in_ feature_names_in_"),
            *fitted,
        ),
    )


def _layer(location: str, parameters: str, fitted: str) -> Schema:
    return Schema(
        f"layers.{location}",
        f"learning_rate batch_size n_epochs random_state verbose {parameters}",
        "loss_curve_",
        (Keys(f"n_features_in_ {fitted}"), _optional_keys("feature_names_in_")),
    )


_SVC_PARAMETERS = "probability class_weight decision_function_shape break_ties random_state"
_SVC_KEYS = (
    Keys("classes_ class_weight_ probA_ probB_"),
    Keys("_tie_order", _has_reordered_classes),
)
_TUBE_WIDTH_KEYS = Keys("_half_width", was_trained)
# A LIBSVM file may give a regressor a noise scale, and a one-class SVM density marks.
_CALIBRATION_KEYS = _optional_keys("_libsvm_calibration")

SCHEMAS: dict[str, Schema] = {
    "SVC": _svm("_classifier.SVC", f"C {_SVC_PARAMETERS}", *_SVC_KEYS),
    "NuSVC": _svm(
        "_classifier.NuSVC", f"nu {_SVC_PARAMETERS}", *_SVC_KEYS, Keys("_last_margins", was_trained)
    ),
    "SVR": _svm(
        "_regressor.SVR",
        "C epsilon",
        _TUBE_WIDTH_KEYS,
        _CALIBRATION_KEYS,
        _optional_keys("_unit"),
    ),
    "NuSVR": _svm("_regressor.NuSVR", "C nu", _TUBE_WIDTH_KEYS, _CALIBRATION_KEYS),
    "OneClassSVM": _svm("_one_class.OneClassSVM", "nu", _CALIBRATION_KEYS),
    "SVCCV": _search("SVCCV", _SVC_PARAMETERS, Keys("classes_")),
    "SVRCV": _search("SVRCV", "epsilon"),
    "KernelRidge": _kernel_estimator(
        "ridge._exact.KernelRidge",
        "alpha kernel_params fit_intercept tol",
        Keys("dual_coef_ intercept_ solver_ residual_ n_iter_ _recentred _fit_record"),
        Keys("_primal_weights"),
        _COMPRESSION_KEYS,
        *_stored_samples("X_fit_"),
    ),
    "KernelRidgeCV": _kernel_estimator(
        "ridge._search.KernelRidgeCV",
        "alphas cv kernel_params fit_intercept tol",
        Keys("dual_coef_ intercept_ alpha_ cv_errors_ best_score_ _recentred _fit_record"),
        Keys("_primal_weights"),
        _COMPRESSION_KEYS,
        *_stored_samples("X_fit_"),
    ),
    "NystroemRidge": _kernel_estimator(
        "ridge._landmark_ridge.NystroemRidge",
        "alpha kernel_params n_components landmarks random_state fit_intercept",
        Keys("dual_coef_ intercept_ component_indices_ _recentred _primal_weights"),
        _COMPRESSION_KEYS,
        *_stored_samples("X_fit_"),
    ),
    "Nystroem": _kernel_estimator(
        "ridge._nystroem.Nystroem",
        "kernel_params n_components landmarks random_state n_jobs",
        Keys("component_indices_ normalization_ _n_features_out"),
        *_stored_samples("components_"),
    ),
    "KernelPCA": _kernel_estimator(
        "decomposition.KernelPCA",
        "n_components kernel_params alpha fit_inverse_transform eigen_solver tol max_iter "
        "iterated_power remove_zero_eig random_state copy_X n_jobs",
        Keys("eigenvalues_ eigenvectors_ gamma_ _shift _single"),
        # In version 1, a refit without the inverse could leave X_transformed_fit_ behind.
        Keys("dual_coef_ X_transformed_fit_", lambda state: "dual_coef_" in state),
        *_stored_samples("X_fit_"),
        _shift="_centring_offsets",
        _single="_float32",
    ),
    "KernelKMeans": _kernel_estimator(
        "cluster._means.KernelKMeans",
        "n_clusters init n_init max_iter random_state",
        Keys("labels_ inertia_ n_iter_ _members _shares _norms"),
        *_stored_samples("X_fit_"),
        _shares="_weight_fractions",
        _norms="_squared_norms",
    ),
    "KernelKMedoids": _kernel_estimator(
        "cluster._medoids.KernelKMedoids",
        "n_clusters max_iter random_state",
        Keys("labels_ inertia_ n_iter_ medoid_indices_ _diagonal"),
        *_stored_samples("cluster_centers_"),
    ),
    "NearestMedoid": _kernel_estimator(
        "neighbors.NearestMedoid",
        "",
        Keys("classes_ medoid_indices_ _diagonal"),
        *_stored_samples("medoids_"),
    ),
    "KernelNeighborsClassifier": _kernel_estimator(
        "neighbors.KernelNeighborsClassifier",
        "n_neighbors weights",
        Keys("classes_ n_samples_fit_ _labels _diagonal"),
        *_stored_samples("X_fit_"),
    ),
    "KernelNeighborsRegressor": _kernel_estimator(
        "neighbors.KernelNeighborsRegressor",
        "n_neighbors weights",
        Keys("n_samples_fit_ _targets _diagonal"),
        *_stored_samples("X_fit_"),
    ),
    "GaussianProcessRegressor": Schema(
        "gaussian_process._regressor.GaussianProcessRegressor",
        "kernel alpha optimizer n_restarts_optimizer normalize_y copy_X_train n_targets "
        "random_state solver verbose",
        "kernel_",
        (
            Keys("alpha_ y_train_ solver_ log_marginal_likelihood_value_"),
            Keys("_alpha _noise _kernel_of_fit _y_train_mean _y_train_std"),
            *_stored_samples("X_train_"),
        ),
    ),
    "RBM": _layer(
        "_rbm.RBM",
        "n_components visible persistent n_gibbs",
        "components_ intercept_hidden_ intercept_visible_ mean_ scale_ _gaussian",
    ),
    "Autoencoder": _layer(
        "_autoencoder.Autoencoder",
        "n_components activation output sparsity sparsity_weight noise noise_level weight_decay "
        "early_stopping",
        "components_ intercept_hidden_ decoder_ intercept_visible_ validation_curve_ _activation "
        "_output",
    ),
    "Stack": _layer(
        "_stack.Stack", "layers fine_tune weight_decay early_stopping", "layers_ _tuned"
    ),
    "Linear": _kernel("_vector.Linear"),
    "Polynomial": _kernel("_vector.Polynomial", "degree gamma coef0"),
    "RBF": _kernel("_vector.RBF", "gamma"),
    "Sigmoid": _kernel("_vector.Sigmoid", "gamma coef0"),
    "Laplacian": _kernel("_vector.Laplacian", "gamma"),
    "Matern": _kernel("_vector.Matern", "length_scale nu"),
    "RationalQuadratic": _kernel("_vector.RationalQuadratic", "length_scale alpha"),
    "Periodic": _kernel("_vector.Periodic", "length_scale period"),
    "Chi2": _kernel("_vector.Chi2", "gamma"),
    "AdditiveChi2": _kernel("_vector.AdditiveChi2"),
    "Spectrum": _kernel("_string.Spectrum", "k reverse_complement ignore_case"),
    "Mismatch": _kernel("_string.Mismatch", "k m alphabet reverse_complement ignore_case"),
    "Subsequence": _kernel("_string.Subsequence", "length decay ignore_case"),
    "WeightedDegree": _kernel("_dna.WeightedDegree", "degree ignore_case"),
    "GappedKmer": _kernel("_dna.GappedKmer", "length k mismatches reverse_complement"),
    "Tanimoto": _kernel("_tanimoto.Tanimoto"),
    "GlobalAlignment": _kernel("_series.GlobalAlignment", "sigma"),
    "WeisfeilerLehman": _kernel(
        "_graph.WeisfeilerLehman", "depth node_label edge_label optimal_assignment strict"
    ),
    "ShortestPath": _kernel("_graph.ShortestPath", "node_label strict"),
    "RandomWalk": _kernel("_graph.RandomWalk", "decay strict"),
    "Constant": _kernel("_algebra.Constant", "value"),
    "White": _kernel("_noise.White", "noise"),
    "Bounded": _kernel("_bounded.Bounded", "kernel bounds"),
    "Sum": _kernel("_algebra.Sum", "k1 k2"),
    "Product": _kernel("_algebra.Product", "k1 k2"),
    "Scaled": _kernel("_algebra.Scaled", "coefficient kernel"),
    "Power": _kernel("_algebra.Power", "kernel exponent"),
    "Exp": _kernel("_algebra.Exp", "kernel"),
    "Normalized": _kernel("_algebra.Normalized", "kernel"),
    "Composed": _kernel("_algebra.Composed", "kernel phi"),
    "OnColumns": _kernel("_algebra.OnColumns", "kernel columns"),
    "Translated": _kernel("_translated.Translated", "kernel columns origin"),
    "Outer": _kernel("_functions.Outer", "psi"),
    "Custom": _kernel("_functions.Custom", "function"),
    "Pairwise": _kernel("_functions.Pairwise", "function options"),
    "Precomputed": _kernel("_functions.Precomputed"),
}
