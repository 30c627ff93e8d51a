"""What every estimator promises: scikit-learn's conventions, silence, and Ctrl-C."""

import signal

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
        ) | {"check_class_weight_classifiers": "class weights do not reweight the probabilities"}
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


# Python runs a signal's handler only when the code at work lets it, and Ctrl-C waits just as long.
# This program has a timer send signals all the time, and prints the longest wait. It counts
# processor time, which other programs on the machine do not add to.
WAITS = """
        import signal, time, numpy as np, scipy.sparse as sp, threadpoolctl, kernelcore as kc
        from kernelcore.kernels import RBF, ShortestPath, Subsequence
        threadpoolctl.threadpool_limits(2)

        def now():
            # The calling thread's time, and the mean of the two threads' times.
            return time.thread_time(), time.process_time() / 2

        def longest_wait(call, interrupt_after):
            times = [now()]
            def handle(*_):
                times.append(now())
                if times[-1][1] - times[0][1] > interrupt_after:
                    raise KeyboardInterrupt
                signal.setitimer(signal.ITIMER_PROF, 0.02)
            signal.signal(signal.SIGPROF, handle)
            signal.setitimer(signal.ITIMER_PROF, 0.02)
            try:
                call()
            except KeyboardInterrupt:
                # The wait goes on until the exception arrives.
                times.pop()
            signal.signal(signal.SIGPROF, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_PROF, 0)
            return np.diff([*times, now()], axis=0).max()
"""
needs_timer = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs setitimer")


@needs_timer
def test_ctrl_c_ends_long_work_within_half_a_second_and_leaves_the_library_usable():
    """Each call would take minutes, so ending at all shows that it was interrupted."""
    finished = run_python(f"""{WAITS}
        X = np.random.default_rng(0).normal(size=(1_000_000, 8))
        y = np.arange(len(X))
        model = kc.SVR(kernel=kc.kernels.Chi2()).fit(abs(X[:3000]), X[:3000, 0] * 99)
        path = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(200_000, 200_000))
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
            lambda: ShortestPath()([(path, None)]),
        ]
        for call in calls:
            print(longest_wait(call, interrupt_after=0.6))
            assert kc.SVC().fit([[0], [1]], [5, 7]).predict([[1]]) == 7
    """)
    waits = [float(wait) for wait in finished.stdout.split()]
    assert (finished.returncode, len(waits)) == (0, 13), finished.stderr
    assert max(waits) < 0.5, waits


@needs_timer
def test_ctrl_c_is_heard_while_millions_of_path_counts_are_sorted():
    finished = run_python(f"""{WAITS}
        from kernelcore.kernels._rows import sorted_rows
        features = np.tile(np.random.default_rng(0).permutation(8000), 1000)
        starts = np.arange(1001) * 8000
        print(longest_wait(lambda: sorted_rows(features, features, starts), np.inf))
    """)
    assert finished.returncode == 0, finished.stderr
    assert float(finished.stdout) < 0.5
