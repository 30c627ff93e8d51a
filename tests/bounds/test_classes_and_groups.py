"""Bounds for each class and for groups follow their formulas, and hold as often as they claim."""

import math
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from reference import blobs
from scipy.optimize import brentq
from scipy.stats import beta, binom, multinomial
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import kernelcore as kc
from kernelcore.bounds import certified_fit
from kernelcore.bounds._single_split import upper_limit

X, y = blobs(500, 4, 3)
GROUPS = np.arange(500) % 50
ROWS = np.arange(3000)
LABELS = 1 * (ROWS % 5 == 0)
OWNERS = np.random.default_rng(0).integers(0, 30, (2, 3000)).prod(axis=0)


class Spy(ClassifierMixin, BaseEstimator):
    """Records its calls. A sample's feature is its number, and it errs on some multiples of 7."""

    calls: ClassVar[list] = []

    def fit(self, X, y, groups=None):
        self.seen_, self.groups_ = X[:, 0], groups
        return self

    def predict(self, X):
        rows = X[:, 0]
        wrong = (rows % 7 == 0) & (rows % 31 != len(self.seen_) % 31)
        self.calls.append((self, rows, predicted := 1 * ((rows % 5 == 0) ^ wrong)))
        return predicted


def spied(labels=LABELS, **options):
    Spy.calls.clear()
    return certified_fit(Spy(), ROWS[:, None], labels, **options), Spy.calls


def ladder(calls, owners, kept, delta):
    """Evaluate the manual's formula on the kept rows, with a loss for each of their groups."""
    scores, previous = pd.Series(dtype=float), pd.Series(dtype=float)
    for _, rows, predicted in calls[:5]:
        losses = pd.Series(predicted != LABELS[rows], owners[rows])[kept[rows]].groupby(level=0)
        losses = losses.mean()
        steps = losses - previous.reindex(losses.index, fill_value=0)
        scores, previous = scores.add(steps / len(losses), fill_value=0), losses
    bet = 0.8 * len(losses)
    return min((math.log(1 / delta) - np.log(1 - bet * scores).sum()) / bet, 1)


def clopper_pearson(flags, delta):
    return beta.ppf(1 - delta, flags.sum() + 1, (~flags).sum())


@pytest.mark.parametrize("groups", [None, OWNERS, ROWS // 3])
def test_each_class_has_a_ladder_of_its_own_with_an_equal_part_of_delta(groups):
    result, calls = spied(delta=0.6, per_class=True, groups=groups, n_candidates=2)
    owners = ROWS if groups is None else groups
    expected = [ladder(calls, owners, kept, 0.1) for kept in (ROWS >= 0, LABELS == 0, LABELS == 1)]
    assert [result.error_bound, *result.class_bounds.values()] == pytest.approx(expected)
    assert max(expected) < 1


def test_groups_are_left_out_whole_and_given_to_the_fit():
    names = np.array([f"patient {owner}" for owner in OWNERS])
    result, calls = spied(groups=pd.Series(names, ROWS[::-1]))
    for (model, rows, _), percent in zip(calls, (64, 32, 16, 8, 4), strict=True):
        assert sorted([*model.seen_, *rows]) == ROWS.tolist()
        assert set(names[rows]).isdisjoint(names[model.seen_])
        assert len(set(names[rows])) == math.ceil(len(set(names)) * percent / 100)
        assert_array_equal(model.groups_, names[model.seen_])
    assert_array_equal(result.training_indices, result.model.seen_)
    assert "Each group counts equally" in str(result)
    assert "old and new groups are independent" in str(result)


@pytest.mark.parametrize("size", [1, 2])
def test_unlabelled_samples_add_the_lost_predictions_over_the_frequency_of_the_class(size):
    new = 3000 + ROWS
    options = {"groups": ROWS // 2, "unlabelled_groups": new // 2} if size == 2 else {}
    result, calls = spied(delta=0.09, per_class=True, unlabelled=new[:, None], **options)
    is_lost = ((calls[5][2] == 1) & (calls[6][2] == 0)).reshape(-1, size).any(axis=1)
    is_absent = ~LABELS[calls[0][1]].reshape(-1, size).any(axis=1)
    added = clopper_pearson(is_lost, 0.01) / (1 - clopper_pearson(is_absent, 0.01))
    assert is_lost.any()
    expected = ladder(calls, ROWS // size, LABELS == 1, 0.01) + added
    assert result.class_bounds[1] == pytest.approx(expected)


def test_only_the_classes_of_the_first_fit_divide_delta_and_rare_ones_get_no_promise():
    labels, order = np.array(["no", "yes", "early", "late"])[LABELS], spied()[0].training_indices
    labels = labels.astype("U5")
    labels[order[0]], labels[order[-1]] = "early", "late"
    with pytest.warns(UserWarning, match="never saw the labels"):
        result = certified_fit(
            DecisionTreeClassifier(), LABELS[:, None], labels, per_class=True, method="holdout"
        )
    tested = np.delete(labels, result.training_indices)
    assert result.class_bounds == pytest.approx(
        {name: 1 - (0.05 / 4) ** (1 / (tested == name).sum()) for name in ("no", "yes")}
        | {"early": 1, "late": 1}
    )
    percent = math.ceil(1000 * result.class_bounds["yes"]) / 10
    assert f"'yes': error at most {percent}%, recall at least {100 - percent:.1f}%" in str(result)
    assert "'late': no promise" in str(result)


def test_the_hold_out_of_groups_bounds_the_mean_of_their_errors():
    result, ((_, rows, predicted),) = spied(groups=OWNERS, method="holdout")
    losses = pd.Series(predicted != LABELS[rows]).groupby(OWNERS[rows]).mean().to_numpy()
    bets = np.linspace(0, 1, 2001)[:, None]

    def excess(mean):
        return (1 - bets + bets * (1 - losses) / (1 - mean)).prod(axis=1).max() - 20

    assert result.error_bound == pytest.approx(brentq(excess, 0, 0.9), rel=1e-5)
    assert upper_limit(np.zeros(30), 0.05) == pytest.approx(1 - 0.05 ** (1 / 30), rel=1e-5)
    assert upper_limit(np.ones(30), 0.05) == upper_limit(np.ones(1), 1e-30) == 1


@pytest.mark.parametrize("delta", [0.05, 0.4])
def test_the_limit_for_fractions_fails_with_an_exact_probability_of_at_most_delta(delta):
    values, n = np.array([0, 0.3, 1]), 12
    counts = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    limits = np.array([upper_limit(np.repeat(values, each), delta) for each in counts])
    laws = np.random.default_rng(0).dirichlet([0.5] * 3, 200)
    failures = [multinomial.pmf(counts, n, law) @ (limits < law @ values) for law in laws]
    assert delta / 3 < max(failures) <= delta


@pytest.mark.filterwarnings("ignore:The certified model never saw")
@pytest.mark.parametrize("method", ["ladder", "holdout"])
@pytest.mark.parametrize("with_unlabelled", [False, True])
def test_all_bounds_hold_at_once_as_often_as_delta_says(known_risks, method, with_unlabelled):
    trials, delta = 30, 0.25
    for population in known_risks.POPULATIONS.values():
        excesses = known_risks.simulate_population(
            population, 400, trials, delta, method, with_unlabelled, per_class=True
        )
        assert (excesses < 0).sum() <= binom.ppf(0.999, trials, delta)


def test_copies_void_the_bound_unless_their_groups_are_given(known_risks):
    population = known_risks.POPULATIONS["groups of copies"]
    *data, groups = population.draw(np.random.default_rng(0), 400)
    for given, holds in (None, False), (groups, True):
        result = certified_fit(known_risks.Memoriser(), *data, groups=given, method="holdout")
        assert (population.risks(result.model, [])[0] <= result.error_bound) == holds


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [GroupKFold(2), KFold(2), 2])
def test_a_search_gets_the_groups_if_its_splitter_uses_them(cv, routing):
    grid = GridSearchCV(kc.SVC(), {"C": [1]}, cv=cv)
    with sklearn.config_context(enable_metadata_routing=routing):
        for estimator, tolerance in (
            (grid, None),
            (make_pipeline(StandardScaler(), "passthrough", make_pipeline(grid)), None),
            (kc.SVCCV(Cs=[1], gammas=[0.1], cv=cv), None),
            (make_pipeline(kc.KernelRidgeCV(cv=cv)), 2),
        ):
            options = {"groups": GROUPS, "method": "holdout", "tolerance": tolerance}
            assert certified_fit(estimator, X, y, **options).error_bound < 0.8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"per_class": "yes"}, "per_class must be"),
        ({"per_class": True, "estimator": kc.SVR(), "tolerance": 1}, "one class for each sample"),
        ({"per_class": True, "y": np.c_[y, y]}, "one class for each sample"),
        ({"groups": GROUPS[1:]}, "groups must hold one label for each of the 500"),
        ({"groups": np.r_[np.nan, GROUPS[1:]]}, "none missing"),
        ({"groups": [None, *"a" * 499]}, "none missing"),
        ({"groups": 0 * GROUPS}, "at least 2 groups"),
        ({"groups": GROUPS, "unlabelled": X + 1}, "needs unlabelled_groups"),
        ({"unlabelled": X + 1, "unlabelled_groups": GROUPS}, "needs both"),
        ({"groups": GROUPS, "unlabelled": X + 1, "unlabelled_groups": GROUPS + 49}, "among groups"),
    ],
)
def test_a_request_without_a_bound_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        certified_fit(**{"estimator": kc.SVC(), "X": X, "y": y} | changes)
