"""`certified_fit` holds as often as it claims, follows its formula, and never leaks a sample."""

import math
import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reference import blobs, dna, rings_and_paths
from scipy.stats import beta, binom
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import kernelcore as kc
from kernelcore.bounds import certified_fit
from kernelcore.kernels import RBF, Spectrum, WeisfeilerLehman

X, y = blobs(500, 4, 3)
NEW = X[:100] + np.random.default_rng(0).normal(0, 0.1, (100, 4))


class Spy(ClassifierMixin, BaseEstimator):
    """Records its samples, whose only feature is their number, and errs on some of the others."""

    calls: ClassVar[list] = []

    def fit(self, X, y):
        self.seen_ = np.array(X[:, 0], int)
        return self

    def predict(self, X):
        numbers = np.array(X[:, 0], int)
        self.calls.append((self.seen_, numbers, wrong := (numbers * len(self.seen_)) % 11 < 2))
        return wrong.astype(int)


@pytest.fixture
def calls():
    Spy.calls.clear()
    return Spy.calls


def spied(**options):
    return certified_fit(Spy(), np.arange(1000.0)[:, None], np.zeros(1000, int), **options)


@pytest.mark.parametrize("n_unlabelled", [0, 25, 300])
def test_the_ladder_follows_its_formula_on_nested_samples(calls, n_unlabelled):
    unlabelled = 1000.0 + np.arange(n_unlabelled)[:, None] if n_unlabelled else None
    result = spied(delta=0.1, unlabelled=unlabelled)
    assert [len(scored) for _, scored, _ in calls[:5]] == [640, 320, 160, 80, 40]
    scores, previous, earlier = np.zeros(1000), np.zeros(1000), set()
    for seen, scored, wrong in calls[:5]:
        assert sorted([*seen, *scored]) == list(range(1000))
        assert earlier < (earlier := set(seen))
        scores[scored] += (wrong - previous[scored]) / len(scored)
        previous[scored] = wrong
    if n_unlabelled:
        scores = np.r_[scores, (calls[5][2] != calls[6][2]) / n_unlabelled]
    bet = 0.8 * min(40, n_unlabelled or 40)
    assert result.error_bound == pytest.approx(
        (math.log(10) - np.log(1 - bet * scores).sum()) / bet
    )
    assert_array_equal(result.model.seen_, result.training_indices)
    assert len(result.training_indices) == (1000 if n_unlabelled else 960)


def test_the_hold_out_is_the_clopper_pearson_limit(calls):
    result = spied(method="holdout", n_candidates=5)
    ((seen, scored, wrong),) = calls
    assert (len(seen), len(scored), len({*seen, *scored})) == (840, 160, 1000)
    assert result.error_bound == pytest.approx(beta.ppf(0.99, wrong.sum() + 1, (~wrong).sum()))


def test_the_seed_fixes_the_order():
    first, again, other = (spied(random_state=seed).training_indices for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert set(first) != set(other)


@pytest.mark.parametrize("method", ["ladder", "holdout"])
@pytest.mark.parametrize("with_unlabelled", [False, True])
def test_each_bound_fails_at_most_as_often_as_delta_allows(known_risks, method, with_unlabelled):
    trials, delta = 60, 0.25
    for problem in known_risks.PROBLEMS.values():
        bounds, risks = known_risks.simulate(problem, 200, trials, delta, method, with_unlabelled)
        assert (risks > bounds).sum() <= binom.ppf(0.999, trials, delta)
        assert bounds.mean() < risks.mean() + 0.45


@pytest.mark.parametrize(
    ("estimator", "samples", "labels"),
    [
        (make_pipeline(StandardScaler(), kc.SVC(probability=True, random_state=0)), X, y),
        (GridSearchCV(kc.SVC(), {"C": [1, 9]}, cv=2), X.tolist(), np.array([*"abc"])[y].tolist()),
        (kc.SVCCV(Cs=[1, 9], gammas=[0.1], cv=2), sp.coo_matrix(X), y),
        (kc.SVC(kernel=RBF().on(["a"])), pd.DataFrame(X, range(9, 509), [*"abcd"]), pd.Series(y)),
        (kc.SVC(), pl.DataFrame(X), y),
        (kc.SVC(), pa.table(dict(zip("abcd", X.T, strict=True))), y),
        (kc.SVC(kernel=Spectrum()), *dna(300)),
        (kc.SVC(kernel=WeisfeilerLehman()), *rings_and_paths(300)),
        (DecisionTreeClassifier(random_state=0), X, np.c_[y, y == 0]),
    ],
)
def test_any_classifier_is_certified_and_left_unfitted(estimator, samples, labels):
    before = pickle.dumps(estimator)
    result = certified_fit(estimator, samples, labels)
    assert pickle.dumps(estimator) == before
    assert np.mean(result.model.predict(samples) != np.asarray(labels)) < result.error_bound < 0.95


@pytest.mark.parametrize("new", [None, NEW])
def test_a_precomputed_kernel_gives_the_bound_of_the_kernel_itself(new):
    direct = certified_fit(kc.SVC(kernel=RBF(), tol=1e-8), X, y, unlabelled=new)
    rows = None if new is None else RBF()(new, X)
    result = certified_fit(kc.SVC(kernel="precomputed", tol=1e-8), RBF()(X), y, unlabelled=rows)
    assert result.error_bound == pytest.approx(direct.error_bound)
    queries = RBF()(NEW, X)[:, result.training_indices]
    assert_array_equal(result.model.predict(queries), direct.model.predict(NEW))


def test_unlabelled_samples_certify_the_model_of_all_samples():
    result = certified_fit(kc.SVC(), X, y, unlabelled=NEW)
    assert_array_equal(result.model.dual_coef_, kc.SVC().fit(X, y).dual_coef_)
    assert "all 500 labelled samples" in str(result)


TABLE = pd.DataFrame(X, columns=[*"abcd"])
DICTS = [{"a": a, "b": b} for a, b in X[:, :2].tolist()]
SERIES = [row[: 2 + i % 3] for i, row in enumerate(X)]
PADDED = np.array([np.r_[each, [np.nan] * (4 - len(each))] for each in SERIES])


@pytest.mark.parametrize(
    ("samples", "unlabelled"),
    [
        (X, X),
        (X, X[:1]),
        (X, sp.csr_array(X[::-7].astype(np.float32))),
        (X, np.r_[NEW, X[:8]]),
        (np.r_[X[:450], X[:50]], X[100:200]),
        (dna(500)[0], dna(500)[0][:30]),
        (DICTS, DICTS[:30]),
        (DICTS, [{"b": np.float64(each["b"]), "a": each["a"]} for each in DICTS[:30]]),
        ([list(text) for text in dna(500)[0]], [tuple(text) for text in dna(500)[0][:30]]),
        (dna(500)[0], np.array(dna(500)[0][:30])),
        (SERIES, PADDED[:30]),
        (PADDED[:, :, None], SERIES[:8]),
        (SERIES, [each.tolist() for each in SERIES[:30]]),
        (SERIES, [each[:, None].tolist() for each in SERIES[:30]]),
        (SERIES, [pd.Series(each) for each in SERIES[:30]]),
        (TABLE, TABLE[["d", "a"]].assign(z=1)),
        (pl.from_pandas(TABLE), TABLE[["d", "a"]]),
    ],
)
def test_training_samples_are_refused_as_unlabelled_ones(samples, unlabelled):
    with pytest.raises(ValueError, match="are training samples too"):
        certified_fit(make_pipeline(DictVectorizer(), kc.SVC()), samples, y, unlabelled=unlabelled)


def test_a_few_training_samples_count_against_the_model():
    clean = certified_fit(kc.SVC(), X, y, unlabelled=np.r_[NEW, X[:2] + 1e-3])
    with pytest.warns(UserWarning, match="2 of the unlabelled samples"):
        mixed = certified_fit(kc.SVC(), X, y, unlabelled=np.r_[NEW, X[:2]])
    assert mixed.error_bound > clean.error_bound + 2 / 102


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_rows_that_only_float32_cannot_tell_apart_are_new(form):
    times = 1.7e9 + 1024.0 * np.arange(600)[:, None]
    new = np.r_[times[500:], times[:2] + 1]
    assert certified_fit(DummyClassifier(), form(times[:500]), y, unlabelled=form(new)).n_unlabelled


def test_natural_duplicates_are_accepted():
    rows = np.random.default_rng(0).integers(0, 4, (1500, 5))
    result = certified_fit(kc.SVC(), rows[:1000], rows[:1000, 0] > 1, unlabelled=rows[1000:])
    assert result.error_bound < 0.12


def test_a_small_fit_that_lacks_a_class_is_left_out_with_a_warning():
    labels = np.zeros(100, int)
    labels[np.random.RandomState(0).permutation(100)[50]] = 1
    with pytest.warns(UserWarning, match="fit on 36 of the samples failed.*1 class"):
        assert certified_fit(kc.SVC(), X[:100], labels).error_bound < 1
    with pytest.raises(ValueError, match="1 class"):
        certified_fit(kc.SVC(), X, 0 * y)


def test_a_class_that_only_the_left_out_samples_have_is_reported():
    labels = y.copy()
    labels[np.random.RandomState(0).permutation(500)[-1]] = 7
    with pytest.warns(UserWarning, match=r"never saw the labels \[7\]"):
        assert 7 not in certified_fit(kc.SVC(), X, labels).model.classes_
    assert 7 in certified_fit(kc.SVC(), X, labels, unlabelled=NEW).model.classes_


def test_a_model_that_gains_predict_only_when_it_is_fitted_is_accepted():
    stack = StackingClassifier([("svc", kc.SVC())], cv=2)
    for estimator in stack, make_pipeline(stack), GridSearchCV(stack, {"cv": [2]}, cv=2):
        assert certified_fit(estimator, X, y, method="holdout").error_bound < 0.5


def test_the_winner_of_a_search_pays_for_its_grid():
    winner = kc.SVCCV(Cs=[1, 9], gammas=[0.1, 1], cv=2).fit(X, y).best_estimator_
    result = certified_fit(winner, X, y)
    assert result.error_bound == certified_fit(clone(winner), X, y, 0.05 / 4).error_bound
    assert "among 4 candidates" in str(result)
    assert certified_fit(make_pipeline(StandardScaler(), winner), X, y).n_candidates == 4


def test_parts_that_stay_fitted_are_refused_unless_they_are_declared():
    with pytest.raises(ValueError, match="FrozenEstimator is not fitted again"):
        certified_fit(make_pipeline(FrozenEstimator(kc.SVC().fit(X, y))), X, y)
    scaler, frozen = StandardScaler().fit(X), FrozenEstimator(kc.SVC().fit(X, y))
    for estimator in (
        make_pipeline(FrozenEstimator(scaler), kc.SVC()),
        kc.SVC(kernel=RBF().compose(scaler.transform)),
        VotingClassifier([("frozen", frozen)]),
        GridSearchCV(make_pipeline(kc.SVC()), [{"svc": [frozen]}], cv=2),
        GridSearchCV(kc.SVC(), {"kernel": [RBF().compose(scaler.transform)]}, cv=2),
    ):
        with pytest.raises(ValueError, match=r"not fitted again.*pretrained=True"):
            certified_fit(estimator, X, y)
        assert "no part of it was fitted" in str(certified_fit(estimator, X, y, pretrained=True))


def test_an_error_in_a_prediction_is_passed_on_with_the_size_of_its_model():
    with pytest.raises(ValueError, match="trying a model on 14 of the 40 samples"):
        certified_fit(kc.KernelNeighborsClassifier(15), X[:40], y[:40])


def test_the_report_states_the_promise_rounded_up():
    result = certified_fit(kc.KernelRidge(), X, X[:, 0], 0.01, tolerance=0.5)
    assert result.error_bound == pytest.approx(math.log(100) / 16)  # There is no error.
    assert str(result).startswith(
        "With 99% confidence, this KernelRidge misses by more than 0.5 on at most 28.8% of new"
    )
    assert "480 of the 500 samples" in repr(result)
    assert "promises nothing" in str(certified_fit(Spy(), X[:2], y[:2]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"delta": 1}, "delta must be"),
        ({"method": "best"}, "method must be"),
        ({"n_candidates": 0}, "n_candidates must be"),
        ({"random_state": "x"}, "random_state must be"),
        ({"tolerance": 1}, "is a classifier"),
        ({"estimator": kc.SVR()}, "Pass tolerance"),
        ({"estimator": kc.SVR(), "tolerance": -1}, "tolerance must be"),
        ({"estimator": kc.OneClassSVM()}, "a classifier or a regressor"),
        ({"estimator": kc.SVC}, "a classifier or a regressor"),
        ({"estimator": GridSearchCV(kc.SVC(), {}, refit=False)}, "refit=True"),
        ({"estimator": make_pipeline(kc.SVCCV(refit=False))}, "refit=True"),
        ({"estimator": make_pipeline(StandardScaler())}, "a classifier or a regressor"),
        ({"estimator": kc.SVC(kernel="precomputed")}, "square"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"X": X[:1], "y": y[:1]}, "at least 2 samples"),
        ({"unlabelled": X[:0]}, "unlabelled has 0 samples"),
        ({"unlabelled": NEW[:, :2]}, "2 features"),
    ],
)
def test_a_bad_argument_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        certified_fit(**{"estimator": kc.SVC(), "X": X, "y": y} | changes)
