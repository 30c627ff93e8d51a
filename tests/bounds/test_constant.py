"""A certificate gives the error of the best constant answer beside its own."""

import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

import kernelcore as kc
from kernelcore.bounds import certified_fit, certify

X = np.random.default_rng(0).normal(size=(1000, 2))
y = np.where(np.argsort(np.argsort(X[:, 0])) < 117, "yes", "no")
LINE = "The best constant answer, 'no', has an error of 11.7% on these samples."
VERDICT = "does not show that the model is better"


def test_a_bound_that_a_constant_answer_matches_says_so():
    poor, good = (
        certified_fit(each, X, y, method="holdout") for each in (DummyClassifier(), kc.SVC())
    )
    assert f"{LINE} The bound {VERDICT}" in str(poor)
    assert f"{LINE}\n" in str(good)


def test_certify_compares_on_training_and_on_held_out_data():
    assert LINE in str(certify(kc.SVC().fit(X, y), X, y))
    certificate = certify(DummyClassifier().fit(-X, y), X, y, held_out=True)
    assert LINE in str(certificate)
    assert VERDICT in certificate._repr_html_()


def test_groups_count_equally():
    groups = np.where(y == "no", np.arange(1000) % 13, 13 + np.arange(1000))
    result = certified_fit(DummyClassifier(), X, y, groups=groups)
    assert (result.constant_answer, result.constant_error) == ("yes", pytest.approx(13 / 130))


def test_a_regressor_is_compared_with_the_best_interval():
    target = np.exp(X[:, 0])
    least = min(np.mean((target < low) | (target > low + 0.6)) for low in target)
    for result in (
        certified_fit(DummyRegressor(), X, target, tolerance=0.3),
        certify(kc.SVR(epsilon=0.3).fit(X, target), X, target),
    ):
        assert result.constant_error == pytest.approx(least)
        assert np.mean(np.abs(target - result.constant_answer) > 0.3) == pytest.approx(least)


def test_several_targets_need_one_answer_for_all():
    labels = np.repeat([[0, 1], [1, 0], [1, 1]], [400, 350, 250], axis=0)
    result = certified_fit(DummyClassifier(), X, labels)
    assert (result.constant_answer, result.constant_error) == ((0, 1), pytest.approx(0.6))
    assert "constant" not in str(certified_fit(DummyRegressor(), X, X, tolerance=1))


def test_results_that_were_pickled_without_the_newer_fields_still_print():
    for result in certified_fit(kc.SVC(), X, y), certify(kc.SVC().fit(X, y), X, y):
        expected = [line for line in str(result).splitlines() if not line.startswith(LINE)]
        for name in "constant_answer", "constant_error", "class_bounds", "n_groups":
            vars(result).pop(name, None)
        assert str(pickle.loads(pickle.dumps(result))).splitlines() == expected


def test_the_error_of_a_regressors_constant_is_that_of_the_printed_answer():
    y = np.tile([0.1, 0.4], 50)
    result = kc.bounds.certified_fit(DummyRegressor(), np.zeros((100, 1)), y, tolerance=0.15)
    assert result.constant_error == np.mean(abs(y - result.constant_answer) > 0.15)
