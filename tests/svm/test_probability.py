import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import kernelcore as kc
from kernelcore._native import core
from kernelcore.svm._dual import Layout
from kernelcore.svm._platt import assign_folds


@pytest.mark.parametrize("estimator", [kc.SVC, kc.NuSVC])
def test_probabilities_are_close_to_the_true_ones(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    truth = expit(3 * X[:, 0] - 0.5)
    model = estimator(kernel="linear", probability=True, random_state=0).fit(
        X, rng.random(6000) < truth
    )
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.02


def plain_sigmoid(f, positive):
    targets = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))

    def loss(point):
        z = -(point[0] * f + point[1])
        return (np.logaddexp(0, z) - targets * z).sum()

    return minimize(loss, [-1, 0], method="Nelder-Mead", tol=1e-8).x


@pytest.mark.parametrize(("size", "d", "classes"), [(60, 4, 3), (700, 4, 3), (150, 500, 12)])
def test_sigmoids_are_those_of_five_separate_fits(size, d, classes):
    y = np.repeat(range(classes), size)
    X = np.random.default_rng(0).normal(size=(len(y), d)) + 3 * np.eye(d)[y]
    params = {"C": 2, "gamma": 1 / d}
    model = kc.SVC(probability=True, random_state=0, **params).fit(X, y)
    folds = assign_folds(
        Layout.from_segments(*np.split(np.arange(len(y)), classes)), np.random.RandomState(0)
    )
    for pair, second in enumerate((1, 2)):
        rows = (y == 0) | (y == second)
        split = PredefinedSplit(folds[rows])
        theirs = svm.SVC(tol=1e-6, **params)
        f = cross_val_predict(theirs, X[rows], y[rows] == 0, cv=split, method="decision_function")
        expected = plain_sigmoid(f, y[rows] == 0)
        assert_allclose([model.probA_[pair], model.probB_[pair]], expected, rtol=3e-3, atol=3e-3)


def test_probabilities_come_from_held_out_decision_values():
    X, y = blobs(400, 10, spread=1000)
    model = kc.SVC(C=1e4, gamma=1e-6, probability=True, random_state=0).fit(X, y)
    assert (np.sign(model.decision_function(X)) == 2 * y - 1).all()
    assert model.predict_proba(X).max() < 0.7


@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize("first", [1, 2, 5, 6, 9])
def test_with_a_dozen_rows_probabilities_rise_with_the_decision_value(C, first):
    y = np.arange(12) >= first
    X = np.random.default_rng(0).normal(size=(12, 2)) + 8 * y[:, None]
    for seed in range(5):
        model = kc.SVC(C=C, probability=True, random_state=seed).fit(X, y)
        p = model.predict_proba(X)
        assert (np.diff(p[np.argsort(model.decision_function(X)), 1]) >= 0).all()
        assert p[y, 1].min() > p[~y, 1].max()
        assert_array_equal(model.predict(X), p.argmax(axis=1))


def test_many_classes_are_reproducible_and_agree_with_predict():
    X, y = blobs(300, 3, 5)
    first, again, other = (kc.SVC(probability=True, random_state=s).fit(X, y) for s in (0, 0, 1))
    p = first.predict_proba(X)
    assert_array_equal(p, again.predict_proba(X))
    assert not np.array_equal(p, other.predict_proba(X))
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(first.predict_log_proba(X), np.log(p))
    assert_array_equal(first.predict(X), p.argmax(axis=1))


@pytest.mark.parametrize("classes", [2, 3, 6, 9, 41])
def test_coupling_recovers_probabilities_that_the_pairs_agree_on(classes):
    p = np.random.default_rng(0).dirichlet(np.ones(classes), 20)
    i, j = np.triu_indices(classes, 1)
    readout = core.Readout("probabilities", classes=classes, sigmoids=(-np.ones(len(i)), 0.0 * i))
    logits = np.ascontiguousarray(logit(p[:, i] / (p[:, i] + p[:, j])))
    assert_allclose(core.Weights(np.eye(len(i))).predict(logits, readout), p, atol=1e-10)


def test_probabilities_need_asking_for_before_the_fit():
    model = kc.SVC().fit(*blobs())
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(blobs()[0])


def test_an_unconverged_fold_warns_though_the_fit_itself_converged():
    X, y = blobs(200)
    model = kc.SVC(warm_start=True).fit(X, y).set_params(probability=True, max_iter=1)
    with pytest.warns(ConvergenceWarning, match="in a fold for the probabilities.*max_iter=1"):
        model.fit(X, y)
    assert model.fit_status_ == 0


@pytest.mark.parametrize("class_weight", ["balanced", {1: 15}], ids=str)
def test_predict_follows_the_class_weights_whatever_probability_is(class_weight):
    rng = np.random.default_rng(0)
    y = (np.arange(2200) % 15 == 0).astype(int)
    X = rng.normal(size=(2200, 2)) + 1.2 * y[:, None]
    plain, calibrated = (
        kc.SVC(class_weight=class_weight, probability=probability, random_state=0).fit(
            X[:200], y[:200]
        )
        for probability in (False, True)
    )
    predicted = calibrated.predict(X[200:])
    assert predicted.tolist() == plain.predict(X[200:]).tolist()
    assert predicted[y[200:] == 1].mean() > 0.6
    assert calibrated.predict_proba(X[200:])[:, 1].mean() == pytest.approx(1 / 15, abs=0.02)
