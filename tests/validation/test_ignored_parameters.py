"""A parameter that is set either has an effect or gives a warning that names it."""

import inspect
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn import decomposition, kernel_approximation, kernel_ridge, svm
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp

import kernelcore as kc
from kernelcore.exceptions import IgnoredParameterWarning
from kernelcore.kernels import RBF, Linear, Polynomial
from kernelcore.layers import RBM, Autoencoder, Stack

X, y = blobs(130, 3, 4, spread=2)
X = (X - X.min()) / np.ptp(X)
QUERIES = np.random.default_rng(0).random((1500, 3))
KINDS = [getattr(kc, name) for name in kc.__all__ if hasattr(getattr(kc, name), "fit")]
KINDS += [RBM, Autoencoder, Stack]

# A value other than the default, for every parameter of every estimator.
OTHER = {
    **{"C": 30, "nu": 0.8, "epsilon": 0.7, "tol": 0.3, "max_iter": 1, "class_weight": {0: 1.2}},
    **{"kernel": "laplacian", "gamma": 7, "degree": 2, "coef0": 2, "kernel_params": {"gamma": 7}},
    **{"probability": True, "decision_function_shape": "ovo", "break_ties": True},
    **{"Cs": [3], "gammas": [7], "cv": 3, "scoring": "neg_max_error", "refit": False},
    **{"alpha": 0.01, "alphas": [3], "n_components": 3, "landmarks": "pivoted", "n_jobs": 2},
    **{"fit_inverse_transform": True, "eigen_solver": "arpack", "iterated_power": 3},
    **{"copy_X": False, "n_clusters": 5, "n_init": 40, "n_neighbors": 2, "weights": "distance"},
    **{"visible": "gaussian", "persistent": True, "n_gibbs": 3, "learning_rate": 0.02},
    **{"batch_size": 7, "n_epochs": 3, "activation": "linear", "output": "linear"},
    **{"noise": "masking", "sparsity": 0.2, "sparsity_weight": 1, "noise_level": 0.1},
    **{"weight_decay": 1, "early_stopping": False, "fine_tune": True},
    **{"layers": [RBM(3, n_epochs=1)], "init": X[:8], "effort": 0.05, "categorical": [0]},
    **{"affinity": "laplacian", "assign_labels": "discretize", "eigen_tol": 0.1},
}  # fmt: skip
# These ask for the same model by other means, or for what a fit may give anyway.
ALWAYS_HONOURED = {
    *("random_state", "verbose", "cache_size", "shrinking", "warm_start", "remove_zero_eig"),
}
# These act only on larger data than this test's, where the learners' own tests try them.
ON_LARGE_DATA = {
    kc.KernelRidge: {"tol"},
    kc.KernelRidgeCV: {"tol"},
    kc.SpectralClustering: {"eigen_tol"},
    Autoencoder: {"early_stopping"},
}
QUICK = {"random_state": 0, "Cs": [1], "cv": 2, "n_epochs": 2, "layers": [RBM(2, n_epochs=1)]}


def scaled_dot(A, B, gamma=1):
    return gamma * A.dot(B.T)


def parameters_of(kind):
    return inspect.signature(kind).parameters


def fitted(kind, **settings):
    """All that can be seen of the fitted estimator, and the texts of the warnings of this kind."""
    quick = {name: value for name, value in QUICK.items() if name in parameters_of(kind)}
    if kind is Stack and not settings.get("fine_tune"):
        del quick["n_epochs"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = kind(**quick | settings).fit(X, y)
    methods = ("predict", "decision_function", "predict_proba", "transform")
    queries = QUERIES[:40] if settings.get("kernel") is scaled_dot else QUERIES
    seen = [getattr(model, name)(queries) for name in methods if hasattr(model, name)]
    seen += [getattr(model, name, 0) for name in ("cv_errors_", "best_score_", "dual_coef_")]
    seen += [getattr(model, name, 0) for name in ("labels_", "embedding_")]
    texts = [str(each.message) for each in caught if each.category is IgnoredParameterWarning]
    return [np.asarray(each).tobytes() for each in seen], " ".join(texts)


def other_value(kind, name):
    default = parameters_of(kind)[name].default
    if isinstance(default, bool) and name not in OTHER:
        return not default
    assert name in OTHER or isinstance(default, int | float), f"Add a value of {name} to OTHER."
    return OTHER[name] if name in OTHER else 2 * default


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_never_warn(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        (Stack([RBM(2, n_epochs=1)]) if kind is Stack else kind()).fit(X, y)


@pytest.mark.parametrize(
    "kernel", ["poly", Polynomial(), scaled_dot], ids=["name", "object", "call"]
)
@pytest.mark.parametrize(
    "kind", [each for each in KINDS if each not in (kc.GaussianProcessRegressor, kc.KernelDensity)]
)
def test_a_parameter_that_is_set_has_an_effect_or_warns(kind, kernel):
    names = parameters_of(kind).keys() - ALWAYS_HONOURED - ON_LARGE_DATA.get(kind, set())
    context = {"kernel": kernel} if "kernel" in names else {}
    if "affinity" in names:  # Its function takes two single samples, which is slow.
        context = {"affinity": RBF() if kernel is scaled_dot else kernel}
    if isinstance(kernel, str):
        names -= {"kernel_params"} if kind is kc.KernelPCA else set()  # documented as ignored
    else:  # only the kernel's constants depend on its form
        names &= {"gamma", "gammas", "degree", "coef0", "kernel_params"}
    before, quiet = fitted(kind, **context)
    assert not quiet
    for name in sorted(names):
        after, texts = fitted(kind, **context | {name: other_value(kind, name)})
        assert (after == before) == (f": {name}=" in texts), name


def test_each_parameter_of_a_density_has_an_effect_or_warns():
    """Its kernels are not the other learners', and any metric but the Euclidean is refused."""
    other = {"bandwidth": 2, "kernel": "linear", "algorithm": "kd_tree", "metric_params": {"p": 1}}
    other |= {"atol": 0.1, "rtol": 0.1, "breadth_first": False, "leaf_size": 9}
    assert other.keys() == parameters_of(kc.KernelDensity).keys() - {"metric", "verbose"}
    before = kc.KernelDensity().fit(X).score(X)
    for name, value in other.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            after = kc.KernelDensity(**{name: value}).fit(X).score(X)
        assert (after == before) == any(f": {name}=" in str(each.message) for each in caught), name


@pytest.mark.parametrize("setting", [{"alpha": 0.1}, {"optimizer": None}, {"normalize_y": True}])
def test_the_parameters_of_a_gaussian_process_have_an_effect(setting):
    kind, kernel = kc.GaussianProcessRegressor, RBF() + kc.kernels.White()
    assert fitted(kind, kernel=kernel, **setting) != fitted(kind, kernel=kernel)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "degree" in parameters_of(kind)])
def test_a_kernel_given_by_name_passes_over_other_kernels_constants_quietly(kind):
    named = {"affinity" if kind is kc.SpectralClustering else "kernel": "rbf"}
    assert fitted(kind, **named, degree=5, coef0=2) == (fitted(kind, **named)[0], "")


@pytest.mark.parametrize(
    ("estimator", "text"),
    [
        (kc.SVC(kernel=RBF(), gamma=100), "gamma=100 has no effect.*Set kernel__gamma instead"),
        (kc.SVR(kernel=RBF() + Linear(), gamma=1), "Set kernel__k1__gamma instead"),
        (kc.KernelRidge(kernel=gp.RBF(), degree=2), "degree=2.*has no degree"),
        (kc.SVC(probability=True, break_ties=True), "break_ties"),
        (kc.SVCCV(kernel="linear", Cs=[1], gammas=[1, 2]), "gammas"),
        (kc.KernelPCA(2, eigen_solver="dense", tol=0.1), "tol=0.1"),
        (kc.KernelKMeans(2, init=X[:2], n_init=3), "n_init"),
        (kc.Nystroem(kernel_params={"gama": 1}), r"kernel_params\['gama'\]"),
        (kc.Nystroem(gamma=2, kernel_params={"gamma": 1}), "gamma itself is set"),
    ],
)
def test_the_warning_names_the_remedy_and_points_at_the_caller(estimator, text):
    with pytest.warns(IgnoredParameterWarning, match=text) as caught:
        estimator.fit(X, y)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    ("kernel", "options"), [("chi2", {"gamma": 0.3}), ("poly", {"degree": 2, "coef0": 3})]
)
def test_nystroem_passes_kernel_params_to_a_kernel_given_by_name(kernel, options):
    settings = {"kernel": kernel, "n_components": 8, "random_state": 0}
    theirs = kernel_approximation.Nystroem(**settings, kernel_params=dict(options))
    ours = kc.Nystroem(**settings, kernel_params=options)
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-6)
    ridge, expected = (
        kc.NystroemRidge(**settings, **given).fit(X, y).predict(X)
        for given in ({"kernel_params": options}, options)
    )
    assert_array_equal(ridge, expected)


@pytest.mark.parametrize(
    "kernel",
    [gp.RBF([0.2, 0.5, 1]), 2 * gp.Matern(0.3) + gp.WhiteKernel(), gp.DotProduct() ** 2],
    ids=["rbf", "sum", "power"],
)
@pytest.mark.parametrize(
    ("theirs", "method"),
    [
        (kernel_ridge.KernelRidge(), "predict"),
        (decomposition.KernelPCA(3), "transform"),
        (kernel_approximation.Nystroem(n_components=6, random_state=0), "transform"),
    ],
)
def test_gaussian_process_kernels_work_as_in_scikit_learn(theirs, method, kernel):
    theirs = clone(theirs).set_params(kernel=kernel).fit(X, y)
    ours = getattr(kc, type(theirs).__name__)(**theirs.get_params(deep=False)).fit(X, y)
    assert_allclose(
        getattr(ours, method)(QUERIES[:50]), getattr(theirs, method)(QUERIES[:50]), atol=1e-7
    )


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_scikit_learns_own_defaults_are_accepted(name):
    model = getattr(kc, name)(**getattr(svm, name)().get_params()).fit(X, y)
    assert_array_equal(model.predict(X), getattr(kc, name)().fit(X, y).predict(X))
    assert not hasattr(model, "predict_proba")
