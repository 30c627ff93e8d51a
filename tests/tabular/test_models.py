"""The table models learn, are calibrated, and are the kernel machines that they claim to be."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import orders
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import kernelcore as kc
from kernelcore.tabular import _cells

RNG = np.random.default_rng(10)
FRAME, MEAN = orders(700)
QUERIES, QUERY_MEAN = orders(1500, seed=1)
TARGET = 1e6 + 1000 * (MEAN + RNG.normal(0, 0.5, 700))
LABELS = np.where(RNG.random(700) < expit(MEAN - 8), "yes", "no")
QUICK = {"effort": 0.1, "random_state": 0}


def error(predicted, expected):
    return np.sqrt(np.mean((predicted - expected) ** 2))


@pytest.fixture(scope="module")
def regressor():
    return kc.TabularRegressor(**QUICK).fit(FRAME, TARGET)


@pytest.fixture(scope="module")
def classifier():
    return kc.TabularClassifier(**QUICK).fit(FRAME, LABELS)


def test_the_regressor_finds_the_function_and_its_intervals_cover(regressor):
    mean, deviation = regressor.predict(QUERIES, return_std=True)
    assert error(mean, 1e6 + 1000 * QUERY_MEAN) < 250  # The noise is 500, and the signal 2,800.
    new = 1e6 + 1000 * (QUERY_MEAN + np.random.default_rng(11).normal(0, 0.5, 1500))
    assert 0.91 < np.mean(abs(new - mean) < 1.96 * deviation) < 0.99


def test_the_deviation_follows_the_noise():
    rng = np.random.default_rng(0)
    X = rng.random((600, 1))
    y = X[:, 0] + rng.normal(0, np.where(X[:, 0] > 0.5, 1, 0.3))
    low, high = kc.TabularRegressor(**QUICK).fit(X, y).predict([[0.2], [0.8]], True)[1]
    assert 0.2 < low < 0.5 < 0.75 < high < 1.3


def test_the_regressor_is_ridge_regression_under_its_kernel(regressor):
    ridge = kc.KernelRidge(regressor.alpha_, kernel=regressor.kernel_, fit_intercept=True)
    assert_allclose(regressor.predict(QUERIES), ridge.fit(FRAME, TARGET).predict(QUERIES), atol=0.1)


def test_the_classifier_is_logistic_regression_under_its_kernel(classifier):
    plain = kc.KernelLogisticRegression(classifier.C_, kernel=classifier.kernel_).fit(FRAME, LABELS)
    expected = expit(plain.decision_function(QUERIES) / classifier.temperature_)
    assert_allclose(classifier.predict_proba(QUERIES)[:, 1], expected, atol=0.02)


def test_the_probabilities_are_close_to_the_true_ones(classifier):
    assert error(classifier.predict_proba(QUERIES)[:, 1], expit(QUERY_MEAN - 8)) < 0.1


def test_many_classes_come_close_to_the_least_possible_loss():
    def draw(mean):
        chances = softmax(np.outer(mean - 8, [-1, 0, 1]) + np.array([0, 1, 0]), axis=1)
        return (rng.random((len(mean), 1)) > chances.cumsum(axis=1)).sum(axis=1), chances

    rng = np.random.default_rng(0)
    model, (labels, chances) = (
        kc.TabularClassifier(**QUICK).fit(FRAME, draw(MEAN)[0]),
        draw(QUERY_MEAN),
    )
    assert log_loss(labels, model.predict_proba(QUERIES)) < log_loss(labels, chances) + 0.06


def test_the_importances_are_the_columns_shares_of_the_variance(regressor):
    parts = [
        2 * np.log(FRAME["size"].fillna(200)),
        3 * FRAME["town"].eq("Bath").to_numpy(bool),
        2 * (FRAME["day"].dt.day_of_week > 4),
        0,
        FRAME["member"],
    ]
    variances = np.array([np.var(part) for part in parts] + 4 * [0])
    assert_allclose(regressor.feature_importances_, variances / variances.sum(), atol=0.05)


@pytest.mark.parametrize("kind", [kc.TabularRegressor, kc.TabularClassifier])
def test_weights_are_repeats_or_else_relative(kind):
    rng, y = np.random.default_rng(0), (MEAN[:80] > 8).astype(int)
    frame, counts = FRAME[:80], rng.integers(4, size=80)

    def answers(rows, weights=None):
        model = kind(effort=0.01, random_state=0).fit(frame.iloc[rows], y[rows], weights)
        return getattr(model, "predict_proba", model.predict)(QUERIES[:30])

    everything = np.arange(80)
    assert_array_equal(
        answers(everything, counts), answers(rng.permutation(everything.repeat(counts)))
    )
    assert_array_equal(answers(everything, np.full(80, 1 / 80)), answers(everything))


def test_few_distinct_rows_with_many_repeats_give_their_means_and_frequencies():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(8000, 2))
    chance, corners = np.where(X[:, 0] == X[:, 1], 0.9, 0.05), [[0, 0], [0, 1], [1, 1]]
    y = rng.random(8000) < chance
    mean, deviation = kc.TabularRegressor(random_state=0).fit(X, y).predict(corners, True)
    assert_allclose(mean, [0.9, 0.05, 0.9], atol=0.02)
    assert_allclose(deviation, np.std(y - chance), rtol=0.35)
    found = kc.TabularClassifier(random_state=0).fit(X, y).predict_proba(corners)[:, 1]
    assert_allclose(found, [0.9, 0.05, 0.9], atol=0.025)


def test_survey_weights_change_neither_the_deviations_nor_the_certainty(regressor, classifier):
    weights = np.random.default_rng(0).integers(90, 110, 700)
    found = kc.TabularRegressor(**QUICK).fit(FRAME, TARGET, weights).predict(QUERIES, True)[1]
    assert np.median(found / regressor.predict(QUERIES, True)[1]) == pytest.approx(1, abs=0.2)
    found = kc.TabularClassifier(**QUICK).fit(FRAME, LABELS, weights).predict_proba(QUERIES)
    assert error(found[:, 1], expit(QUERY_MEAN - 8)) < 0.12


def test_few_rows_of_noise_do_not_make_the_classifier_sure():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1100, 10)), rng.integers(2, size=1100)
    model = kc.TabularClassifier(random_state=0).fit(X[:100], y[:100])
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 0.76  # A coin has 0.69.


def test_a_learned_kernel_cannot_be_certified_on_the_rows_that_it_may_have_seen(classifier):
    with pytest.raises(ValueError, match="holds a Tabular that is not fitted again"):
        kc.bounds.certified_fit(kc.SVC(kernel=classifier.kernel_), FRAME, LABELS)


def test_class_weights_multiply_the_odds(classifier):
    weighted = kc.TabularClassifier(class_weight={"yes": 5}, **QUICK).fit(FRAME, LABELS)
    shift = weighted.decision_function(QUERIES) - classifier.decision_function(QUERIES)
    assert_allclose(shift, np.log(5))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_units_of_the_target_and_the_columns_do_not_matter(unit):
    X = np.random.default_rng(0).random((60, 2))
    y, scale = np.sin(4 * X[:, 0]), unit**0.5
    expected = kc.TabularRegressor(**QUICK).fit(X, y).predict(X)
    found = kc.TabularRegressor(**QUICK).fit(X * scale, y * unit).predict(X * scale)
    assert_allclose(found / unit, expected, atol=0.02)


def test_degenerate_tables_give_the_mean_or_the_frequencies():
    nothing = pd.DataFrame({"a": [1] * 4, "id": [*"wxyz"]})
    assert_allclose(kc.TabularRegressor().fit(nothing, [1, 2, 3, 6]).predict(nothing), 3)
    assert_array_equal(kc.TabularRegressor(**QUICK).fit(FRAME[:50], [4] * 50).predict(QUERIES), 4)
    assert_allclose(kc.TabularRegressor().fit([[1]], [4]).predict([[2]]), 4)
    assert kc.TabularClassifier().fit(nothing, [0, 1, 1, 1]).predict(nothing).all()


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_saved_model_holds_its_encoding(name, request, tmp_path):
    model = request.getfixturevalue(name)
    kc.save(model, tmp_path / "model.kc")
    for loaded in (kc.load(tmp_path / "model.kc"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(loaded.predict(QUERIES), model.predict(QUERIES))
        assert loaded.column_kinds_ == model.column_kinds_
        assert_array_equal(loaded.feature_importances_, model.feature_importances_)


def test_cells_come_close_to_the_exact_model(monkeypatch, regressor, classifier, tmp_path):
    monkeypatch.setattr(_cells, "MAX_EXACT_ROWS", 500)
    monkeypatch.setattr(_cells, "_MIN_CELL_SIZE", 400)
    model = kc.TabularRegressor(**QUICK).fit(FRAME, TARGET)
    assert (regressor.is_exact_, model.is_exact_, len(model._cells)) == (True, False, 5)
    for cell, positions in model._cells.group(model._warps(), model._rows):
        assert 130 < len(positions) < 150
        assert np.isin(positions, model._cells.members[cell]).all()
    mean, deviation = model.predict(QUERIES, return_std=True)
    assert 0 < error(mean, regressor.predict(QUERIES)) < 100
    assert_allclose(deviation, regressor.predict(QUERIES, return_std=True)[1], rtol=0.3)
    assert_array_equal(model.predict(QUERIES[7:8]), mean[7:8])
    kc.save(model, tmp_path / "cells.kc")
    assert_array_equal(kc.load(tmp_path / "cells.kc").predict(QUERIES), mean)
    found = kc.TabularClassifier(**QUICK).fit(FRAME, LABELS).predict_proba(QUERIES)
    assert 0 < error(found, classifier.predict_proba(QUERIES)) < 0.03


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_certified_fit_takes_a_table(container):
    result = kc.bounds.certified_fit(
        kc.TabularClassifier(effort=0.02, random_state=0), container(FRAME), MEAN > 8
    )
    assert np.mean(result.model.predict(QUERIES) != (QUERY_MEAN > 8)) < result.error_bound < 0.4


def test_verbose_shows_both_phases(capsys):
    kc.TabularRegressor(effort=0.01, verbose=True).fit(FRAME[:40], MEAN[:40])
    shown = capsys.readouterr().err
    assert "kernel: 100%" in shown
    assert "model: 100%" in shown


def test_the_plot_shows_a_step_where_the_target_has_one():
    frame = pd.DataFrame({"$x^$": np.arange(300) / 300, "$town$": ["$a^$", "b", None] * 100})
    model = kc.TabularRegressor(random_state=0).fit(frame, frame["$x^$"] > 0.6)
    figure = kc.plot.warps(model)
    figure.canvas.draw()
    assert [ax.get_title() for ax in figure.axes] == ["$x^$ (100%)", "$town$ (0%)"]
    knots, warp = max((line.get_data() for line in figure.axes[0].lines), key=lambda xy: xy[1][-1])
    assert knots[np.diff(warp).argmax()] == pytest.approx(0.6, abs=0.04)
    levels = {text.get_text() for text in figure.axes[1].get_yticklabels()}
    assert levels == {"$a^$", "b", "(gap)", "(rare or new)"}
    plt.close(figure)


def test_the_plot_has_a_panel_for_each_part_of_the_chosen_columns(regressor):
    figure = kc.plot.warps(regressor, ["day", "size"])
    labels = [ax.get_xlabel() for ax in figure.axes]
    assert labels == ["value", "is a gap", "date", "weekday", "day of the year"]
    plt.close(figure)
