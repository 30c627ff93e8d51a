"""Gradients agree with finite differences of the models' own methods."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import gaussian_process as theirs
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.gaussian_process import kernels as sk
from sklearn.pipeline import make_pipeline

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore.explain import gradients

RNG = np.random.default_rng(0)
X = RNG.random((70, 4)) * (RNG.random((70, 4)) < 0.8) + np.array([0.1, 0, 0, 0])
Y = np.sin(4 * X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3]
LABELS = np.digitize(Y, [0.2, 0.7])
QUERIES = 0.05 + RNG.random((9, 4))
KERNELS = [
    k.RBF([0.5, 2, 0, 1]),
    k.Laplacian(),
    k.Chi2(),
    k.Linear(),
    2 * k.Matern([1, 2, 3, 1], 2.5) + 0.5,
    k.RationalQuadratic() + k.Periodic().on(2) * k.Polynomial(2).on([0, 0, 3]),
    (k.Laplacian() * k.Linear() + 1) ** 3 + k.RBF() ** 0,
    (0.3 * k.Linear()).exp(),
    (k.Polynomial(3) + k.RBF()).normalized() * k.Linear().normalized(),
    k.Bounded(k.Linear().on(slice(2)).exp().normalized()),
]


def differences(function, queries=QUERIES, step=1e-5):
    shifts = step * np.eye(queries.shape[1])
    return np.stack([function(queries + h) - function(queries - h) for h in shifts], 1) / (2 * step)


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=0, atol=2e-6 * abs(expected).max())


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_mean_and_the_deviation_under_every_expression(kernel, form, target):
    model = kc.GaussianProcessRegressor(kernel + k.White(0.05), optimizer=None, normalize_y=True)
    model.fit(form(X), 5 * Y)
    expected = [differences(lambda rows, i=i: model.predict(rows, True)[i]) for i in (0, 1)]
    for count in (1, 9):
        found = gradients(model, form(QUERIES[:count]), return_std=True)
        assert_close(found[0], expected[0][:count])
        assert_close(found[1], expected[1][:count])
        assert_close(gradients(model, form(QUERIES[:count])), expected[0][:count])


@pytest.mark.parametrize(
    "kernel",
    [
        sk.ConstantKernel(2) * sk.Matern([1, 2, 0.5, 1], nu=2.5) + sk.WhiteKernel(0.1),
        sk.RBF(0.7) + sk.ConstantKernel(3),
        sk.RBF([1, 2, 0.5, 1]),
        sk.Matern(nu=0.5),
        sk.RBF() + sk.WhiteKernel(0.1) * sk.DotProduct(),
    ],
    ids=repr,
)
def test_single_queries_of_a_small_process_are_scikit_learns(kernel):
    settings = {"alpha": 0.01, "optimizer": None, "normalize_y": True}
    ours = kc.GaussianProcessRegressor(kernel, **settings).fit(X, Y)
    reference = theirs.GaussianProcessRegressor(kernel, **settings).fit(X, Y)
    query = QUERIES[:1]
    assert_allclose(ours.predict(query, True), reference.predict(query, True), rtol=1e-9)
    for i, found in enumerate(gradients(ours, query, return_std=True)):
        assert_close(found, differences(lambda rows, i=i: reference.predict(rows, True)[i], query))


def test_the_deviation_has_a_finite_gradient_where_it_is_zero():
    model = kc.GaussianProcessRegressor(k.RBF(5), alpha=0, optimizer=None).fit(X[:5], Y[:5])
    for queries in (X[:5], X[:1], 1e200 * X[:1]):
        assert np.isfinite(gradients(model, queries, return_std=True)).all()


@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (kc.SVC(), Y > 0.4, "decision_function"),
        (kc.SVC(kernel="sigmoid", decision_function_shape="ovo"), LABELS, "decision_function"),
        (kc.SVC(kernel="laplacian", decision_function_shape="ovo"), LABELS, "decision_function"),
        (kc.OneClassSVM(), None, "decision_function"),
        (kc.SVRCV(Cs=[1], gammas=[1, 2], cv=2), Y, "predict"),
        (kc.KernelRidge(), np.c_[Y, X[:, 0]], "predict"),
        (kc.KernelLogisticRegression(), LABELS, "decision_function"),
        (
            kc.GaussianProcessRegressor(alpha=0.1, normalize_y=True),
            np.c_[Y, 9 * X[:, 0]],
            "predict",
        ),
        (make_pipeline(pre.MinMaxScaler(), pre.RobustScaler(), kc.SVR()), Y, "predict"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_kind_of_model(model, y, method):
    model = clone(model).fit(X, y)
    assert_close(gradients(model, QUERIES), differences(getattr(model, method)))


def test_named_columns_and_columns_far_from_zero():
    frame = pd.DataFrame(X + np.array([0, 1e8, 0, 0]), columns=list("abcd"))
    kernel = k.RBF(2).on(["d", "b"]) + k.Linear().on("a")
    expected = differences(
        kc.SVR(kernel=kernel, tol=1e-9).fit(pd.DataFrame(X, columns=list("abcd")), Y)._expansion()
    )
    queries = pd.DataFrame(QUERIES + np.array([0, 1e8, 0, 0]), columns=list("abcd"))
    assert_close(
        gradients(kc.SVR(kernel=kernel, tol=1e-9).fit(frame, Y), queries), expected[..., 0]
    )


@pytest.mark.parametrize(
    ("model", "std", "message"),
    [
        (kc.SVR(kernel=k.Tanimoto()), False, r"gradient of Tanimoto\(\) is not known"),
        (kc.SVR(kernel=k.RBF().compose(np.sin)), False, r"compose\(.*sin.*\) is not known"),
        (kc.TabularRegressor(effort=0.001), False, "TabularRegressor has no gradient"),
        (make_pipeline(pre.Normalizer(), kc.SVR()), False, "step Normalizer"),
        (kc.SVR(), True, "return_std needs a Gaussian process"),
        (
            kc.GaussianProcessRegressor(alpha=0.1, optimizer=None, solver="iterative"),
            True,
            'needs solver="cholesky"',
        ),
    ],
)
def test_what_has_no_known_gradient_is_refused_by_name(model, std, message):
    with pytest.raises(ValueError, match=message):
        gradients(clone(model).fit(X, Y), QUERIES, return_std=std)
