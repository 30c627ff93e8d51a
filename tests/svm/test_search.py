import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dna, wave
from sklearn import svm
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit

import kernelcore as kc
from kernelcore.kernels import RBF, Linear, Spectrum

Cs, GAMMAS = [10, 0.7, 2], [0.15, "scale", 2]


def assert_same_results(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, values in theirs.cv_results_.items():
        if "_test_" in key:
            assert_allclose(ours.cv_results_[key], values, atol=1e-4, err_msg=key)
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": ShuffleSplit(3, random_state=0), "scoring": "f1_macro"},
        {"cv": GroupKFold(3), "scoring": lambda model, X, y: (model.predict(X) == y).sum()},
        {"scoring": ["accuracy", "balanced_accuracy"], "refit": "balanced_accuracy"},
        {"refit": lambda results: 4},
    ],
)
def test_it_equals_grid_search(options):
    X, y = blobs(150, 4, 3)
    y, groups = (
        np.array(list("cab"))[y],
        {"groups": np.arange(150) % 7} if "Group" in str(options) else {},
    )
    shared = {"tol": 1e-8, "class_weight": "balanced"}
    ours = kc.SVCCV(Cs=Cs, gammas=GAMMAS, **shared, **options).fit(X, y, **groups)
    theirs = GridSearchCV(svm.SVC(**shared), {"C": Cs, "gamma": GAMMAS}, **options).fit(
        X, y, **groups
    )
    assert_same_results(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)


def test_weighted_regression_equals_grid_search():
    X, y = wave(300)
    weights = np.random.default_rng(0).random(300)
    ours = kc.SVRCV(Cs=Cs, gammas=[0.1, 1], tol=1e-8).fit(X, y, weights)
    theirs = GridSearchCV(svm.SVR(tol=1e-8), {"C": Cs, "gamma": [0.1, 1]}).fit(
        X, y, sample_weight=weights
    )
    assert_same_results(ours, theirs)


def test_any_kernel_can_be_searched():
    X, y = dna()
    K = Spectrum(2)(X)
    theirs = GridSearchCV(svm.SVC(kernel="precomputed", tol=1e-8), {"C": Cs}).fit(K, y)
    assert_same_results(kc.SVCCV(Cs=Cs, kernel=Spectrum(2), tol=1e-8).fit(X, y), theirs)
    assert_same_results(kc.SVCCV(Cs=Cs, kernel="precomputed", tol=1e-8).fit(K, y), theirs)
    nested = kc.SVCCV(Cs=[1], gammas=[7], kernel=RBF() + Linear()).fit(*blobs())
    assert nested.best_estimator_.kernel_.k1.gamma == 7


def test_the_default_grid_follows_the_scale_of_the_data():
    X, y = blobs(100, spread=0.4)
    plain, stretched = (kc.SVCCV().fit(X * scale, y) for scale in (1, 1024))
    assert len(plain.cv_results_["params"]) == 25
    assert plain.best_score_ == stretched.best_score_ > 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"Cs": []}, "Cs must be a list"),
        ({"Cs": [1, -1]}, "Each of Cs"),
        ({"gammas": [-1]}, "gamma must"),
        ({"gammas": [1], "kernel": Linear()}, "one gamma"),
        ({"scoring": ["accuracy", "f1"]}, "refit must be one of"),
        ({"cv": [([0], [1])]}, "got 1 class"),
    ],
)
def test_a_bad_search_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        kc.SVCCV(**options).fit(*blobs())
