"""Every estimator follows scikit-learn's conventions."""

import pytest
from saved_models import NEW_ESTIMATORS
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelcore as kc

# Two checks compare a weighted fit with one on repeated rows to seven digits, so tol must allow
# that.
TIGHT = {"tol": 1e-11}

ESTIMATORS = [
    kc.SVC(**TIGHT),
    kc.SVC(kernel="precomputed", **TIGHT),
    kc.SVC(probability=True),
    kc.NuSVC(nu=0.3, **TIGHT),
    kc.SVR(**TIGHT),
    kc.NuSVR(**TIGHT),
    kc.OneClassSVM(**TIGHT),
    kc.SVCCV(Cs=[1, 10], gammas=[0.1], cv=2, **TIGHT),
    kc.SVRCV(Cs=[1, 10], gammas=[0.1], cv=2, **TIGHT),
    kc.KernelRidge(),
    kc.KernelRidge(kernel="precomputed", fit_intercept=True),
    kc.KernelRidgeCV(),
    kc.Nystroem(),
    kc.NystroemRidge(),
    kc.GaussianProcessRegressor(),
    kc.GaussianProcessRegressor(1.0 * kc.kernels.RBF() + kc.kernels.White(), solver="iterative"),
    kc.KernelPCA(),
    kc.KernelKMeans(3),
    kc.KernelKMedoids(3),
    kc.SpectralClustering(3, affinity="nearest_neighbors", n_neighbors=5),
    kc.layers.RBM(4, visible="gaussian", n_epochs=3),
    kc.layers.Autoencoder(2, n_epochs=3),
    kc.layers.Stack(
        [kc.layers.Autoencoder(3, n_epochs=2), kc.layers.RBM(2, n_epochs=2)],
        fine_tune=True,
        n_epochs=2,
    ),
    kc.NearestMedoid(),
    kc.KernelNeighborsClassifier(),
    kc.KernelNeighborsRegressor(),
    *(kind() for kind in NEW_ESTIMATORS),
]


def exceptions(estimator):
    weights = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if getattr(estimator, "probability", False):
        return dict.fromkeys(
            weights, "copies of a row fall into different folds; a weighted row cannot"
        )
    if isinstance(estimator, kc.NuSVC):
        return {
            "check_class_weight_classifiers": "its weights of 1e7 to 1 make any usual nu infeasible"
        }
    if isinstance(estimator, kc.KernelKMeans):
        return dict.fromkeys(weights, "repeating rows changes which are drawn as seeds")
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_scikit_learns_common_checks(estimator, check):
    check(estimator)
