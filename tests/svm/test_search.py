import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import SKLEARN_VERSION, blobs, dna, wave
from sklearn import config_context, svm
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_validate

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


def hits_and_misses(model, X, y):
    return {"hits": (model.predict(X) == y).sum(), "misses": (model.predict(X) != y).mean()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": ShuffleSplit(3, random_state=0), "scoring": "f1_macro"},
        {"cv": GroupKFold(3), "scoring": lambda model, X, y: (model.predict(X) == y).sum()},
        {"scoring": ["accuracy", "balanced_accuracy"], "refit": "balanced_accuracy"},
        {"refit": lambda results: 4},
        {"scoring": hits_and_misses, "refit": "misses"},
    ],
)
def test_svccv_equals_grid_search(options):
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


def fit_with_weighted_scores(search, X, y, weights):
    """GridSearchCV weights its scores unasked only from scikit-learn 1.7 on."""
    if SKLEARN_VERSION >= (1, 7):
        return search.fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        search.estimator.set_fit_request(sample_weight=True)
        search.scoring = get_scorer("r2").set_score_request(sample_weight=True)
        return search.fit(X, y, sample_weight=weights)


def test_weighted_regression_equals_grid_search():
    X, y = wave(300)
    weights = np.random.default_rng(0).random(300)
    ours = kc.SVRCV(Cs=Cs, gammas=[0.1, 1], tol=1e-8).fit(X, y, weights)
    theirs = GridSearchCV(svm.SVR(tol=1e-8), {"C": Cs, "gamma": [0.1, 1]})
    assert_same_results(ours, fit_with_weighted_scores(theirs, X, y, weights))


def regression_searches(**options):
    """Ours and scikit-learn's, over one grid."""
    ours = kc.SVRCV(Cs=Cs, gammas=[0.5], tol=1e-8, **options)
    return ours, GridSearchCV(svm.SVR(tol=1e-8), {"C": Cs, "gamma": [0.5]}, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_max_error"},
        {"scoring": ["neg_max_error", "r2"], "refit": "r2"},
        {"scoring": lambda model, X, y: model.score(X, y)},
    ],
)
def test_a_scorer_that_takes_no_weights_warns_and_goes_without(options):
    X, y = wave(90)
    ours, theirs = regression_searches(**options)
    for search in (ours, theirs):
        if search is theirs and SKLEARN_VERSION < (1, 7):
            pytest.skip("this GridSearchCV passes weights to no scorer, and does not warn")
        with pytest.warns(UserWarning, match="does not support sample_weight"):
            search.fit(X, y, sample_weight=1 + np.arange(90) % 4)
    assert_same_results(ours, theirs)


def priced_error(y, predicted, price):
    return -np.average(abs(y - predicted), weights=price)


@pytest.mark.parametrize("in_fit", [True, False])
@pytest.mark.parametrize("scorer", ["weighted", "unweighted", "aliased", "priced", "several", None])
@config_context(enable_metadata_routing=True)
def test_metadata_are_routed_as_in_grid_search(scorer, in_fit):
    X, y = wave(90)
    rng = np.random.default_rng(0)
    weighted, unweighted, aliased = (
        get_scorer("r2").set_score_request(sample_weight=request)
        for request in (True, False, "price")
    )
    scoring, wanted = {
        "weighted": (weighted, ["sample_weight"]),
        "unweighted": (unweighted, []),
        "aliased": (aliased, ["price"]),
        "priced": (make_scorer(priced_error).set_score_request(price=True), ["price"]),
        "several": ({"a": unweighted, "b": weighted}, ["sample_weight"]),
        None: (None, []),
    }[scorer]
    metadata = {name: rng.random(90) ** 3 for name in wanted + ["sample_weight"] * in_fit}
    metadata["groups"] = np.arange(90) % 7
    ours, theirs = regression_searches(
        cv=GroupKFold(2), scoring=scoring, refit="a" if scorer == "several" else True
    )
    for consumer in (ours, theirs.estimator):
        consumer.set_fit_request(sample_weight=in_fit)
        if scorer is None:
            consumer.set_score_request(sample_weight=False)
    assert_same_results(ours.fit(X, y, **metadata), theirs.fit(X, y, **metadata))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    # GridSearchCV.score takes no metadata with several scorers. Before scikit-learn 1.8,
    # cross_validate routes none through any search's score method.
    if scorer != "several" and SKLEARN_VERSION >= (1, 8):
        outer = (cross_validate(each, X, y, cv=2, params=metadata) for each in (ours, theirs))
        assert_allclose(*(each["test_score"] for each in outer), atol=1e-4)


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_turning_routing_on_changes_nothing_where_no_request_is_set(scoring):
    X, y = wave(90)
    weights = 1 + np.arange(90) % 4
    ours, theirs = regression_searches(scoring=scoring)
    with config_context(enable_metadata_routing=True):
        score = ours.fit(X, y, weights).score(X, y, weights)
    assert_same_results(ours, fit_with_weighted_scores(theirs, X, y, weights))
    assert score == pytest.approx(theirs.best_estimator_.score(X, y, weights), abs=1e-5)


@pytest.mark.parametrize("routing", [False, True])
def test_metadata_that_nothing_takes_are_refused(routing):
    with config_context(enable_metadata_routing=routing), pytest.raises(TypeError, match="price"):
        kc.SVCCV().fit(*blobs(), price=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "scoring",
    [None, "f1", lambda model, X, y: (X["b"] * y.loc[X.index])[model.predict(X) == y].sum()],
)
def test_a_dataframe_gives_no_warning_and_reaches_the_scorer(scoring):
    X, y = blobs(90)
    X = pd.DataFrame(X, columns=list("abcd"), index=np.arange(90)[::-1])
    y = pd.Series(y, index=X.index)
    ours = kc.SVCCV(Cs=Cs, gammas=[0.5], tol=1e-8, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(svm.SVC(tol=1e-8), {"C": Cs, "gamma": [0.5]}, scoring=scoring).fit(X, y)
    assert_same_results(ours, theirs)
    assert ours.score(X, y) == theirs.score(X, y)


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
    assert plain.best_params_["gamma"] == stretched.best_params_["gamma"] * 1024**2
    assert len(kc.SVCCV(Cs=[1, 2]).fit(X, y).cv_results_["params"]) == 10
    assert plain.best_score_ == stretched.best_score_ > 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"Cs": []}, "Cs must be a list"),
        ({"Cs": [1, -1]}, "Each of Cs"),
        ({"gammas": [-1]}, "gamma must"),
        ({"gammas": [1], "kernel": Linear()}, "one gamma"),
        ({"scoring": ["accuracy", "f1"]}, "refit must be one of"),
        ({"scoring": hits_and_misses}, "refit must be one of"),
        ({"scoring": lambda model, X, y: "good"}, "must return a number"),
        ({"cv": [([0], [1])]}, "got 1 class"),
    ],
)
def test_a_bad_search_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        kc.SVCCV(**options).fit(*blobs())


def test_a_scoring_function_with_kwargs_gets_the_weights():
    def total_weight(model, X, y, **kwargs):
        return kwargs["sample_weight"].sum()

    X, y = blobs(40)
    search = kc.SVCCV(Cs=[1], gammas=[1], cv=2, scoring=total_weight).fit(X, y, np.full(40, 3))
    assert search.best_score_ == 60


@pytest.mark.parametrize("unit", [1e-9, 1e-3, 8e4, 1e12])
def test_a_default_search_is_that_of_the_standardised_target(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    y = np.sin(2 * X[:, 0]) + 0.2 * rng.normal(size=90)
    y = (y - y.mean()) / y.std()
    plain = kc.SVRCV(cv=3).fit(X, y)
    search = kc.SVRCV(cv=3).fit(X, unit * (y + 3))
    assert search.best_index_ == plain.best_index_
    assert search.best_estimator_.epsilon == pytest.approx(0.1 * unit)
    assert_allclose(search.predict(X) / unit - 3, plain.predict(X), atol=5e-3)
    assert "C and epsilon depends" in str(kc.bounds.certify(search, X, unit * (y + 3)))


def test_the_default_tube_never_swallows_the_targets():
    X = np.linspace(0, 6, 60)[:, None]
    y = 1e-4 * np.sin(X[:, 0])
    assert kc.SVRCV(Cs=[1e-3], gammas=[1]).fit(X, y).score(X, y) > 0.98
    assert kc.SVRCV(Cs=[1], gammas=[1]).fit(X, 1e4 * y).best_estimator_.epsilon == 0.1
    assert kc.SVRCV(gammas=[1], epsilon=0.1).fit(X, y).best_estimator_.epsilon == 0.1
