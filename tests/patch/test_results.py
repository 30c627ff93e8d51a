"""Under the patch, each call gives what scikit-learn itself gives, accelerated or not."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_classification
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge

import kernelcore as kc
from kernelcore._patch import costs, wrapper

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")

X, CLASSES = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
rng = np.random.default_rng(0)
TARGET = np.sin(X[:, 0]) + X[:, 1] / 3 + rng.normal(0, 0.1, len(X))
QUERIES = X[:60] + rng.normal(0, 0.3, (60, 6))
WEIGHTS = rng.integers(-1, 4, len(X)) / 2
METHODS = ("predict", "decision_function", "predict_proba", "score_samples", "transform")
MACHINES = [
    (svm.SVC(class_weight="balanced"), CLASSES),
    (svm.SVC(class_weight={0: 3}, kernel="poly", coef0=1, break_ties=True), CLASSES),
    (svm.SVC(kernel="linear", decision_function_shape="ovo"), CLASSES),
    (svm.SVC(probability=True, random_state=1, class_weight="balanced"), CLASSES == 0),
    (svm.SVC(C=7, probability=True, random_state=2), CLASSES),
    (svm.NuSVC(nu=0.61, gamma=0.2, class_weight={0: 5}, probability=True, random_state=3), CLASSES),
    (svm.SVR(C=3), TARGET),
    (svm.NuSVR(gamma="auto"), TARGET),
    (svm.OneClassSVM(nu=0.3), None),
]


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Accelerates small problems too, and lists each call with the reason why it was declined."""
    made = []
    monkeypatch.setattr(costs, "require_gain", lambda theirs, ours: None)
    monkeypatch.setattr(wrapper, "_record", lambda model, *outcome: made.append(outcome))
    yield made
    kc.unpatch_sklearn()


def both_ways(action):
    """Return the result without and with the patch. Warnings and random draws must be the same."""
    results, traces = [], []
    for switch in (kc.unpatch_sklearn, kc.patch_sklearn):
        switch()
        generator = sklearn.utils.check_random_state(None)
        generator.seed(0)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results.append(action())
        traces.append(([(w.category, str(w.message)) for w in caught], generator.rand()))
    assert traces[0] == traces[1]
    return results


def assert_same(actual, expected, tol):
    assert type(actual) is type(expected)
    if sp.issparse(expected):
        actual, expected = actual.toarray(), expected.toarray()
    if isinstance(expected, np.ndarray | np.floating | float):
        assert np.asarray(actual).dtype == np.asarray(expected).dtype
        assert np.shape(actual) == np.shape(expected)
        assert_allclose(actual, expected, rtol=tol, atol=tol)
    elif isinstance(expected, sklearn.base.BaseEstimator):
        assert vars(actual).keys() - {"kkt_gap_"} == vars(expected).keys()
        # After a sparse fit of a regressor, scikit-learn leaves `_n_support` uninitialised.
        unequal = {"n_iter_", "_num_iter", "_n_support"}
        if isinstance(expected, svm.SVC | svm.NuSVC) or not getattr(expected, "_sparse", True):
            assert_same(actual._n_support, expected._n_support, 0)
        for name in vars(expected).keys() - unequal:
            value = getattr(actual, name)
            assert not isinstance(value, np.ndarray) or value.flags.writeable
            assert_same(value, getattr(expected, name), tol)
    else:
        assert actual == expected


def assert_same_fit(model, X, y, queries, tol, **options):
    def run():
        fitted = clone(model).fit(X, y, **options)
        return fitted, *(getattr(fitted, name)(queries) for name in METHODS if hasattr(model, name))

    theirs, ours = both_ways(run)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_same(actual, expected, tol)
    return ours[0]


def declined(calls):
    assert calls
    return {label: reason for label, reason in calls if reason}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, np.float32])
@pytest.mark.parametrize(("model", "y"), MACHINES, ids=lambda x: type(x).__name__)
def test_an_svm_has_scikit_learns_state_and_answers(model, y, form, weights, calls):
    model = clone(model).set_params(tol=1e-7)
    offset = np.array([0, 0, 0, 0, 0, 20]) * (model.kernel == "rbf")  # It enters gamma="scale".
    fitted = assert_same_fit(
        model, form(X + offset), y, form(QUERIES + offset), 2e-3, sample_weight=weights
    )
    assert declined(calls) == {}
    assert fitted.kkt_gap_ <= 1e-7


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize(("model", "y"), MACHINES[3:], ids=lambda x: type(x).__name__)
def test_predictions_obey_an_edit_of_the_state(model, y, kernel, calls):
    model = clone(model).fit(X, y)
    kc.patch_sklearn()
    model.predict(QUERIES)
    model.support_vectors_[:, 0] *= 2
    model._dual_coef_[0] /= 2
    model._intercept_ += 0.2
    model._gamma, model.kernel, model.degree = 0.05, kernel, 2
    for name in filter(lambda name: hasattr(model, name), METHODS):
        assert_same(*both_ways(lambda name=name: getattr(model, name)(QUERIES)), 1e-10)
    assert declined(calls) == {}


def test_unsorted_sparse_rows_are_accelerated_and_repeated_entries_are_not(calls):
    columns, starts = np.tile([5, 4, 3, 2, 1, 0], len(X)), np.arange(len(X) + 1) * 6
    rows = sp.csr_matrix((X.ravel().copy(), columns, starts))
    kc.patch_sklearn()
    assert_allclose(
        svm.SVR().fit(rows, TARGET).predict(rows), svm.SVR().fit(X, TARGET).predict(X), atol=0.01
    )
    assert declined(calls) == {}
    svm.SVR().fit(sp.csr_matrix((X.ravel().copy(), columns // 2, starts)), TARGET)
    assert "repeats" in declined(calls)["fit"]


def test_one_class_svm_keeps_scikit_learns_boundary():
    kc.patch_sklearn()
    ours = svm.OneClassSVM(tol=0.05).fit(X)
    free = ours.support_vectors_[ours.dual_coef_[0] < 1]
    assert abs(ours.decision_function(free).mean()) < 1e-4 < ours.kkt_gap_
    ours._intercept_[:] = ours._dual_coef_[:] = 0
    assert set(ours.predict(X)) == {-1}


class Laplace(svm.SVR):
    def _compute_kernel(self, X):
        return X / 2


class Doubled(KernelRidge):
    def _get_kernel(self, X, Y=None):
        return 2 * super()._get_kernel(X, Y)


BALANCED = np.r_[np.zeros(50), np.ones(100)]


@pytest.mark.parametrize(
    ("model", "data", "y", "reason"),
    [
        (svm.SVC(max_iter=5), X, CLASSES, "max_iter"),
        (svm.SVC(verbose=True), X, CLASSES, "log"),
        (svm.SVC(kernel="sigmoid"), X, CLASSES, "indefinite"),
        (svm.SVC(kernel=lambda A, B: A @ B.T), X, CLASSES, "function"),
        (svm.SVC(probability=True, random_state=0, tol=0.03), X, CLASSES, "steep"),
        (svm.SVC(C=1e-3, class_weight="balanced"), X, BALANCED, "not unique"),
        (svm.SVC(C=1e7, gamma=1e-7), X, CLASSES == 0, "rounding"),
        (svm.SVR(gamma=0.1), X + 1e8, TARGET, "rounding"),
        (svm.NuSVC(nu=0.1, gamma=1e-3), X, BALANCED, "margin"),
        (svm.NuSVR(), X, TARGET / 1000, "spread"),
        (svm.SVR(epsilon=1e-4), X, TARGET / 1000 + 5, "spread"),
        (svm.SVC(C=1e-4), X, CLASSES, "vary so little"),
        (svm.SVC(C=1e-4), X, CLASSES == 0, "vary so little"),
        (svm.OneClassSVM(kernel="linear"), X - X.mean(axis=0), None, "vary so little"),
        (svm.OneClassSVM(gamma=1e-6), X, None, "vary so little"),
        (svm.OneClassSVM(gamma=1e3), X, None, "vary so little"),
        (svm.OneClassSVM(gamma=0.4, nu=0.1), X, None, "boundary"),
        (svm.SVR(epsilon=100), X, TARGET, "support vector"),
        (Doubled(kernel="rbf"), X, TARGET, "overrides _get_kernel"),
        (KernelRidge(), X, TARGET.astype(str), "y has the type"),
        (KernelRidge(alpha=0), X, TARGET, "rounding"),
        (KernelRidge(kernel="rbf"), X + 1e8, TARGET, "rounding"),
        (KernelRidge(kernel="rbf"), np.int64(X * 9).astype("m8[ms]"), TARGET, "durations"),
        (KernelPCA(kernel="rbf"), X, None, "n_components is None"),
        (KernelPCA(8, eigen_solver="dense"), X, None, "tie"),
        (KernelPCA(2, eigen_solver="randomized"), X, None, "approximation"),
    ],
)
def test_what_cannot_be_done_exactly_runs_the_original(model, data, y, reason, calls):
    theirs, ours = both_ways(lambda: clone(model).fit(data, y))
    assert reason in declined(calls)["fit"]
    assert not hasattr(ours, "kkt_gap_")
    assert_same(ours, theirs, 0)


def test_an_override_is_obeyed_in_a_prediction(calls):
    model = Laplace().fit(X, TARGET)
    assert_array_equal(*both_ways(lambda: model.predict(QUERIES)))
    assert declined(calls) == {"predict": "it overrides _compute_kernel"}


def test_more_classes_than_our_limit_run_the_original(calls):
    kc.patch_sklearn()
    with warnings.catch_warnings(action="ignore"):
        assert len(svm.SVC().fit(np.c_[:1001], np.arange(1001)).classes_) == 1001
    assert "more classes" in declined(calls)["fit"]


def test_an_unknown_version_runs_the_original(calls, monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "1.60.0")
    assert_same_fit(svm.SVR(), X, TARGET, QUERIES, 0)
    assert all("version" in reason for _, reason in calls)


def test_another_librarys_array_runs_the_original_under_the_array_api(calls, monkeypatch):
    class Tensor(list):
        __dlpack__ = None

    model, settings = Nystroem().fit(X), sklearn.get_config() | {"array_api_dispatch": True}
    monkeypatch.setattr(sklearn, "get_config", lambda: settings)
    assert_array_equal(*both_ways(lambda: model.transform(Tensor(X))))
    assert declined(calls) == {"transform": "X is not NumPy's array"}


def test_a_refit_by_libsvm_leaves_no_stale_gap():
    kc.patch_sklearn()
    model = svm.SVC().fit(X, CLASSES)
    assert model.kkt_gap_ <= model.tol
    assert not hasattr(model.set_params(kernel="sigmoid").fit(X, CLASSES), "kkt_gap_")


@pytest.mark.parametrize(
    "action",
    [
        lambda: svm.NuSVC(nu=0.9).fit(X, BALANCED),
        lambda: svm.SVC(kernel="poly", gamma=1e200).fit(X, CLASSES),
        lambda: svm.SVR().fit(X, TARGET, sample_weight=-np.ones(len(X))),
        lambda: svm.SVC(class_weight={0: 0}).fit(X, CLASSES),
        lambda: KernelRidge(alpha=-1).fit(X, TARGET),
        lambda: KernelRidge().fit(X * np.nan, TARGET),
        lambda: KernelRidge().fit(X, TARGET, weights=1),
        lambda: KernelRidge().predict(X),
        lambda: KernelPCA(2).fit(X).transform(X[:, :3]),
        lambda: (
            Nystroem()
            .fit(pd.DataFrame(X).add_prefix("a"))
            .transform(pd.DataFrame(X).add_prefix("b"))
        ),
        lambda: GaussianProcessRegressor(kernels.RBF([1, 2])).fit(X, TARGET),
    ],
)
def test_errors_are_scikit_learns(action):
    def error():
        with pytest.raises((ValueError, TypeError)) as caught:
            action()
        return caught.type, str(caught.value)

    theirs, ours = both_ways(error)
    assert ours == theirs


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine", "chi2"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, np.float32])
def test_ridge_has_scikit_learns_state_and_answers(kernel, form, calls):
    if kernel == "chi2" and form is sp.csr_matrix:
        form = np.asfortranarray
    data, queries, tol = (
        form(abs(X) / 3),
        form(abs(QUERIES) / 3),
        1e-4 if form is np.float32 else 1e-8,
    )
    model, targets = KernelRidge(kernel=kernel, gamma=0.2), np.c_[TARGET, CLASSES]
    assert_same_fit(model, data, TARGET, queries, tol, sample_weight=WEIGHTS.clip(0))
    assert_same_fit(model, data, np.float32(TARGET), queries, max(tol, 1e-6))
    assert_same_fit(model, data, CLASSES[:, None], queries, tol, sample_weight=2.0)
    assert_same_fit(model.set_params(alpha=[1, 2]), data, targets, queries, tol)
    assert declined(calls) == {}


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, np.float32])
def test_pca_has_scikit_learns_state_and_answers(kernel, form, calls):
    model = KernelPCA(
        3, kernel=kernel, eigen_solver="arpack", fit_inverse_transform=form is np.asarray
    )
    assert_same_fit(model, form(X), None, form(QUERIES), 1e-3 if form is np.float32 else 1e-6)
    assert declined(calls) == {}


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid", "laplacian", "chi2"])
def test_nystroem_has_scikit_learns_features(kernel, calls):
    model = Nystroem(kernel, n_components=20, kernel_params={"degree": 2})
    assert_same_fit(model, abs(X), None, abs(QUERIES), 1e-8)
    assert declined(calls).keys() == {"fit"}


@pytest.mark.parametrize("model", [KernelPCA(2, kernel="rbf"), Nystroem(n_components=9)], ids=str)
def test_frames_keep_their_names_and_their_warnings(model, calls):
    frame = pd.DataFrame(X, index=np.arange(len(X)) * 2).add_prefix("x")
    model = clone(model).set_output(transform="pandas")
    for queries in (frame[5:], X):
        theirs, ours = both_ways(lambda queries=queries: clone(model).fit(frame).transform(queries))
        pd.testing.assert_frame_equal(ours, theirs)
    assert "transform" not in declined(calls)


NOISE = kernels.WhiteKernel(0.3)


@pytest.mark.parametrize(
    "kernel",
    [
        2 * kernels.RBF(np.arange(1.0, 7)) + NOISE,
        kernels.Matern(2, nu=0.5) * kernels.ConstantKernel(2, "fixed") + kernels.DotProduct() ** 2,
        kernels.RationalQuadratic(2, 3) + kernels.Matern(nu=2.5) + NOISE,
    ],
    ids=str,
)
@pytest.mark.parametrize("y", [TARGET, np.c_[TARGET], np.c_[TARGET, CLASSES]], ids=np.shape)
def test_the_likelihood_of_a_process_and_its_mean_are_scikit_learns(kernel, y, calls):
    settings = {"alpha": np.linspace(0.1, 0.2, len(X)), "normalize_y": True, "optimizer": None}
    model = GaussianProcessRegressor(kernel, **settings).fit(X, y)

    def evaluate():
        edited = copy.deepcopy(model)
        found = edited.log_marginal_likelihood(kernel.theta + 0.1, True, clone_kernel=False)
        edited.log_marginal_likelihood(kernel.theta - 1, True)
        return *found, edited.kernel_.theta, edited.predict(QUERIES)

    for expected, actual in zip(*both_ways(evaluate), strict=True):
        assert_same(actual, expected, 1e-8)
    assert declined(calls) == {}


def test_a_subclass_with_a_prior_and_its_own_search_is_obeyed(calls):
    class WithPrior(GaussianProcessRegressor):
        def log_marginal_likelihood(self, theta, eval_gradient=False, clone_kernel=True):
            value, gradient = super().log_marginal_likelihood(theta, True, clone_kernel)
            return value - 50 * theta @ theta, gradient - 100 * theta

        def _constrained_optimization(self, function, theta, bounds):
            return super()._constrained_optimization(function, theta + 0.1, bounds)

    theirs, ours = both_ways(lambda: WithPrior(kernels.RBF() + NOISE).fit(X, TARGET))
    assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-6)
    assert declined(calls) == {}


def test_the_deviation_after_the_noise_is_taken_out_of_the_kernel():
    kc.patch_sklearn()
    kernel = kernels.RBF(1) + kernels.WhiteKernel(1)
    model = GaussianProcessRegressor(kernel, optimizer=None).fit([[0.0]], [1.0])
    model.kernel_.set_params(k2=kernels.WhiteKernel(0.0))
    assert_allclose(model.predict([[0.0]], return_std=True), [[0.5], [0.5**0.5]])
    assert_allclose(model.predict([[0.0]]), [0.5])


def test_a_nearly_singular_process_is_left_to_scikit_learn(calls):
    model = GaussianProcessRegressor(1 * kernels.RBF(), optimizer=None)
    model.fit(X[:, :1], np.sin(X[:, 0]))
    theirs, ours = both_ways(lambda: model.log_marginal_likelihood([0.0, 0.0], True))
    assert ours[0] == theirs[0]
    assert "singular" in declined(calls)["log_marginal_likelihood"]


@pytest.mark.parametrize("exponent", [0.001, 0.5, 0, -1])
def test_a_power_that_is_no_positive_integer_is_left_to_scikit_learn(exponent, calls):
    kernel = kernels.RBF(9 if exponent < 0 else 0.05) ** exponent + kernels.WhiteKernel(100)
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(X, TARGET)
    assert_array_equal(*both_ways(lambda: model.predict(QUERIES)))
    assert "kernel" in declined(calls)["predict"]


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("method", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("rows", [X, X.astype(np.float32), sp.csr_array(X), pd.DataFrame(X)])
def test_spectral_clustering_has_scikit_learns_state(rows, method, seed, calls):
    model = SpectralClustering(4, gamma=0.2, assign_labels=method, random_state=seed)
    theirs, ours = both_ways(lambda: vars(clone(model).fit(rows)))
    assert calls == [("fit", "")]
    assert ours.keys() == theirs.keys()
    for name in ("labels_", "affinity_matrix_", "n_features_in_"):
        assert_same(ours[name], theirs[name], 1e-10)


@pytest.mark.parametrize(
    ("options", "rows", "reason"),
    [
        ({"affinity": "nearest_neighbors"}, X, "neighbours"),
        ({"eigen_solver": "lobpcg"}, X, "approximation"),
        ({}, X + 100 * CLASSES[:, None], "not connected"),
        ({}, np.vstack([X, X[0] + 10]), "rounding"),
        ({}, X + 8 * CLASSES[:, None], "tie"),
        ({"gamma": 0.2, "kernel_params": {}}, X, "kernel_params"),
    ],
)
def test_spectral_clustering_is_declined_where_it_could_differ(options, rows, reason, calls):
    model = SpectralClustering(2, random_state=0, **{"gamma": 0.2} | options)
    assert_array_equal(*both_ways(lambda: clone(model).fit_predict(rows)))
    assert reason in calls[0][1]
