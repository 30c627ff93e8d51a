"""Shapley values agree with an enumeration of all coalitions, through the models' own methods."""

import itertools
import math
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import orders
from scipy.special import roots_legendre
from sklearn import preprocessing as pre
from sklearn import svm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import kernels as sk
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore.explain import shapley_values

RNG = np.random.default_rng(0)
X = RNG.random((131, 5)) * (RNG.random((131, 5)) < 0.7)
Y = np.sin(4 * X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3] * X[:, 4]
LABELS = np.array(["a", "b", "c"])[np.argsort(np.argsort(Y)) % 131 // 44]
QUERIES, BACKGROUND = np.vstack([X[:1], RNG.random((1, 5))]), X[:6]
EXACT = [
    k.RBF(1),
    k.RBF(300),
    k.RBF([0.1, 5, 0, 1, 2]),
    k.Laplacian(0.7),
    k.Chi2(2),
    k.Linear(),
    2 * k.RBF(1).on([0, 1]) + k.Linear().on([1, 4]) + k.Laplacian().on([4, 2, 2]) + 1,
    (k.RBF(1).on([0, 1]) * (3 * k.Laplacian().on(slice(1, 4)))) ** 2,
    (2 * k.Chi2()).normalized() + k.Periodic().on(3),
]
SAMPLED = [
    k.Matern([1, 2, 0.5, 1, 1], 0.5),
    k.Polynomial(3),
    k.RationalQuadratic() + k.RBF().on([0, 1]),
    k.Matern(nu=2.5) * k.Linear().on([0, 2]),
    k.Polynomial(3).normalized(),
    k.Tanimoto(),
]


def enumerated(function, queries, background):
    frame, width = isinstance(queries, pd.DataFrame), queries.shape[1]
    coalitions = list(itertools.product([False, True], repeat=width))
    found = []
    for query in np.asarray(queries):
        rows = np.vstack(
            [np.where(members, query, np.asarray(background)) for members in coalitions]
        )
        outputs = function(
            pd.DataFrame(rows, columns=queries.columns).infer_objects() if frame else rows
        )
        worth = outputs.reshape(len(coalitions), len(background), *outputs.shape[1:]).mean(axis=1)
        weights = [
            [
                (1 if members[j] else -1)
                / (width * math.comb(width - 1, sum(members) - members[j]))
                for members in coalitions
            ]
            for j in range(width)
        ]
        found.append(np.array(weights) @ worth)
    return np.array(found)


def check(model, function, queries=QUERIES, background=BACKGROUND, form=lambda rows: rows):
    result = shapley_values(model, form(queries), form(background))
    expected = enumerated(function, queries, background)
    largest = np.abs(expected).max(axis=1, keepdims=True)
    assert (
        result.standard_errors <= 0.0201 * np.abs(result.values).max(axis=1, keepdims=True)
    ).all()
    assert (abs(result.values - expected) <= 1e-9 * largest + 4.5 * result.standard_errors).all()
    total = result.base_values + result.values.sum(axis=1)
    assert_allclose(total, function(queries), rtol=1e-9, atol=1e-9 * largest.max())
    return result


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", EXACT + SAMPLED, ids=repr)
def test_every_kind_of_kernel(kernel, form, target):
    model = kc.KernelRidge(0.01, kernel=kernel).fit(form(X), Y)
    result = check(model, model.predict, form=form)
    assert result.standard_errors.any() == any(kernel is each for each in SAMPLED)


@pytest.mark.parametrize("kernel", [k.RBF(2), k.Laplacian(1), k.Linear()], ids=repr)
@pytest.mark.parametrize("distance", [3, 1e3, 1e100])
def test_far_queries_and_far_background_rows(kernel, distance):
    model, far = kc.SVR(kernel=kernel).fit(X, Y), QUERIES + np.array([distance, 0, 0, 1, 0])
    check(model, model.predict, far)
    check(model, model.predict, QUERIES, np.vstack([far, BACKGROUND]))


@pytest.mark.parametrize("gamma", [0.001, 0.03, 0.3, 3])
def test_few_nodes_are_taken_only_where_they_are_exact(gamma):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20, 61))
    model = kc.KernelRidge(kernel="rbf", gamma=gamma).fit(rows, rows[:, 0])
    query, other = rows[0] + rng.normal(0, 0.2, 61), rows[1] * (rng.random(61) < 0.5)
    u, v = (np.exp(-gamma * (rows - row) ** 2) for row in (query, other))
    expected = 0
    for node, weight in zip(*roots_legendre(31), strict=True):
        factors = (u + v + node * (u - v)) / 2
        expected += (
            weight / 2 * model.dual_coef_ @ ((u - v) / factors * factors.prod(1, keepdims=True))
        )
    found = shapley_values(model, [query], [other]).values[0]
    assert_allclose(found, expected, rtol=0, atol=1e-11 * abs(expected).max())


@pytest.mark.parametrize(
    ("model", "y", "method", "names"),
    [
        (kc.SVC(), Y > 0.3, "decision_function", None),
        (kc.NuSVC(decision_function_shape="ovo"), LABELS, "decision_function", "a against b"),
        (
            kc.SVC(kernel="poly", decision_function_shape="ovo"),
            LABELS,
            "decision_function",
            "a against b",
        ),
        (
            kc.SVC(kernel="linear", decision_function_shape="ovo"),
            LABELS,
            "decision_function",
            "a against b",
        ),
        (kc.OneClassSVM(), None, "decision_function", None),
        (kc.SVRCV(Cs=[1, 3], gammas=[1], cv=2), 100 * Y, "predict", None),
        (GridSearchCV(kc.SVR(), {"C": [1, 2]}, cv=2), Y, "predict", None),
        (kc.KernelRidgeCV(kernel="rbf"), np.c_[Y, -X[:, 0]], "predict", "y0"),
        (kc.KernelRidge(fit_intercept=True), Y[:, None], "predict", "y0"),
        (kc.NystroemRidge(n_components=20), Y, "predict", None),
        (kc.KernelLogisticRegression(), LABELS, "decision_function", "a"),
        (
            kc.GaussianProcessRegressor(
                2.0 * sk.RBF() + sk.WhiteKernel(0.01), optimizer=None, normalize_y=True
            ),
            np.c_[Y, 9 + 5 * X[:, 1]],
            "predict",
            "y0",
        ),
        (kc.SVR(kernel=k.Tabular()), Y, "predict", None),
    ],
)
def test_every_kind_of_model(model, y, method, names):
    model = clone(model).fit(X, y)
    result = check(model, getattr(model, method))
    assert (result.output_names and result.output_names[0]) == names


def test_compressed_loaded_and_recentred_models(tmp_path):
    model = kc.SVC(C=10).fit(X, Y > 0.3)
    kc.save(kc.compress(model, 10), tmp_path / "small.kc")
    check(small := kc.load(tmp_path / "small.kc"), small.decision_function)
    model = kc.SVR(kernel="linear").fit(X + 1e6, Y)
    result = shapley_values(model, QUERIES + 1e6, BACKGROUND + 1e6)
    assert_allclose(result.values, model.coef_ * (QUERIES - BACKGROUND.mean(axis=0)), atol=1e-8)


FRAME, MEAN = orders(150)
FRAME = FRAME[["size", "town", "member", "noise", "constant"]]


def test_a_pipeline_gives_values_for_its_own_columns():
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), pre.FunctionTransformer(np.log1p)),
            ["size", "constant"],
        ),
        (pre.OneHotEncoder(), ["town", "member"]),
        remainder="passthrough",
    )
    model = make_pipeline(
        columns,
        pre.StandardScaler(),
        SelectKBest(lambda X, y: X.std(axis=0) + np.arange(X.shape[1]), k=10),
        kc.SVR(),
    )
    model.fit(FRAME, MEAN)
    result = check(model, model.predict, FRAME[:2], FRAME[10:25])
    assert (result.feature_names, result.standard_errors.max()) == (list(FRAME), 0)


def test_a_string_column_in_a_term_of_its_own():
    frame = pd.DataFrame(
        {"x": X[:, 0], "z": X[:, 1], "dna": RNG.choice(["ACGT", "AACG", "TTGA"], 131)}
    )
    kernel = k.RBF().on(["x", "z"]) + k.Spectrum(2).on("dna")
    model = kc.SVR(kernel=kernel).fit(frame, Y + (frame["dna"] == "ACGT"))
    check(model, model.predict, frame[:2], frame[5:12])
    model = kc.SVR(kernel=kernel.k1 * kernel.k2).fit(frame, Y)
    with pytest.raises(ValueError, match=r"Spectrum.* cannot be explained"):
        shapley_values(model, frame[:1], frame)


@pytest.mark.parametrize("kind", [kc.TabularRegressor, kc.TabularClassifier])
def test_a_table_models_values_belong_to_the_users_columns(kind):
    frame = orders(150)[0][["size", "town", "day", "member", "id"]]
    y = MEAN if kind is kc.TabularRegressor else np.digitize(MEAN, [7, 9])
    model = kind(effort=0.03, random_state=0).fit(frame, y)
    result = check(
        model, getattr(model, "decision_function", model.predict), frame[:2], frame[10:20]
    )
    assert result.feature_names == list(frame)
    assert not result.values[:, -1].any()
    shuffled = shapley_values(model, pl.from_pandas(frame[1:2].iloc[:, ::-1]), frame[10:20])
    assert_array_equal(shuffled.values, result.values[1:])
    assert shuffled.data[0, 1] == frame["town"][1]


def test_the_standard_errors_are_the_spread_of_the_values():
    model = kc.KernelRidge(0.01, kernel=k.Matern(0.5)).fit(X, Y)
    results = [
        shapley_values(model, QUERIES[1:], BACKGROUND, tol=1, random_state=s) for s in range(100)
    ]
    errors = np.mean([result.standard_errors for result in results], axis=0)
    assert_allclose(np.std([result.values for result in results], axis=0), errors, rtol=0.25)


@pytest.mark.parametrize("kernel", [k.RBF(1), k.Linear(), k.Polynomial(3, gamma=1)], ids=repr)
def test_sparse_rows_cost_nothing_for_the_columns_that_do_not_occur(kernel):
    def wide(rows):
        narrow = sp.csr_array(rows)
        return sp.csr_array(
            (narrow.data, narrow.indices * 200_000, narrow.indptr), (len(rows), 10**6)
        )

    queries, background = QUERIES[1:] * [1, 1, 0, 1, 1], BACKGROUND * [1, 1, 0, 1, 1]
    expected = shapley_values(kc.SVR(kernel=kernel).fit(X, Y), queries, background)
    model = kc.SVR(kernel=kernel).fit(wide(X), Y)
    tracemalloc.start()
    result = shapley_values(model, wide(queries), wide(background))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(result.values[:, ::200_000], expected.values, atol=3e-3)
    assert peak < 100e6  # The dense vectors alone would take 700 MB.


def test_a_query_that_equals_the_background_gets_zeros():
    for kernel in (k.RBF(), k.Matern(), k.Matern() * k.Linear()):
        model = kc.SVR(kernel=kernel).fit(sp.csr_array(X), Y)
        for row in (X[:1], sp.csr_array((1, 5))):
            assert not shapley_values(model, row, row).values.any()


@pytest.mark.parametrize(
    ("model", "samples", "message"),
    [
        (svm.SVR(), X, "scikit-learn's SVR cannot be explained"),
        (kc.KernelNeighborsRegressor(), X, "KernelNeighborsRegressor cannot be explained"),
        (make_pipeline(PCA(), kc.SVR()), X, "step PCA is not known to work column by column"),
        (make_pipeline(pre.Normalizer(), kc.SVR()), X, "step Normalizer"),
        (kc.SVR(kernel="precomputed"), X @ X.T, "precomputed kernel has no features"),
        (kc.SVR(kernel=k.Spectrum(1)), list(LABELS), "Strings, graphs and series cannot"),
        (kc.SVRCV(Cs=[1], gammas=[1], refit=False), X, "refit=False"),
    ],
)
def test_what_cannot_be_explained_is_refused_by_name(model, samples, message):
    with pytest.raises(ValueError, match=message):
        shapley_values(clone(model).fit(samples, Y), samples[:1], samples[:3])


def test_a_tolerance_that_is_not_reached_warns(monkeypatch):
    monkeypatch.setattr("kernelcore.explain._shapley._MAX_PAIRS", 100)
    with pytest.warns(ConvergenceWarning, match="2 queries are still above tol=1e-06"):
        shapley_values(kc.SVR(kernel=k.Matern()).fit(X, Y), QUERIES, BACKGROUND, tol=1e-6)


@pytest.mark.parametrize("background", [None, X[0], X[:, :2], X * np.nan])
def test_a_bad_background_is_named(background):
    with pytest.raises(ValueError, match=r"^background"):
        shapley_values(kc.SVR().fit(X, Y), QUERIES, background)


def test_verbose_counts_the_queries(capsys):
    shapley_values(kc.SVR().fit(X, Y), QUERIES, BACKGROUND, verbose=True)
    assert "2/2" in capsys.readouterr().err


def test_the_plots_show_the_largest_values_and_keep_text_as_text():
    frame = FRAME.rename(columns={"town": "$town^$"})
    model = kc.TabularRegressor(effort=0.03, random_state=0).fit(frame, MEAN)
    result = shapley_values(model, frame[:12], frame[20:30], tol=0.1)
    ax = kc.plot.contributions(result, 3, count=3)
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths[1:], sorted(result.values[3], key=abs)[-3:])
    assert ax.patches[-1].get_x() + widths[-1] == pytest.approx(model.predict(frame[3:4])[0])
    assert ax.get_yticklabels()[0].get_text() == "2 other columns"
    summary = kc.plot.shapley_summary(result, count=2)
    assert [text.get_text() for text in summary.get_yticklabels()] == ["$town^$", "size"]
    assert_allclose(summary.collections[1].get_offsets()[:, 0], result.values[:, 0])
    for each in (ax, summary):
        each.figure.canvas.draw()
        plt.close(each.figure)
    with pytest.raises(ValueError, match="Pass the position of one of these outputs"):
        kc.plot.contributions(shapley_values(kc.SVC().fit(X, LABELS), QUERIES, BACKGROUND))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_shap_finds_the_same_values_and_draws_them():
    shap = pytest.importorskip("shap", reason="`make check-all` installs it")
    model = kc.SVC().fit(X, Y > 0.3)
    explanation = shapley_values(model, QUERIES, BACKGROUND).to_shap()
    theirs = shap.KernelExplainer(model.decision_function, BACKGROUND)(QUERIES)
    assert_allclose(explanation.values, theirs.values, atol=1e-9)
    assert_allclose(explanation.base_values, theirs.base_values)
    several = shapley_values(kc.SVC().fit(X, LABELS), QUERIES, BACKGROUND).to_shap()
    for each in (explanation, several[:, :, "a against c"]):
        shap.plots.waterfall(each[1], show=False)
        plt.close()
        shap.plots.beeswarm(each, show=False)
        plt.close()
