"""to_sklearn and from_sklearn on single estimators, where each library checks the other."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, kernel_approximation, kernel_ridge, svm
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import Matern as ProcessMatern
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore.io import from_sklearn, to_sklearn

pytestmark = [
    pytest.mark.filterwarnings("ignore:The `probability` parameter was deprecated:FutureWarning"),
    pytest.mark.filterwarnings("ignore:.*leaves no margin"),
    pytest.mark.filterwarnings("ignore:Singular matrix in solving dual problem"),
    pytest.mark.filterwarnings("ignore:The kernel is not positive definite"),
    pytest.mark.filterwarnings("ignore:There are significant negative eigenvalues"),
]

RNG = np.random.default_rng(0)
# The values are exact in float32, not negative for chi2, and a quarter of them are zero.
X, QUERIES = np.split(
    (RNG.random((130, 4)) * 256).round() / 64 * (RNG.random((130, 4)) > 0.25), [90]
)
TARGET = np.sin(X[:, 0]) + X[:, 1] / 2 + 0.2 * RNG.normal(size=len(X)) + 3
TARGETS = np.column_stack([TARGET, X[:, 2] ** 2])
TWO = np.where(np.median(TARGET) < TARGET, "high", "low")
FOUR = np.array([7, 2, 5, -1])[TARGET.argsort().argsort() * 4 // len(X)]

SVM_CASES = [
    *((name, y) for name in ("SVC", "NuSVC") for y in (TWO, FOUR)),
    *((name, TARGET) for name in ("SVR", "NuSVR", "OneClassSVM")),
]
every_svm = pytest.mark.parametrize(("name", "y"), SVM_CASES)
NAMESAKES = {
    **{name: getattr(svm, name) for name, _ in SVM_CASES},
    "KernelRidge": kernel_ridge.KernelRidge,
    "KernelPCA": decomposition.KernelPCA,
    "Nystroem": kernel_approximation.Nystroem,
}
FORMS = {"dense": np.asarray, "sparse": sp.csr_array, "float32": np.float32}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
LIBSVM_KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "poly", "degree": 2, "gamma": 0.2, "coef0": 0.5},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.5},
]
OTHER_KERNELS = [
    {"kernel": "cosine"},
    {"kernel": "laplacian"},
    {"kernel": "chi2", "gamma": 0.3},
    {"kernel": "poly", "degree": 1.5},
]


def each_kernel(settings):
    return pytest.mark.parametrize("kernel", settings, ids=lambda each: each["kernel"])


def assert_same_results(actual, expected, queries=QUERIES, atol=1e-9):
    n_compared = 0
    for method in ("predict", "decision_function", "score_samples", "transform", "predict_proba"):
        assert hasattr(actual, method) == hasattr(expected, method)
        if not hasattr(expected, method):
            continue
        result, wanted = getattr(actual, method)(queries), getattr(expected, method)(queries)
        assert result.shape == wanted.shape
        if method == "predict_proba":
            # LIBSVM's coupling stops at a residual of 0.005 / n_classes.
            assert_allclose(result, wanted, atol=5e-3)
        elif wanted.dtype.kind == "f":
            assert_allclose(result, wanted, rtol=1e-6 * (wanted.dtype == "f4"), atol=atol)
        elif not hasattr(expected, "predict_proba"):
            assert_array_equal(result, wanted)
        n_compared += 1
    assert n_compared


def assert_exports(model, queries=QUERIES, atol=1e-9):
    """Check the model's conversion and the conversion back, and return the first."""
    exported = to_sklearn(model)
    pickled = pickle.dumps(exported)
    assert b"kernelcore" not in pickled
    assert_same_results(pickle.loads(pickled), model, queries, atol)
    assert_same_results(from_sklearn(exported), model, queries, atol)
    return exported


def assert_imports(model, path, queries=QUERIES, atol=1e-9):
    imported = from_sklearn(model)
    assert type(imported) is getattr(kc, type(model).__name__)
    kc.save(imported, path / "model.kc")
    for copy in (imported, kc.load(path / "model.kc"), pickle.loads(pickle.dumps(imported))):
        assert_same_results(copy, model, queries, atol)
    return imported


def batch_laplacian(A, B):
    return laplacian_kernel(A, B, gamma=0.3)


def pair_laplacian(a, b, gamma):
    return np.exp(-gamma * np.abs(a - b).sum())


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)


# The SVMs


@every_svm
@every_form
@each_kernel(LIBSVM_KERNELS)
def test_an_svm_is_exported(name, y, form, kernel):
    model = getattr(kc, name)(**kernel).fit(form(X), y)
    exported = assert_exports(model, form(QUERIES))
    assert type(exported) is NAMESAKES[name]
    assert exported.get_params() == NAMESAKES[name](**kernel).get_params()
    for attribute in ("support_", "n_support_", "intercept_", "n_iter_", "shape_fit_"):
        assert_array_equal(getattr(exported, attribute), getattr(model, attribute))
    if kernel["kernel"] == "linear":
        assert abs(sp.csr_array(exported.coef_) - sp.csr_array(model.coef_)).max() < 1e-10


@every_svm
@every_form
@each_kernel(LIBSVM_KERNELS)
def test_an_svm_is_imported(name, y, form, kernel, tmp_path):
    model = NAMESAKES[name](**kernel).fit(form(X), y)
    imported = assert_imports(model, tmp_path, form(QUERIES))
    assert imported.get_params() == getattr(kc, name)(**kernel).get_params()
    assert to_sklearn(imported).get_params() == model.get_params()


@pytest.mark.parametrize("name", NAMESAKES)
def test_a_converted_estimator_has_the_attributes_of_a_fitted_one_and_refits(name):
    settings = {"n_components": 5, "random_state": 0} if name in ("KernelPCA", "Nystroem") else {}
    settings |= {"kernel": "laplacian"} if name == "KernelRidge" else {}
    ours, theirs = (cls(**settings).fit(X, FOUR) for cls in (getattr(kc, name), NAMESAKES[name]))
    exported = to_sklearn(ours)
    assert vars(exported).keys() >= vars(theirs).keys()
    assert exported.get_params() == theirs.get_params()
    assert_same_results(exported.fit(X[:60], FOUR[:60]), clone(theirs).fit(X[:60], FOUR[:60]))
    refitted = from_sklearn(theirs).fit(X[:60], FOUR[:60])
    assert_same_results(refitted, clone(ours).fit(X[:60], FOUR[:60]))


@pytest.mark.parametrize("name", NAMESAKES)
def test_feature_names_are_kept(name, tmp_path):
    table, queries = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, QUERIES))
    settings = {"n_components": 3} if name in ("KernelPCA", "Nystroem") else {}
    for converted in (
        assert_exports(getattr(kc, name)(**settings).fit(table, FOUR), queries),
        assert_imports(NAMESAKES[name](**settings).fit(table, FOUR), tmp_path, queries),
    ):
        assert converted.feature_names_in_.tolist() == list("abcd")
        with pytest.raises(ValueError, match="feature names"):
            getattr(converted, "transform" if settings else "predict")(queries[list("dcba")])


@every_form
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("y", [TWO, FOUR], ids=["two", "four"])
@pytest.mark.filterwarnings("ignore:With probability=True")
def test_probabilities_are_converted(name, y, form, tmp_path):
    settings, queries = {"probability": True, "random_state": 0}, form(QUERIES)
    model = getattr(kc, name)(**settings).fit(form(X), y)
    exported = assert_exports(model, queries)
    assert_array_equal(
        exported.predict(queries), model.set_params(probability=False).predict(queries)
    )
    assert not hasattr(assert_exports(model, queries), "predict_proba")
    assert_imports(NAMESAKES[name](**settings).fit(form(X), y), tmp_path, queries)


def test_a_warning_says_when_the_vote_often_differs_from_the_likeliest_class():
    settings, y = (
        {"probability": True, "random_state": 0, "C": 0.1},
        np.quantile(TARGET, 0.8) < TARGET,
    )
    model = kc.SVC(**settings).fit(X, y)
    with pytest.warns(UserWarning, match="likeliest class") as caught:
        exported = to_sklearn(model)
    assert f"about {np.mean(exported.predict(X) != model.predict(X)):.0%}" in str(caught[0].message)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="likeliest class"):
        from_sklearn(svm.SVC(**settings).fit(X, y))
    wrapped = OneVsRestClassifier(model).fit(X, y)  # It reads only the decision values.
    assert_array_equal(to_sklearn(wrapped).predict(QUERIES), wrapped.predict(QUERIES))
    to_sklearn(kc.SVC(probability=True).fit(X + 9 * (TWO == "high")[:, None], TWO))


@pytest.mark.parametrize("settings", [{"decision_function_shape": "ovo"}, {"break_ties": True}])
def test_the_parameters_that_shape_a_prediction_are_converted(settings, tmp_path):
    queries = np.random.default_rng(1).uniform(0, 4, (2000, 4))
    assert_exports(kc.SVC(C=50).fit(X, FOUR).set_params(**settings), queries)
    assert_imports(svm.SVC(C=50, **settings).fit(X, FOUR), tmp_path, queries)


@every_svm
def test_an_svm_with_a_precomputed_kernel_is_converted(name, y, tmp_path):
    gram, queries, weights = rbf_kernel(X), rbf_kernel(QUERIES, X), np.arange(len(X)) % 3
    assert_exports(getattr(kc, name)(kernel="precomputed").fit(gram, y, weights), queries)
    assert_imports(NAMESAKES[name](kernel="precomputed").fit(gram, y), tmp_path, queries)


@every_svm
def test_an_svm_with_a_kernel_function_is_converted(name, y):
    assert assert_exports(getattr(kc, name)(kernel=batch_laplacian).fit(X, y)).kernel is (
        batch_laplacian
    )
    model = NAMESAKES[name](kernel=batch_laplacian).fit(X, y)
    assert_same_results(from_sklearn(model), model)


def test_an_svm_with_a_function_of_strings_is_converted():
    words, y, queries = ["abc", "abd", "xyz", "wxy", "bcd"], [0, 0, 1, 1, 0], ["ab", "xw", "cz"]
    assert_exports(kc.SVC(kernel=shared_letters).fit(words, y), queries)
    model = svm.SVC(kernel=shared_letters).fit(words, y)
    assert_same_results(from_sklearn(model), model, queries)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (k.RBF(gamma=0.7), {"kernel": "rbf", "gamma": 0.7}),
        (k.RBF(), {"kernel": "rbf", "gamma": 0.25}),
        (k.Linear(), {"kernel": "linear"}),
        (k.Polynomial(2.0, 0.1), {"kernel": "poly", "degree": 2, "gamma": 0.1, "coef0": 1}),
        (k.Sigmoid(0.01, -1), {"kernel": "sigmoid", "gamma": 0.01, "coef0": -1}),
    ],
    ids=repr,
)
def test_a_kernel_object_becomes_a_name_and_parameters(kernel, expected):
    exported = assert_exports(kc.SVR(kernel=kernel).fit(X, TARGET))
    assert exported.get_params() == svm.SVR(**expected).get_params()
    clone(exported).fit(X, TARGET)  # scikit-learn checks the parameters' types here.


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("absent", [-1, 5, 7])
@pytest.mark.filterwarnings("ignore:With probability=True")
def test_a_class_of_zero_weight_is_exported(absent, probability, form):
    model = kc.SVC(probability=probability).fit(form(X), FOUR, absent != FOUR)
    exported = assert_exports(model, form(QUERIES))
    assert absent in exported.classes_
    assert absent not in exported.predict(form(X))


def test_a_classifier_that_scikit_learn_laid_out_wrongly_is_refused():
    model = svm.SVC().fit(X, FOUR, FOUR != 2)
    with pytest.raises(ValueError, match="4 classes, but coefficients for only 3"):
        from_sklearn(model)


@every_form
def test_a_model_without_support_vectors_is_converted(form, tmp_path):
    ours, theirs = (cls(epsilon=100).fit(form(X), TARGET) for cls in (kc.SVR, svm.SVR))
    assert len(ours.support_) == len(theirs.support_) == 0
    assert_exports(ours, form(QUERIES))
    assert_imports(theirs, tmp_path, form(QUERIES))


def test_what_the_fit_used_counts_and_not_later_parameters():
    used = {"kernel": "poly", "degree": 2, "gamma": 0.1, "coef0": 1, "C": 3, "tol": 0.01}
    later = {"kernel": "rbf", "degree": 5, "gamma": "scale", "coef0": 0, "C": 9, "tol": 0.5}
    model = kc.SVR(**used, epsilon=0.2).fit(X, TARGET).set_params(**later, epsilon=1)
    assert assert_exports(model).get_params() == svm.SVR(**used, epsilon=0.2).get_params()
    model = kc.SVC().fit(X, TWO).set_params(gamma=5, probability=True)
    exported = to_sklearn(model)
    assert exported.gamma == pytest.approx(1 / (4 * X.var()))
    assert not hasattr(exported, "predict_proba")
    for model in (kc.KernelPCA(3), kc.Nystroem(n_components=9), kc.KernelRidge()):
        model.set_params(kernel="rbf", gamma=0.1).fit(X, TARGETS)
        assert_exports(model.set_params(kernel="poly", gamma=None))


@every_svm
@pytest.mark.parametrize("n_features", [None, 4])
def test_a_model_from_a_libsvm_file_is_exported(name, y, n_features, tmp_path):
    y = np.where(y == "high", 1, -1) if y is TWO else y
    kc.io.write_libsvm_model(getattr(kc, name)().fit(X, y), tmp_path / "model")
    model = kc.io.read_libsvm_model(tmp_path / "model", n_features=n_features)
    assert_exports(model)
    if n_features is None:
        assert_exports(model, QUERIES[:, :3])
        assert_exports(model, np.hstack([QUERIES, QUERIES[:, :1]]))


def test_a_loaded_model_is_exported(tmp_path):
    kc.save(kc.SVC().fit(sp.csr_array(X), FOUR), tmp_path / "model.kc")
    assert_exports(kc.load(tmp_path / "model.kc"))


def test_sparse_rows_with_64_bit_indices_are_exported():
    rows = sp.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    assert_exports(kc.SVC().fit(rows, FOUR))


def test_an_imported_svm_is_certified_only_on_held_out_data():
    model = svm.SVC().fit(X[:60], TWO[:60])
    imported = from_sklearn(model)
    with pytest.raises(ValueError, match=r"scikit-learn.*held_out=True"):
        kc.bounds.certify(imported, X[:60], TWO[:60])
    with pytest.raises(ValueError, match="training data"):
        kc.bounds.certify(imported, X[:60], TWO[:60], held_out=True)
    certificate = kc.bounds.certify(imported, X[60:], TWO[60:], held_out=True)
    assert certificate.training_error == pytest.approx(1 - model.score(X[60:], TWO[60:]))
    kc.bounds.certify(imported.set_params(warm_start=True).fit(X, TWO), X, TWO)


# Ridge regression


@every_form
@pytest.mark.parametrize("fit_intercept", [False, True])
@each_kernel(LIBSVM_KERNELS)
def test_ridge_of_one_target_becomes_an_svr(kernel, fit_intercept, form):
    model = kc.KernelRidge(**kernel, fit_intercept=fit_intercept)
    assert type(assert_exports(model.fit(form(X), TARGET), form(QUERIES))) is svm.SVR
    column = assert_exports(model.fit(form(X), TARGET[:, None]), form(QUERIES))
    assert type(column) is MultiOutputRegressor


@every_form
@pytest.mark.parametrize(
    ("kernel", "y"),
    [(each, TARGETS) for each in LIBSVM_KERNELS + OTHER_KERNELS]
    + [(each, y) for each in OTHER_KERNELS for y in (TARGET, TARGET[:, None])],
)
def test_other_ridge_becomes_a_kernel_ridge(kernel, y, form):
    exported = assert_exports(kc.KernelRidge(0.5, **kernel).fit(form(X), y))
    assert type(exported) is kernel_ridge.KernelRidge
    assert exported.get_params() == kernel_ridge.KernelRidge(0.5, **kernel).get_params()
    wrapped = assert_exports(kc.KernelRidge(**kernel, fit_intercept=True).fit(form(X), y))
    assert type(wrapped) is TransformedTargetRegressor


@pytest.mark.parametrize("y", [TARGET, TARGETS], ids=["one", "two"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "precomputed"])
@pytest.mark.parametrize(
    "model", [kc.KernelRidge(), kc.KernelRidgeCV(), kc.NystroemRidge(n_components=20)], ids=repr
)
def test_every_kind_of_ridge_is_exported(model, kernel, y):
    rows, queries = X, QUERIES
    if kernel == "precomputed":
        rows, queries = rbf_kernel(X), rbf_kernel(QUERIES, X)
    model = clone(model).set_params(kernel=kernel).fit(rows, y, np.arange(len(X)) % 3)
    exported = assert_exports(model, queries, atol=1e-8)
    if hasattr(model, "alpha_") and y is TARGETS:
        assert exported.alpha == model.alpha_


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [k.Linear(), k.Polynomial(1, 0.5, 2)], ids=repr)
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (kc.KernelRidge(fit_intercept=True), TARGET),
        (kc.KernelRidge(fit_intercept=True), TARGETS),
        (kc.NystroemRidge(n_components=20, random_state=0), TARGET),
        (kc.NystroemRidge(n_components=20, random_state=0), TARGETS),
        (kc.KernelPCA(3), None),
    ],
)
def test_a_linear_model_of_timestamps_keeps_its_digits(model, y, kernel, form):
    """The products of the samples as given would be near 1e18, with errors of about 100."""
    offset = np.array([0, 1e9, 0, 0])
    model = clone(model).set_params(kernel=kernel).fit(form(X + offset), y)
    assert_exports(model, form(QUERIES + offset), atol=1e-4)


@every_form
@pytest.mark.parametrize("y", [TARGET, TARGETS], ids=["one", "two"])
@each_kernel(LIBSVM_KERNELS + OTHER_KERNELS)
def test_ridge_is_imported(kernel, y, form, tmp_path):
    form = np.asarray if kernel["kernel"] == "chi2" and form is sp.csr_array else form
    assert_imports(kernel_ridge.KernelRidge(**kernel).fit(form(X), y), tmp_path, atol=1e-5)


# The transformers


@every_form
@pytest.mark.parametrize("n_components", [3, 8, None])
@each_kernel([*LIBSVM_KERNELS, OTHER_KERNELS[0]])
def test_pca_is_exported(kernel, n_components, form):
    model = kc.KernelPCA(n_components, **kernel).fit(form(X))
    exported = assert_exports(model, form(QUERIES), atol=1e-7)
    assert exported.get_params() == decomposition.KernelPCA(n_components, **kernel).get_params()
    assert_array_equal(exported.get_feature_names_out(), model.get_feature_names_out())


@every_form
@pytest.mark.parametrize("n_components", [3, 8, None])
@each_kernel(LIBSVM_KERNELS[:3])
def test_pca_is_imported(kernel, n_components, form, tmp_path):
    model = decomposition.KernelPCA(n_components, **kernel).fit(form(X))
    # scikit-learn scales the eigenvectors of a float32 model in float32.
    assert_imports(model, tmp_path, atol=1e-4 if form is np.float32 else 1e-7)


def test_the_inverse_of_pca_is_converted(tmp_path):
    settings = {"n_components": 3, "kernel": "rbf", "fit_inverse_transform": True, "alpha": 0.1}
    ours, theirs = kc.KernelPCA(**settings).fit(X), decomposition.KernelPCA(**settings).fit(X)
    points = ours.transform(QUERIES)
    for converted, model in (to_sklearn(ours), ours), (assert_imports(theirs, tmp_path), theirs):
        assert_allclose(converted.inverse_transform(points), model.inverse_transform(points))
    converted = to_sklearn(ours.set_params(kernel=k.RBF()).fit(X))
    assert_allclose(converted.inverse_transform(points), ours.inverse_transform(points))
    ours.kernel_ = k.RBF()  # as in a model of format 3
    with pytest.raises(ValueError, match="Give the kernel a gamma"):
        to_sklearn(ours)


@every_form
@each_kernel([*LIBSVM_KERNELS, *OTHER_KERNELS, {"kernel": "rbf", "kernel_params": {"gamma": 2}}])
def test_nystroem_is_converted(kernel, form, tmp_path):
    settings = {"n_components": 4, "random_state": 1, **kernel}
    assert_exports(kc.Nystroem(**settings).fit(form(X)))
    form = np.asarray if kernel["kernel"] == "chi2" and form is sp.csr_array else form
    model = kernel_approximation.Nystroem(**settings).fit(form(X))
    assert_imports(model, tmp_path, atol=1e-6)


def test_precomputed_kernels_are_converted_outside_the_svms(tmp_path):
    gram, queries = rbf_kernel(X), rbf_kernel(QUERIES, X)
    assert_exports(kc.KernelPCA(3, kernel="precomputed").fit(gram), queries)
    assert_exports(kc.Nystroem("precomputed", n_components=9).fit(gram), queries)
    for model in (
        decomposition.KernelPCA(3, kernel="precomputed"),
        kernel_ridge.KernelRidge(kernel="precomputed"),
        kernel_approximation.Nystroem("precomputed", n_components=len(X)),
    ):
        assert_imports(model.fit(gram, TARGET), tmp_path, queries)


@pytest.mark.parametrize("name", ["KernelRidge", "KernelPCA", "Nystroem"])
@pytest.mark.parametrize(
    "kernel",
    [{"kernel": pair_laplacian, "kernel_params": {"gamma": 0.3}}, {"kernel": ProcessMatern()}],
    ids=["function", "process"],
)
def test_kernel_functions_are_converted_outside_the_svms(name, kernel):
    settings = kernel | ({} if name == "KernelRidge" else {"n_components": 3})
    assert_exports(getattr(kc, name)(**settings).fit(X[:20], TARGET[:20]))
    model = NAMESAKES[name](**settings).fit(X[:20], TARGET[:20])
    assert_same_results(from_sklearn(model), model)


def test_the_choice_of_set_output_is_kept():
    model = kc.KernelPCA(2).set_output(transform="pandas").fit(X)
    for converted in (to_sklearn(model), from_sklearn(to_sklearn(model))):
        assert converted.transform(QUERIES).columns.tolist() == ["kernelpca0", "kernelpca1"]


# Errors


class Doubled(k.RBF):
    pass


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (kc.SVC(kernel=k.Matern()), "SVC has no kernel Matern"),
        (kc.SVC(kernel="laplacian"), "SVC has no kernel Laplacian"),
        (kc.SVR(kernel=k.RBF([1, 2, 3, 4])), r"SVR has no kernel RBF\(gamma=\[1, 2, 3, 4"),
        (kc.SVR(kernel=k.Polynomial(1.5)), r"degree=1\.5.*whole degree"),
        (kc.SVR(kernel=k.RBF() + k.Linear()), r"RBF\(.*\+ Linear"),
        (kc.SVR(kernel=Doubled()), "no kernel Doubled"),
        (kc.SVR(kernel=k.Custom(k.Matern())), "kernel Matern"),
        (kc.KernelRidge(kernel=k.Matern()), "KernelRidge has no kernel Matern"),
        (kc.KernelRidge(kernel=k.Custom(batch_laplacian)), "no kernel Custom.*batch_laplacian"),
        (kc.KernelPCA(kernel="chi2"), "KernelPCA has no kernel Chi2"),
        (kc.Nystroem(k.Matern(), n_components=5), "Nystroem has no kernel Matern"),
    ],
)
def test_a_kernel_that_scikit_learn_lacks_is_named(model, named):
    with pytest.raises(ValueError, match=named):
        to_sklearn(model.fit(X, FOUR))


def test_kernels_on_strings_are_refused():
    words = ["ACGT", "CCGT", "TTAA"]
    with pytest.raises(ValueError, match="no kernel Spectrum"):
        to_sklearn(kc.SVC(kernel=k.Spectrum(2)).fit(words, [0, 0, 1]))
    with pytest.raises(ValueError, match="not rows of numbers"):
        to_sklearn(kc.KernelRidge(kernel=lambda a, b: float(a == b)).fit(words, [0, 0, 1]))


@pytest.mark.parametrize(
    ("convert", "own", "other"), [(to_sklearn, kc.SVC, svm.SVC), (from_sklearn, svm.SVC, kc.SVC)]
)
def test_unfitted_and_foreign_models_are_refused(convert, own, other):
    class Subclass(own):
        pass

    with pytest.raises(NotFittedError):
        convert(own())
    with pytest.raises(ValueError, match="got the class SVC"):
        convert(own)
    with pytest.raises(ValueError, match="fitted estimator; got str"):
        convert("model.kc")
    with pytest.raises(ValueError, match=r"Expected one of .*; got \w+\.svm\.SVC"):
        convert(other().fit(X, TWO))
    with pytest.raises(ValueError, match=r"Subclass is a subclass of \w+\.svm\.SVC"):
        convert(Subclass().fit(X, TWO))


def test_a_model_whose_attributes_do_not_fit_together_is_refused():
    model = svm.SVC().fit(X, TWO)
    model.support_vectors_ = model.support_vectors_[:3]
    with pytest.raises(ValueError, match="support_vectors_ should be"):
        from_sklearn(model)


@every_svm
def test_svms_convert_once_scikit_learn_has_removed_probability(name, y, monkeypatch):
    """This imitates scikit-learn 1.11."""
    cls = NAMESAKES[name]
    original, signature = cls.__init__, inspect.signature(cls.__init__)

    def initialise(self, **parameters):
        assert "probability" not in parameters
        original(self, **parameters)
        del self.probability

    kept = [each for each in signature.parameters.values() if each.name != "probability"]
    initialise.__signature__ = signature.replace(parameters=kept)
    monkeypatch.setattr(cls, "__init__", initialise)
    model = getattr(kc, name)().fit(X, y)
    exported = to_sklearn(model)
    assert_allclose(exported._decision_function(QUERIES).ravel(), model._evaluate(QUERIES).ravel())
    assert not hasattr(exported, "probability")
    del exported._probA, exported._probB, exported._effective_probability
    # The installed version cannot predict without those.
    monkeypatch.setattr("kernelcore.io._sklearn.conversion.require_same_values", lambda *_: None)
    assert_same_results(from_sklearn(exported), model)
    if name.endswith("SVC"):
        with pytest.raises(ValueError, match=r"set_params\(probability=False\)"):
            to_sklearn(model.set_params(probability=True).fit(X, y))
        assert_array_equal(
            to_sklearn(model.set_params(probability=False)).predict(X), model.predict(X)
        )


def test_a_linear_svm_on_unix_times_is_exported_without_cancellation():
    offset = np.array([1.7e9, 0, 0, 0])
    expected = svm.SVR(kernel="linear", tol=1e-7).fit(X, TARGET).predict(QUERIES)
    exported = to_sklearn(kc.SVR(kernel="linear", tol=1e-7).fit(X + offset, TARGET))
    assert_allclose(exported.predict(QUERIES + offset), expected, atol=1e-3)
