import decimal

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import blobs, dna, plain_gram, rings_and_paths
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

import kernelcore as kc
from kernelcore.kernels import RBF, Laplacian, Linear, Polynomial, Spectrum, WeisfeilerLehman
from kernelcore.linalg import EigenProblem, GramMatrix, Lanczos, _factored, leading_eigenpairs


def assert_same_up_to_signs(ours, theirs, atol):
    assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=atol)


@pytest.mark.parametrize("n", [60, 900])
@pytest.mark.parametrize("degree", [1, 2])
def test_it_equals_pca_on_explicit_features(n, degree):
    X, kernel = blobs(n)[0] * [1, 2, 3, 4] + 5, Polynomial(degree)
    ours, theirs = (
        kc.KernelPCA(3, kernel=kernel).fit(X),
        decomposition.PCA(3).fit(kernel.features(X)),
    )
    assert_allclose(ours.eigenvalues_, theirs.singular_values_**2)
    assert_same_up_to_signs(ours.transform(X - 1), theirs.transform(kernel.features(X - 1)), 1e-6)


@pytest.mark.parametrize(("n", "count"), [(80, 5), (1000, 1), (1000, 70)])
def test_it_equals_scikit_learn_signs_and_inverse_included(n, count):
    X = blobs(n, 5, 3)[0]
    options = {"kernel": "rbf", "fit_inverse_transform": True}
    ours, theirs = (
        kc.KernelPCA(count, **options),
        decomposition.KernelPCA(count, eigen_solver="dense", **options),
    )
    Z = theirs.fit_transform(X)
    assert_allclose(ours.fit_transform(X), Z, atol=1e-5)
    assert_allclose(ours.transform(X), Z, atol=1e-5)
    assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), atol=1e-5)


@pytest.mark.parametrize("n", [50, 700, 8000])
def test_rounding_noise_is_never_a_component(n):
    X = blobs(n, 3)[0] + 1000
    assert kc.KernelPCA().fit_transform(X).shape == (n, 3)
    assert kc.KernelPCA(6, remove_zero_eig=True).fit_transform(X).shape == (n, 3)
    padded = kc.KernelPCA(6).fit(X)
    assert not padded.transform(X)[:, 3:].any()
    assert not padded.eigenvalues_[3:].any()


def test_an_indefinite_kernel_gives_its_positive_components_and_a_warning():
    X = blobs(40)[0]
    with pytest.warns(UserWarning, match="negative eigenvalues"):
        model = kc.KernelPCA(40, kernel="sigmoid", gamma=1).fit(X)
    assert 0 < len(model.eigenvalues_) < 39
    assert (model.eigenvalues_ > 0).all()
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize(
    "name", ["alpha", "remove_zero_eig", "copy_X", "random_state", "n_jobs", "iterated_power"]
)
@pytest.mark.parametrize("value", ["bad", -1.5])
def test_a_parameter_that_the_fit_does_not_read_is_still_checked(name, value):
    with pytest.raises(ValueError, match=name):
        kc.KernelPCA(**{name: value}).fit(blobs()[0])


def test_too_few_passes_warn_and_too_many_components_are_refused():
    X = blobs(6500, 20)[0]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        kc.KernelPCA(5, kernel="rbf", max_iter=1).fit(X[:600])
    with pytest.raises(ValueError, match="Set n_components below 1300"):
        kc.KernelPCA(kernel="rbf").fit(X)


@pytest.mark.parametrize(
    ("data", "kernel"), [(dna, Spectrum(2)), (rings_and_paths, WeisfeilerLehman())]
)
def test_it_takes_strings_and_graphs(data, kernel):
    X = data()[0]
    expected = decomposition.KernelPCA(2, kernel="precomputed").fit_transform(kernel(X))
    assert_same_up_to_signs(kc.KernelPCA(2, kernel=kernel).fit(X).transform(X), expected, 1e-8)


@pytest.mark.parametrize(
    "learner", [kc.KernelPCA(2, kernel="poly"), kc.Nystroem("poly", n_components=5)]
)
def test_features_too_large_for_float32_are_refused(learner):
    with pytest.raises(ValueError, match="overflows float32"):
        learner.fit_transform(1e30 * blobs()[0].astype(np.float32))


@pytest.mark.parametrize("tol", [0, 1e-4])
@pytest.mark.parametrize(
    ("kernel", "offset", "spread"),
    [("rbf", 0, 1), ("rbf", 0, 1e-3), ("linear", 1e3, 1), ("poly", 0, 1e8)],
    ids=["float32 serves", "nearly constant", "centring cancels", "float32 overflows"],
)
def test_the_residual_holds_in_float64_whatever_float32_does(kernel, offset, spread, tol):
    X = offset + spread * np.random.default_rng(0).normal(size=(700, 8))
    model = kc.KernelPCA(5, kernel=kernel, tol=tol).fit(X)
    K = plain_gram(model.kernel_, X)
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    V, values = model.eigenvectors_, np.linalg.eigvalsh(K)[:-6:-1]
    assert np.linalg.norm(K @ V - V * model.eigenvalues_, axis=0).max() <= (tol or 2e-8) * values[0]
    assert_allclose(model.eigenvalues_, values, rtol=1e-5)


def test_a_small_distant_group_is_not_missed():
    """No row of the group is among those from which the search starts."""
    X = np.random.default_rng(0).normal(size=(1200, 12))
    X[3:7] = 50
    K = plain_gram(RBF(2), X)
    K -= K.mean(axis=0)
    expected = np.linalg.eigvalsh(K - K.mean(axis=1, keepdims=True))[-1:]
    assert expected > 3.9
    assert_allclose(kc.KernelPCA(1, kernel="rbf", gamma=2).fit(X).eigenvalues_, expected)
    matrix = GramMatrix(RBF(2)._bind(X, None), np.ones(len(X)), centred=True)
    found = leading_eigenpairs(EigenProblem(matrix, 1, 1e-8), Lanczos(4, float32=True))
    assert_allclose(found.values, expected)


def normal(rows, features):
    return np.random.default_rng(0).normal(size=(rows, features))


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (load_breast_cancer().data, {"n_components": 20}),
        (normal(500, 1), {"n_components": 2}),
        (normal(401, 5) * 1e-25, {"n_components": 2}),
        (make_circles(500, noise=0.05, random_state=0)[0], {"n_components": 10, "kernel": "poly"}),
        (np.tile(normal(10, 2), (50, 1)), {"n_components": 10, "kernel": "rbf"}),
        (make_circles(500, random_state=0)[0], {"n_components": 4, "kernel": "rbf", "gamma": 9}),
    ],
    ids=["unscaled", "rank 1", "tiny", "rank 9", "repeated rows", "equal eigenvalues"],
)
def test_eigenvalues_that_float32_cannot_tell_apart_are_found(X, options):
    found = kc.KernelPCA(**options, max_iter=50).fit(X).eigenvalues_
    exact = kc.KernelPCA(**options, eigen_solver="dense").fit(X).eigenvalues_
    assert_allclose(found, exact, rtol=1e-5, atol=1e-12 * exact[0])


def test_the_component_of_a_single_feature_is_that_feature_centred():
    X = blobs(60)[0][:, :1]
    assert_same_up_to_signs(kc.KernelPCA(1).fit_transform(X), X - X.mean(), 1e-12)


def test_too_many_components_are_refused_without_a_pass_over_the_matrix(monkeypatch):
    sizes, product = [], GramMatrix._uncentred_product

    def watched(matrix, *arguments, **options):
        sizes.append(matrix.size)
        return product(matrix, *arguments, **options)

    monkeypatch.setattr(GramMatrix, "_uncentred_product", watched)
    with pytest.raises(ValueError, match="Set n_components below 12000"):
        kc.KernelPCA(kernel="rbf").fit(normal(60_000, 8))
    assert max(sizes) < 6000


def test_all_components_of_many_samples_are_found_where_the_rank_is_low():
    assert kc.KernelPCA(kernel="poly", degree=2).fit(normal(13_000, 3)).eigenvalues_.shape == (9,)


@pytest.mark.parametrize(
    ("kernel", "explicit", "gamma"),
    [
        (RBF(), RBF(0.2), 0.2),
        (2 * Laplacian() + Polynomial(), 2 * Laplacian(0.2) + Polynomial(gamma=0.2), 0.2),
        (RBF().on(slice(1, None)), RBF(0.25).on(slice(1, None)), 0.25),
        (RBF() * RBF(3), RBF(0.2) * RBF(3), None),
    ],
    ids=repr,
)
def test_a_default_gamma_is_that_of_the_samples_for_the_inverse_too(kernel, explicit, gamma):
    X, given = normal(60, 5), repr(kernel)
    model = kc.KernelPCA(3, kernel=kernel, fit_inverse_transform=True)
    Z = model.fit_transform(X)
    K = explicit(Z)
    assert_allclose(model.inverse_transform(Z), K @ np.linalg.solve(K + np.eye(60), X), atol=1e-8)
    assert model.gamma_ == gamma
    assert repr(kernel) == given


@pytest.mark.parametrize(
    ("kernel", "X"),
    [("chi2", normal(20, 3) ** 2), (Spectrum(2), dna()[0]), (RBF([1, 2, 3]), normal(20, 3))],
    ids=["chi2", "strings", "a gamma for each feature"],
)
@pytest.mark.parametrize("count", [2, None])
def test_an_impossible_inverse_is_refused_before_the_decomposition(monkeypatch, kernel, X, count):
    monkeypatch.delattr(kc.decomposition._pca, "gram_matrix")
    with pytest.raises(ValueError, match="fit_inverse_transform=True needs"):
        kc.KernelPCA(count, kernel=kernel, fit_inverse_transform=True).fit(X)


def exact_pca(X, queries, count):
    """Eigenvalues and coordinates in decimal arithmetic of 80 digits, by orthogonal iteration."""
    with decimal.localcontext(prec=80):
        X, queries = (np.vectorize(decimal.Decimal)(np.float64(rows)) for rows in (X, queries))
        mean = X.sum(axis=0) / len(X)
        covariance = (X - mean).T @ (X - mean)
        axes = np.vectorize(decimal.Decimal)(normal(count, len(mean)))
        for _ in range(60):
            axes = axes @ covariance
            for j in range(count):
                for earlier in axes[:j]:
                    axes[j] -= (earlier @ axes[j]) * earlier
                axes[j] /= (axes[j] @ axes[j]).sqrt()
        values = (axes @ covariance * axes).sum(axis=1)
        return values.astype(float), ((queries - mean) @ axes.T).astype(float)


@pytest.mark.parametrize("scale", [1e6, 1e8, 1e12])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, np.float32])
@pytest.mark.parametrize(("n", "count"), [(200, None), (200, 3), (5, 3)])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_linear_components_survive_a_column_of_a_far_greater_scale(scale, form, n, count, offset):
    rows = (normal(n + 9, 6) + offset * np.eye(6)[2]) * [27, 9, scale, 3, 1, 0]
    rows = np.float32(rows).astype(float)
    values, expected = exact_pca(rows[:n], rows, count or 5)
    model = kc.KernelPCA(count)
    fitted, spreads = model.fit_transform(form(rows[:n])), np.sqrt(values / n)
    assert_allclose(model.eigenvalues_, values, rtol=1e-9)
    atol = 1e-6 if form is np.float32 else 1e-9
    assert_same_up_to_signs(fitted / spreads, expected[:n] / spreads, atol)
    assert_same_up_to_signs(model.transform(form(rows)) / spreads, expected / spreads, atol)


def test_the_difference_of_two_large_columns_is_a_component():
    starts, lengths = normal(100, 2).T * [[1e8], [1]]
    X = np.c_[starts, starts + lengths]
    values, expected = exact_pca(X, X, 2)
    model = kc.KernelPCA().fit(X)
    assert_allclose(model.eigenvalues_, values, rtol=1e-6)
    assert_same_up_to_signs(model.transform(X), expected, 1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_low_rank_takes_no_second_decomposition(monkeypatch, dtype):
    monkeypatch.delattr(_factored, "singular_triplets")
    X = np.c_[normal(300, 3) @ normal(3, 8) + 5, np.full(300, 0.1)].astype(dtype)
    assert len(kc.KernelPCA().fit(X).eigenvalues_) == 3


@pytest.mark.parametrize(
    "learner",
    [
        kc.KernelPCA(3, kernel=2 * Linear()),
        kc.KernelPCA(3, kernel=Linear().on(0) + Linear().on([1, 2])),
        kc.KernelPCA(3, kernel="poly", degree=1),
        kc.Nystroem("linear", n_components=20),
        kc.NystroemRidge(kernel="linear", n_components=20),
    ],
    ids=repr,
)
def test_other_results_that_would_lose_the_small_columns_are_refused(learner):
    X = normal(100, 3)
    learner.fit(X * [1e6, 1, 1], X[:, 1])
    with pytest.raises(ValueError, match="scales of the columns"):
        learner.fit(X * [1e7, 1, 1], X[:, 1])


def test_a_column_that_the_penalty_would_hide_anyway_is_no_reason_to_refuse():
    X = normal(100, 3) * [1, 1, 1e-8]
    y = X[:, 0] + 1e8 * X[:, 2]
    model = kc.NystroemRidge(kernel="linear", n_components=20).fit(X, y)
    assert_allclose(model.predict(X), Ridge(solver="svd").fit(X, y).predict(X), atol=1e-9)
    with pytest.raises(ValueError, match="scales of the columns"):
        model.set_params(alpha=1e-16).fit(X, y)


def test_a_large_column_that_the_kernel_does_not_read_is_no_fault():
    X = normal(100, 3) * [1e9, 1, 1]
    assert len(kc.KernelPCA(kernel=Linear().on([1, 2])).fit(X).eigenvalues_) == 2
