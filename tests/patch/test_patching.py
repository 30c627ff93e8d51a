"""`patch_sklearn` wraps methods, and whatever else a process does keeps working."""

import inspect
import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import _FuncWrapper

import kernelcore as kc
from kernelcore._runtime.acceleration import unaccelerated

SVMS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
CLASSES = [*SVMS, KernelRidge, Nystroem, KernelPCA, GaussianProcessRegressor]
each_class = pytest.mark.parametrize("cls", CLASSES)
X, y = make_classification(1100, 5, random_state=0)


@pytest.fixture(autouse=True)
def _leave_unpatched():
    yield
    kc.unpatch_sklearn()


def output(model, queries=X):
    return model.transform(queries) if hasattr(model, "transform") else model.predict(queries)


def test_two_patches_are_undone_by_one_call():
    def attributes():
        return [dict(vars(base)) for cls in (*CLASSES, _FuncWrapper) for base in cls.__mro__]

    before = attributes()
    kc.patch_sklearn()
    kc.patch_sklearn()
    assert sklearn.svm.SVC is SVC
    assert attributes() != before
    for _ in range(2):
        kc.unpatch_sklearn()
        assert attributes() == before


def test_a_later_patch_by_another_library_is_left_in_place(monkeypatch):
    monkeypatch.setattr(KernelRidge, "fit", KernelRidge.fit)
    kc.patch_sklearn()
    KernelRidge.fit = print
    kc.unpatch_sklearn()
    assert KernelRidge.fit is print


@each_class
@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")
def test_the_methods_look_the_same(cls):
    def interface():
        model = cls()
        names = [name for name in dir(cls) if name[0] != "_" and callable(getattr(model, name, 0))]
        methods = {name: getattr(model, name) for name in names}
        described = {
            name: (inspect.signature(each), each.__doc__) for name, each in methods.items()
        }
        return described, str(get_routing_for_object(model))

    before = interface()
    kc.patch_sklearn()
    assert interface() == before


def test_routed_weights_reach_an_accelerated_fit():
    def fit():
        model = KernelRidge(kernel="rbf").set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        return cross_validate(model, X, y, cv=2, params={"sample_weight": 1 + 9 * y})["test_score"]

    with sklearn.config_context(enable_metadata_routing=True):
        expected = fit()
        kc.patch_sklearn()
        assert_allclose(fit(), expected, rtol=1e-7)


def test_only_a_problem_that_gains_is_accelerated():
    kc.patch_sklearn()
    assert hasattr(SVC().fit(X, y), "kkt_gap_")
    assert not hasattr(SVC().fit(X[:20], y[:20]), "kkt_gap_")
    with unaccelerated():
        assert not hasattr(SVC().fit(X, y), "kkt_gap_")


def test_threads_get_the_same_models():
    kc.patch_sklearn()
    models = [SVR(C=C) for C in (1, 2, 3, 4)] + [KernelRidge(kernel="rbf")] * 2
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda model: output(clone(model).fit(X, y)), models))
    assert_allclose(results, [output(model.fit(X, y)) for model in models], atol=1e-9)


def test_scikit_learns_workers_are_patched_for_as_long_as_their_parent():
    def accelerated():
        result = cross_validate(SVC(), X, y, cv=3, n_jobs=2, return_estimator=True)
        return {hasattr(model, "kkt_gap_") for model in result["estimator"]}

    try:
        assert accelerated() == {False}
        kc.patch_sklearn()
        assert accelerated() == {True}
        kc.unpatch_sklearn()
        assert accelerated() == {False}
    finally:
        get_reusable_executor(reuse=True).shutdown()


def test_pickles_need_no_kernelcore():
    kc.patch_sklearn()
    for model in [*(cls() for cls in SVMS), KernelRidge(), KernelPCA(2, kernel="rbf")]:
        expected, pickled = output(model.fit(X, y)), pickle.dumps(model)
        assert b"kernelcore" not in pickled
        assert_array_equal(output(pickle.loads(pickled)), expected)


def test_importing_kernelcore_patches_nothing_and_lets_threadpoolctl_reach_the_core():
    source = (
        "import kernelcore as kc, threadpoolctl\n"
        "with threadpoolctl.threadpool_limits(1): kc.show_config()\n"
        "from sklearn.svm import SVC\n"
        "assert not hasattr(SVC._dense_fit, '__wrapped__')"
    )
    command, environment = [sys.executable, "-c", source], os.environ | {"OMP_NUM_THREADS": "2"}
    assert "threads: 1" in subprocess.check_output(command, env=environment, text=True)


QUERIES, RELEASED = pickle.loads((Path(__file__).parent / "released/models.pickle").read_bytes())


def open_released(kind, cls):
    """Open a model that was pickled while the patch replaced the classes, and its results."""

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            if module == "__main__":
                return type(name, (cls,), {})
            if np.__version__.startswith("1."):
                if module.startswith("numpy.random"):
                    pytest.skip("NumPy 1 cannot unpickle a RandomState of NumPy 2")
                module = module.replace("numpy._core", "numpy.core")
            return super().find_class(module, name)

    return Reader(io.BytesIO(RELEASED[kind, cls.__name__])).load()


@each_class
@pytest.mark.parametrize("patched", [False, True])
@pytest.mark.parametrize("kind", ["ours", "theirs"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_from_the_patch_that_replaced_classes_opens(cls, kind, patched):
    if patched:
        kc.patch_sklearn()
    model, expected = open_released(kind, cls)
    assert type(model) is (cls if kind == "theirs" else getattr(kc, cls.__name__))
    assert_allclose(output(model, QUERIES), expected, atol=1e-10)


@each_class
def test_a_subclass_from_the_patch_that_replaced_classes_opens(cls):
    kc.patch_sklearn()
    model, expected = open_released("subclass", cls)
    assert type(model).__bases__ == (cls,)
    assert model.note == "an attribute of the user's"
    assert_allclose(output(model, QUERIES), expected, atol=1e-10)
    assert type(clone(model)) is type(model)


def test_a_subclass_that_needs_our_class_says_so():
    kc.patch_sklearn()
    with pytest.raises(pickle.UnpicklingError, match=r"from kernelcore\.KernelRidge"):
        open_released("intercept", KernelRidge)
    model, expected = open_released("intercept", kc.KernelRidge)
    assert_allclose(model.predict(QUERIES), expected, atol=1e-10)


@pytest.mark.parametrize("cls", [KernelRidge, KernelPCA])
def test_a_subclass_whose_answers_would_change_is_refused(cls):
    far = np.random.default_rng(0).normal(size=(30, 2)) + 1e8
    ours = getattr(kc, cls.__name__)(kernel="rbf", gamma=0.5).fit(far, np.sin(far[:, 0]))
    kc.patch_sklearn()
    with pytest.raises(pickle.UnpicklingError, match="Derive the class") as caught:
        type("Mine", (cls,), {})().__setstate__(ours.__getstate__())
    assert "values differ" in str(caught.value.__cause__)
