"""What every estimator promises: scikit-learn's conventions, silence, and Ctrl-C."""

import pytest
from reference import blobs, run_python
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelcore as kc

# Two checks compare a weighted fit with one on repeated rows to seven digits, so tol must allow
# that.
TIGHT = {"tol": 1e-11}
ESTIMATORS = [
    kc.SVC(**TIGHT),
    kc.SVC(kernel="precomputed", **TIGHT),
    kc.SVC(probability=True),
    kc.NuSVC(nu=0.3, **TIGHT),
    kc.SVR(**TIGHT),
    kc.NuSVR(**TIGHT),
    kc.OneClassSVM(**TIGHT),
    kc.SVCCV(Cs=[1, 10], gammas=[0.1], cv=2, **TIGHT),
    kc.SVRCV(Cs=[1, 10], gammas=[0.1], cv=2, **TIGHT),
    kc.KernelRidge(),
    kc.KernelRidge(kernel="precomputed", fit_intercept=True),
    kc.KernelRidgeCV(),
    kc.Nystroem(),
    kc.NystroemRidge(),
    kc.KernelPCA(),
    kc.KernelKMeans(3),
    kc.KernelKMedoids(3),
    kc.layers.RBM(4, visible="gaussian", n_epochs=3),
    kc.layers.Autoencoder(2, n_epochs=3),
    kc.layers.Stack(
        [kc.layers.Autoencoder(3, n_epochs=2), kc.layers.RBM(2, n_epochs=2)],
        fine_tune=True,
        n_epochs=2,
    ),
    kc.NearestMedoid(),
    kc.KernelNeighborsClassifier(),
    kc.KernelNeighborsRegressor(),
]


def exceptions(estimator):
    weights = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if getattr(estimator, "probability", False):
        return dict.fromkeys(
            weights, "copies of a row fall into different folds; a weighted row cannot"
        )
    if isinstance(estimator, kc.OneClassSVM):
        return dict.fromkeys(
            weights, "free support vectors lie on the boundary, where rounding decides"
        )
    if isinstance(estimator, kc.NuSVC):
        return {
            "check_class_weight_classifiers": "its weights of 1e7 to 1 make any usual nu infeasible"
        }
    if isinstance(estimator, kc.KernelKMeans):
        return dict.fromkeys(weights, "repeating rows changes which are drawn as seeds")
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_scikit_learns_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "classes", "shown"),
    [
        (kc.SVC(), 2, "KKT gap"),
        (kc.NuSVC(), 4, "6/6"),
        (kc.SVC(probability=True), 2, "5/5"),
        (kc.SVR(), 2, "100%"),
        (kc.KernelRidge(), 2, "residual"),
        (kc.KernelRidgeCV(cv=2), 2, "3/3"),
        (kc.NystroemRidge(n_components=9), 2, "80/80"),
        (kc.KernelPCA(), 2, "100%"),
        (
            kc.layers.Stack([kc.layers.Autoencoder(2, n_epochs=3), kc.layers.RBM(2, n_epochs=7)]),
            2,
            "7/7",
        ),
        (kc.KernelKMeans(), 2, "5/5"),
        (kc.KernelKMedoids(), 2, "pass"),
        (kc.NearestMedoid(), 3, "3/3"),
        (kc.SVCCV(Cs=[1, 2], gammas=[1], cv=3), 2, "6/6"),
    ],
)
def test_only_verbose_prints(estimator, classes, shown, capfd):
    X, y = blobs(80, 4, classes)
    estimator.fit(X, y)
    assert capfd.readouterr() == ("", "")
    estimator.set_params(verbose=True).fit(X, y)
    assert shown in capfd.readouterr().err


@pytest.mark.parametrize(("module", "warns"), [("tqdm.auto", True), ("kernelcore", False)])
def test_importing_in_a_notebook_without_ipywidgets_is_silent(module, warns):
    """That tqdm itself warns shows that these stand-ins pass for a notebook."""
    finished = run_python(f"""
        import sys, types
        shell = types.SimpleNamespace(config={{"IPKernelApp": {{}}}})
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
        sys.modules["ipykernel.zmqshell"] = types.SimpleNamespace()
        sys.modules["ipywidgets"] = None
        import {module}
    """)
    assert (finished.returncode, bool(finished.stderr)) == (0, warns), finished.stderr


def test_ctrl_c_ends_long_work_and_leaves_the_library_usable():
    """Each call would take minutes, so ending at all shows that it was interrupted."""
    finished = run_python("""
        import signal, threading, numpy as np, kernelcore as kc
        from kernelcore.kernels import RBF, Subsequence
        X = np.random.default_rng(0).normal(size=(1_000_000, 8))
        y = np.arange(len(X))
        model = kc.SVR(kernel=kc.kernels.Chi2()).fit(abs(X[:3000]), X[:3000, 0] * 99)
        calls = [
            lambda: kc.SVC(gamma=1).fit(X, y % 2),
            lambda: kc.SVC(gamma=1).fit(X, y % 3),
            lambda: kc.OneClassSVM(gamma=1).fit(X),
            lambda: [model.predict(abs(X)) for _ in range(100)],
            lambda: kc.SVCCV(gammas=[1, 2, 3], cv=2).fit(X[:200_000], y[:200_000] % 2),
            lambda: kc.KernelRidge(kernel="rbf").fit(X, y),
            lambda: kc.KernelPCA(2, kernel="rbf").fit(X),
            lambda: kc.KernelKMeans(2).fit(X),
            lambda: kc.KernelKMedoids(2).fit(X),
            lambda: kc.KernelNeighborsRegressor().fit(X, y).predict(X),
            lambda: RBF().operator(X) @ y,
            lambda: Subsequence()(["ab" * 200_000]),
        ]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for call in calls:
            threading.Timer(0.6, signal.raise_signal, [signal.SIGINT]).start()
            try:
                call()
            except KeyboardInterrupt:
                print(kc.SVC().fit([[0], [1]], [5, 7]).predict([[1]])[0], end="")
    """)
    assert finished.stdout == "7" * 12, finished.stderr
