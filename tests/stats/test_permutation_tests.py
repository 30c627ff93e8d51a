"""The tests have their stated level and statistics, and find what they should."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from raw_tables import orders
from scipy.stats import binom
from sklearn.metrics.pairwise import rbf_kernel

from kernelcore.kernels import RBF, Laplacian, Linear, Spectrum, Tabular, WeisfeilerLehman
from kernelcore.stats import _hsic, _mmd, _permutations, hsic_test, mmd_test

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(60, 3)), RNG.normal(0.5, size=(45, 3))
DRAWS = {
    "normal": lambda rng, n: rng.normal(size=(n, 2)),
    "ties": lambda rng, n: rng.integers(3, size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "table": lambda rng, n: [[rng.choice(["a", "b"]), rng.choice([1, 2, None])] for _ in range(n)],
}


@pytest.fixture(params=["whole", "factors"])
def method(request, monkeypatch):
    if request.param == "factors":
        monkeypatch.setattr(_mmd, "_ENTRIES", 1)
        for name, value in {"_WORK": 1, "_ENTRIES": 1, "_MIN_BLOCK": 10}.items():
            monkeypatch.setattr(_hsic, name, value)
        for module in (_mmd, _hsic):
            monkeypatch.setattr(module, "_MIN_RANK", 4)


def assert_level(pvalues, *, is_attained):
    """With 19 permutations, a true hypothesis is rejected at 0.2 with a chance of at most 0.2."""
    rejections, law = np.sum(np.array(pvalues) <= 0.2), binom(len(pvalues), 0.2)
    assert is_attained * law.ppf(0.001) <= rejections <= law.ppf(0.999)


@pytest.mark.parametrize(
    ("draw", "m", "n"), [("normal", 4, 30), ("normal", 1, 3), ("ties", 9, 14), ("table", 8, 8)]
)
def test_the_two_sample_level(method, draw, m, n):
    rng = np.random.default_rng(m)
    pairs = [(DRAWS[draw](rng, m), DRAWS[draw](rng, n)) for _ in range(150)]
    pvalues = [
        mmd_test(*pair, n_permutations=19, random_state=k).pvalue for k, pair in enumerate(pairs)
    ]
    assert_level(pvalues, is_attained=draw == "normal" and m > 1)


@pytest.mark.parametrize(
    ("first", "second", "n"),
    [("normal", "heavy tails", 25), ("ties", "ties", 12), ("normal", "normal", 3)],
)
def test_the_level_of_independence(method, first, second, n):
    rng = np.random.default_rng(n)
    pairs = [(DRAWS[first](rng, n), DRAWS[second](rng, n)) for _ in range(150)]
    pvalues = [
        hsic_test(*pair, n_permutations=19, random_state=k).pvalue for k, pair in enumerate(pairs)
    ]
    assert_level(pvalues, is_attained=n == 25)


def squared_mmd(K, first):
    weights = np.where(first, 1 / first.sum(), -1 / (~first).sum())
    return weights @ K @ weights


def test_the_two_sample_statistic_and_witness_have_their_formulas(method):
    result = mmd_test(X, Y, RBF(0.3))
    assert result.statistic == pytest.approx(
        squared_mmd(rbf_kernel(np.r_[X, Y], gamma=0.3), np.arange(105) < 60)
    )
    expected = rbf_kernel(Y, X, gamma=0.3).mean(axis=1) - rbf_kernel(Y, gamma=0.3).mean(axis=1)
    assert_allclose(result.witness(Y), expected)
    result = mmd_test(X, Y)
    assert result.statistic == pytest.approx(
        squared_mmd(result.kernel(np.r_[X, Y]), np.arange(105) < 60)
    )


def test_the_statistic_of_independence_has_its_formula(method):
    H, first = np.eye(45) - 1 / 45, X[:45]
    result = hsic_test(first, Y, RBF(0.3), kernel_y=Linear())
    assert result.statistic == pytest.approx(
        np.trace(rbf_kernel(first, gamma=0.3) @ H @ Y @ Y.T @ H) / 45**2
    )
    result = hsic_test(first, Y)
    K, L = result.kernels[0](first), result.kernels[1](Y)
    assert result.statistic == pytest.approx(np.trace(K @ H @ L @ H) / 45**2)


def test_the_factors_statistics_are_the_exact_ones_where_the_rank_suffices(monkeypatch):
    def statistics():
        return mmd_test(X, Y, Linear()).statistic, hsic_test(
            X[:45], Y[:, 0], Linear(), kernel_y=RBF(0.1)
        ).statistic

    expected = statistics()
    for module in (_mmd, _hsic):
        monkeypatch.setattr(module, "_ENTRIES", 1)
    monkeypatch.setattr(_hsic, "_MIN_BLOCK", 10)
    for module in (_mmd, _hsic, _permutations):
        monkeypatch.setattr(module, "MAX_FOR_EXACT_STATISTIC", 0)
    assert_allclose(statistics(), expected, rtol=1e-3)


def test_the_p_values_are_those_of_all_permutations():
    rows = np.array([[0.0], [0], [1], [3], [1], [4], [5]])
    K = rbf_kernel(rows, gamma=0.2)
    splits = [np.isin(np.arange(7), part) for part in itertools.combinations(range(7), 3)]
    expected = np.mean(
        [squared_mmd(K, split) >= squared_mmd(K, splits[0]) - 1e-12 for split in splits]
    )
    found = mmd_test(rows[:3], rows[3:], RBF(0.2), n_permutations=20_000, random_state=0).pvalue
    assert found == pytest.approx(expected, abs=0.01)
    x, y = rows[:5, 0] - 1, np.array([2.0, 0, 1, 3, 3])
    expected = np.mean([abs(x @ order) >= abs(x @ y) for order in itertools.permutations(y)])
    found = hsic_test(x, y, Linear(), kernel_y=Linear(), n_permutations=5000, random_state=0).pvalue
    assert found == pytest.approx(expected, abs=0.025)


def test_the_defaults_find_fine_and_coarse_effects_in_any_units():
    rng = np.random.default_rng(1)
    smooth, units = rng.uniform(0, 20, (400, 1)), np.array([1e-6, 1, 1e6])
    assert mmd_test(smooth, smooth.round(), random_state=0).pvalue < 0.01
    assert (
        mmd_test(
            X * units + 1e9 * units,
            (Y * [1, 0, 0] + X[:45] * [0, 1, 1] + 1e9 + np.array([1, 0, 0])) * units,
            random_state=0,
        ).pvalue
        < 0.01
    )
    assert (
        hsic_test(smooth, np.sin(smooth) + rng.normal(size=(400, 1)), random_state=0).pvalue < 0.01
    )


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_tables_and_the_witness_of_their_drift(container):
    (old, mean), new = orders(300), orders(200, seed=1)[0]
    assert mmd_test(container(old), container(new.iloc[:, ::-1]), random_state=0).pvalue > 0.05
    new.loc[:59, "town"] = "Essen"
    result = mmd_test(container(old), container(new), random_state=0)
    assert (result.pvalue < 0.01, type(result.kernel)) == (True, Tabular)
    assert (np.argsort(result.witness(container(new)))[:30] < 60).all()
    assert mmd_test(container(old), container(new), Tabular(), random_state=0).pvalue < 0.05
    assert hsic_test(container(old), mean, random_state=0).pvalue < 0.01
    assert hsic_test(old["town"], mean, random_state=0).pvalue < 0.01


def test_strings_graphs_sparse_rows_and_several_kernels():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice([*"ACGT"], 30)) + "TTTT" * (i < 25) for i in range(50)]
    assert mmd_test(texts[:25], texts[25:], Spectrum(3), random_state=0).pvalue < 0.01
    assert hsic_test(texts, ["yes"] * 25 + ["no"] * 25, Spectrum(3), random_state=0).pvalue < 0.01
    graphs = [(np.ones((n, n)) - np.eye(n), None) for n in [3] * 8 + [4] * 8]
    assert mmd_test(graphs[:8], graphs[8:], WeisfeilerLehman(), random_state=0).pvalue < 0.01
    assert mmd_test(sp.csr_array(X), Y, random_state=0).pvalue < 0.05
    assert type(mmd_test(X, Y, [RBF(1e6), Laplacian()], random_state=0).kernel) is Laplacian


def test_a_weak_dependence_in_many_features_is_found():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(400, 300))
    assert hsic_test(wide, wide + 7 * rng.normal(size=wide.shape), random_state=0).pvalue < 0.01


def test_many_kernels_on_either_side():
    kernels = [RBF(1e6)] * 4 + [Linear()]
    result = hsic_test(X, X + RNG.normal(size=X.shape), kernels, kernel_y=kernels, random_state=0)
    assert (result.pvalue < 0.01, *map(repr, result.kernels)) == (True, "Linear()", "Linear()")


def test_the_linear_kernel_is_right_far_from_zero():
    for test, settings in (mmd_test, {}), (hsic_test, {"kernel_y": Linear()}):
        near, far = (
            test(X[:45] + offset, Y + offset, Linear(), random_state=0, **settings)
            for offset in (0, 1.7e9)
        )
        assert_allclose(tuple(far), tuple(near), rtol=1e-5)


def test_a_result_names_the_text_that_it_left_out_and_can_be_pickled():
    old, new = orders(40)[0], orders(30, seed=1)[0]
    result = mmd_test(old, new, n_permutations=19)
    assert repr(result).endswith("was left out: 'id'.")
    assert_allclose(result.witness(new), pickle.loads(pickle.dumps(result)).witness(new))
    result = mmd_test(old[["noise", "constant"]], new[["noise", "constant"]], RBF())
    with pytest.raises(ValueError, match="in that order"):
        result.witness(new[["constant", "noise"]])


def test_equal_rows_show_nothing(method):
    assert tuple(mmd_test([1] * 5, [1] * 7)) == (pytest.approx(0), 1)
    assert tuple(hsic_test([1] * 45, Y)) == (pytest.approx(0), 1)
    assert (
        repr(mmd_test(X, X))
        == "At the 5% level, the two samples show no difference (p = 1 from 999 permutations)."
    )


def test_a_seed_fixes_the_result_and_verbose_shows_progress(capsys):
    for test in (mmd_test, hsic_test):
        assert (
            test(X[:45], X[15:], random_state=3, verbose=True).pvalue
            == test(X[:45], X[15:], random_state=3).pvalue
        )
        assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mmd_test(X, Y[:, :2]), r"shape \(60, 3\), but Y has \(45, 2\)"),
        (lambda: mmd_test(X, Y * np.nan), "Y contains NaN"),
        (lambda: mmd_test(X, []), "0 samples"),
        (lambda: mmd_test(X, Y, "rbf"), "must be an object such as RBF"),
        (lambda: mmd_test(["ACGT", "CCGT"], ["AAGT", "TCGT"]), "Pass a kernel for them"),
        (lambda: mmd_test(orders(9)[0], orders(9)[0].drop(columns="day")), r"columns \['day'\]"),
        (lambda: hsic_test(X, Y), "X has 60 samples, but Y has 45"),
        (lambda: hsic_test(X, X, n_permutations=0), "n_permutations must be an integer >= 1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
