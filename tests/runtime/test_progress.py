"""Progress bars appear only when `verbose` asks for them."""

import pytest
from reference import blobs, run_python

import kernelcore as kc


@pytest.mark.parametrize(
    ("estimator", "classes", "shown"),
    [
        (kc.SVC(), 2, "KKT gap"),
        (kc.NuSVC(), 4, "6/6"),
        (kc.SVC(probability=True), 2, "5/5"),
        (kc.SVR(), 2, "100%"),
        (kc.KernelRidge(), 2, "residual"),
        (kc.KernelRidgeCV([1, 2], cv=2), 2, "3/3"),
        (kc.NystroemRidge(n_components=9), 2, "80/80"),
        (kc.GaussianProcessRegressor(alpha=0.1), 2, "evaluations"),
        (kc.GaussianProcessRegressor(alpha=0.1, solver="iterative"), 2, "residual"),
        (kc.KernelPCA(), 2, "100%"),
        (
            kc.layers.Stack([kc.layers.Autoencoder(2, n_epochs=3), kc.layers.RBM(2, n_epochs=7)]),
            2,
            "7/7",
        ),
        (kc.KernelKMeans(), 2, "5/5"),
        (kc.SpectralClustering(2, gamma=0.1), 2, "residual"),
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
