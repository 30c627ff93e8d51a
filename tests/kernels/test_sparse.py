import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, kkt_gap, plain_gram

import kernelcore as kc
from kernelcore.kernels import RBF, Chi2, Laplacian, Linear, Matern, Polynomial, Sigmoid


def rows(n, d, per_row=6, seed=0):
    """With a few popular features, an empty row and a repeated one."""
    rng = np.random.default_rng(seed)
    columns = (d * rng.random((n, per_row)) ** 6).astype(int)
    values = rng.random((n, per_row))
    values[0], values[2], columns[2] = 0, values[1], columns[1]
    return sp.coo_array(
        (values.ravel(), (np.repeat(np.arange(n), per_row), columns.ravel())), (n, d)
    ).tocsr()


@pytest.mark.parametrize("d", [10, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "kernel",
    [Linear(), Polynomial(3, 0.5), Sigmoid(0.5), RBF(0.5), Laplacian(0.5), Matern(nu=0.5), Chi2()],
    ids=repr,
)
def test_sparse_rows_give_the_dense_values(kernel, dtype, d):
    X, Y = rows(20, d).astype(dtype), rows(800, d, seed=1).astype(dtype)
    expected = plain_gram(kernel, X.toarray(), Y.toarray())
    tolerance = (1e-5 if dtype == np.float32 else 1e-12) * expected.max()
    for left, right in [(X, Y), (X.toarray(), Y), (X, Y.toarray())]:
        assert kernel(left, right).dtype == dtype
        assert_allclose(kernel(left, right), expected, rtol=0, atol=tolerance)
    assert_array_equal(kernel(Y).diagonal(), kernel.diag(Y))


@pytest.mark.parametrize(
    "kernel", [RBF(0.5), RBF(np.linspace(1, 0, 300)), Matern(nu=0.5), Laplacian(1)]
)
def test_a_large_shared_value_does_not_cancel(kernel):
    X = rows(40, 300).toarray()
    X[:, 7] += 1e8
    assert_allclose(kernel(sp.csr_array(X)), plain_gram(kernel, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("learner", [kc.SVC, kc.SVR, kc.KernelRidge])
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize(
    "layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia", "wide indices"]
)
def test_every_format_gives_the_dense_model(learner, kind, layout):
    X, y = rows(30, 60), np.arange(30) % 3
    given = getattr(sp, f"{'csr' if ' ' in layout else layout}_{kind}")(X)
    if " " in layout:
        given.indices, given.indptr = given.indices.astype(np.int64), given.indptr.astype(np.int64)
    options = {} if learner is kc.KernelRidge else {"tol": 1e-10}
    ours, expected = (
        learner(kernel="rbf", **options).fit(data, y) for data in (given, X.toarray())
    )
    assert_allclose(dense(ours.dual_coef_), expected.dual_coef_, atol=1e-7)
    assert_allclose(ours.predict(given), expected.predict(given), atol=1e-7)


def test_unsorted_and_repeated_indices_count_as_dense_and_stay_as_they_are():
    X = sp.csr_matrix(([1.0, 2, 3, 4, 5], [900, 2, 900, 5, 2], [0, 3, 5]), (2, 1000))
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    assert_array_equal(Linear()(X), [[20, 10], [10, 41]])
    assert_array_equal(kc.SVC().fit(X, [0, 1]).predict(X), [0, 1])
    assert X.indices.tolist() == [900, 2, 900, 5, 2]


def test_a_trillion_columns_are_never_made_dense():
    narrow = rows(1700, 3000)
    y = narrow[:, :3].sum(axis=1) > 0.8
    X = sp.csr_array(
        (narrow.data, narrow.indices.astype(np.int64) * 10**8, narrow.indptr), (1700, 10**12)
    )
    model = kc.SVC(C=5).fit(X, y)
    assert kkt_gap(model, RBF(model.kernel_.gamma)(narrow.toarray()), y) <= 1e-3
    assert_array_equal(model.decision_function(X[5:6]), model.decision_function(X)[5:6])


def with_offsets(n, seed):
    """A year, a time stamp, and a large value that some rows lack, among ordinary features."""
    rng = np.random.default_rng(seed)
    X = rows(n, 300, seed=seed).toarray()
    X[:, 0] = rng.integers(2019, 2022, n)
    X[:, 150] = 1.7e9 + rng.random(n)
    X[:, 299] = (5e4 + rng.random(n)) * (rng.random(n) < 0.7)
    return sp.csr_array(X)


@pytest.mark.parametrize(
    "kernel", [RBF(0.5), RBF(np.linspace(1, 0.1, 300)), Matern(nu=0.5), Laplacian(1), Chi2()]
)
def test_offset_columns_keep_their_digits_in_any_batch(kernel):
    X, Y = with_offsets(30, 0), with_offsets(800, 1)
    K = kernel(X, Y)
    assert_allclose(K, plain_gram(kernel, X.toarray(), Y.toarray()), rtol=0, atol=1e-12)
    assert_array_equal(kernel(X[7:8], Y), K[7:8])
    square = kernel(Y.copy(), Y)
    assert_array_equal(square, square.T)
