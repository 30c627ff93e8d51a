import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dna, kkt_gap, plain_gram
from sklearn.model_selection import GridSearchCV, cross_val_score

import kernelcore as kc
from kernelcore.kernels import RBF, Constant, Linear, Matern, Polynomial, Sigmoid, Spectrum


@pytest.mark.parametrize(
    "source",
    [
        "RBF(gamma=0.5) + 0.1 * Linear()",
        "(RBF() + Constant(value=2)) * Polynomial(degree=2) ** 3",
        "2 * (Linear() * Linear())",
        "(Linear() ** 2).exp().normalized()",
        "Spectrum(k=4).on('text') + RBF(gamma=[1, 2]).on([0, 1])",
    ],
)
def test_a_kernel_prints_as_the_expression_that_built_it(source):
    assert repr(eval(source, vars(kc.kernels))) == source
    assert source[:15] in repr(kc.SVC(kernel=eval(source, vars(kc.kernels))))


def test_numbers_and_sums_of_kernels_work_as_in_mathematics():
    X = blobs(10)[0]
    kernel = sum([np.float64(2) * Linear(), RBF() * 3]) + 1
    assert_allclose(kernel(X), 2 * X @ X.T + 3 * plain_gram(RBF(), X) + 1, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: -1 * RBF(), "negative coefficient"),
        (lambda: (2 * RBF() + RBF()).set_params(k1__coefficient=-1)([[1]]), "negative coefficient"),
        (lambda: RBF() + -1, "constant"),
        (lambda: Constant(-1)([[1]]), "value"),
        (lambda: RBF() ** 0.5, "exponent"),
        (lambda: RBF() ** -1, "exponent"),
        (lambda: RBF().compose(3), "phi must be a function"),
        (lambda: RBF().compose(lambda X: X[:1])([[1], [2]]), "made 1 of 2"),
        (lambda: RBF().on("age")([[1]]), "column 'age'.*DataFrame"),
        (lambda: RBF().on([0, 2])([[1, 2]]), "column 2: X has 2 columns"),
        (lambda: Sigmoid(coef0=-9).normalized()([[1]]), r"k\(x, x\) >= 0"),
        (lambda: Linear().exp()([[100]]), "overflow"),
    ],
)
def test_what_is_no_kernel_is_refused(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


def test_one_indefinite_part_spoils_the_proof():
    assert (RBF() * Linear() + 1).exp().is_pds
    assert not (RBF() + Sigmoid().normalized()).is_pds


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_do_not_overflow_on_the_way_to_a_normalised_result(dtype):
    X = np.array([[30, 1], [30, 2], [31, 2]], dtype)
    cosines = plain_gram(Polynomial(1, 1).normalized(), X)
    accuracy = 1e-4 if dtype == np.float32 else 1e-12
    for huge, expected in [
        (Linear().exp(), plain_gram(RBF(0.5), X)),
        (Linear().exp() + RBF(), plain_gram(RBF(0.5), X)),
        (Polynomial(200, 1), cosines**200),
        (3 * Polynomial(1, 1) ** 100 * Polynomial(100, 1), cosines**200),
    ]:
        assert_allclose(huge.normalized()(X), expected, atol=accuracy)
    assert_allclose(
        Linear().normalized()(X * 1e30), plain_gram(Linear().normalized(), X), atol=accuracy
    )


@pytest.mark.parametrize("d", [5, 120])
@pytest.mark.parametrize(
    "kernel", [RBF() + 0.1 * Linear(), (Matern(3) * Polynomial(2)).normalized().exp()]
)
def test_the_solver_meets_tol_on_an_expression_with_any_cache(kernel, d):
    X, y = blobs(1300, d)
    roomy, tight = (
        kc.SVC(kernel=kernel, tol=1e-5, cache_size=size).fit(X, y) for size in (200, 0.1)
    )
    assert kkt_gap(roomy, plain_gram(kernel, X), y) <= 1e-5
    assert_array_equal(roomy.dual_coef_, tight.dual_coef_)


def test_a_grid_search_reaches_nested_parameters():
    X, y = blobs(80, spread=0.3)
    grid = {"kernel__k1__gamma": [1e4, 0.5], "kernel__k2__coefficient": [0]}
    search = GridSearchCV(kc.SVC(kernel=RBF() + 2 * Linear()), grid).fit(X, y)
    assert repr(search.best_estimator_.kernel_) == "RBF(gamma=0.5) + 0 * Linear()"


def test_one_model_joins_a_text_column_with_numbers():
    strings, y = dna()
    numbers = blobs(len(y), 2)[0]
    table = pd.DataFrame({"a": numbers[:, 0], "text": strings, "b": numbers[:, 1]}, index=y[::-1])
    kernel = Spectrum(4).on("text") + RBF().on(["a", "b"]) * Linear().on("b")
    K = Spectrum(4)(strings) + RBF()(numbers) * Linear()(numbers[:, 1:])
    assert_allclose(kernel(table), K)
    assert_allclose((Spectrum(4).on([1]) + RBF().on([0, 2]) * Linear().on(2))(table.to_numpy()), K)
    assert cross_val_score(kc.SVC(kernel=kernel), table, y).min() > 0.9


@pytest.mark.parametrize("combine", [operator.add, operator.mul, kc.kernels.Sum])
def test_a_kernel_that_is_used_twice_has_parameters_for_each_use(combine):
    k = RBF(1.0)
    twice = combine(k, k).set_params(k2__gamma=3.0)
    assert (twice.k1.gamma, twice.k2.gamma) == (1, 3)
    nested = combine(k.normalized(), 2 * k)
    nested.theta = np.log([4, 5, 6])
    assert_allclose(np.exp(nested.theta), [4, 5, 6])
