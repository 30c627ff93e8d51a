"""The learners on a device, against the core."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dna, kkt_gap, plain_gram, rings_and_paths, run_python
from sklearn.base import clone, is_classifier

import kernelcore as kc
from kernelcore._backends import binding
from kernelcore.exceptions import DeviceWarning
from kernelcore.kernels import RBF, Custom, Laplacian, Linear, Spectrum, WeisfeilerLehman, White
from kernelcore.linalg import ConjugateGradients, _costs, _shifted

# There are more rows than a working set holds, so the gradient lives on the device.
X, labels = blobs(2200, 4, spread=0.6)
targets = np.sin(X[:, 0]) + labels
QUERIES = X[:200] + 0.1


@pytest.fixture
def calls(device, monkeypatch):
    """Lists the products that the device computes, by whether they are in float32."""
    from kernelcore._backends.device.backend import DeviceGram

    seen, original = [], DeviceGram.product

    def counted(self, outer, summed, vectors, float32):
        seen.append(float32 and self.float32_is_faster)
        return original(self, outer, summed, vectors, float32)

    monkeypatch.setattr(DeviceGram, "product", counted)
    return seen


def values(model, rows=QUERIES):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize(
    "model",
    [kc.SVC(), kc.NuSVC(nu=0.3), kc.SVR(epsilon=0.4), kc.NuSVR(nu=0.1), kc.OneClassSVM(nu=0.1)],
    ids=lambda model: type(model).__name__,
)
def test_each_svm_is_the_cores(model, route, on_core, calls):
    model, y = clone(model).set_params(tol=1e-6), labels if is_classifier(model) else targets
    weights = 1 + np.arange(len(X)) % 2
    expected = on_core(values, on_core(clone(model).fit, X, y, weights))
    assert not calls
    assert model.fit(X, y, weights).kkt_gap_ <= 1e-6
    assert any(calls) == (route == "fused")
    assert not all(calls)
    assert_allclose(values(model), expected, atol=1e-3)
    assert_allclose(values(model), on_core(values, model), atol=1e-9)


@pytest.mark.parametrize("kernel", [RBF(0.3), Linear(), Laplacian() * RBF() + White(0.1)], ids=repr)
def test_the_gap_holds_in_float64(kernel, route, on_core):
    model = kc.SVC(kernel=kernel).fit(X, labels)
    assert kkt_gap(model, on_core(kernel, X), labels) <= 1e-3


@pytest.mark.parametrize(("size", "n_classes"), [(1800, 3), (400, 8)])
def test_many_classes_and_probabilities(size, n_classes, route, on_core):
    rows, y = blobs(size, 4, n_classes, spread=0.4)
    model = kc.SVC(probability=True, random_state=0, tol=1e-5)
    expected = on_core(on_core(clone(model).fit, rows, y).predict_proba, QUERIES)
    assert_allclose(model.fit(rows, y).predict_proba(QUERIES), expected, atol=1e-3)
    model.set_params(probability=False)
    assert_array_equal(model.predict(QUERIES), on_core(model.predict, QUERIES))


@pytest.mark.parametrize("search", [kc.SVCCV, kc.SVRCV])
def test_a_search_scores_as_on_the_core(search, route, on_core, calls):
    model, y = search(Cs=[0.1, 1], gammas=[0.1, 1], cv=2, tol=1e-5), labels[:700]
    expected = on_core(clone(model).fit, X[:700], y).cv_results_["mean_test_score"]
    assert not calls
    assert_allclose(model.fit(X[:700], y).cv_results_["mean_test_score"], expected, atol=2e-3)
    assert calls


@pytest.mark.parametrize(
    "model",
    [
        kc.KernelRidge(0.1, kernel="rbf", fit_intercept=True, tol=1e-10),
        kc.KernelRidgeCV([0.1, 1], kernel="rbf", cv=2, tol=1e-10),
        kc.KernelPCA(3, kernel="rbf", eigen_solver="arpack", random_state=0),
        kc.GaussianProcessRegressor(RBF() + White(0.1), solver="iterative", optimizer=None),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_other_learners_are_the_cores(model, route, on_core, calls, monkeypatch):
    def answers(fitted):
        if isinstance(fitted, kc.GaussianProcessRegressor):
            return fitted.predict(QUERIES[:5], return_std=True)
        return getattr(fitted, "predict", getattr(fitted, "transform", None))(QUERIES)

    monkeypatch.setattr(_shifted, "plan", lambda *_: [ConjugateGradients()])
    monkeypatch.setattr(_costs, "MAX_STORED_BYTES", 0)
    expected = on_core(answers, on_core(clone(model).fit, X[:900], targets[:900]))
    fitted = clone(model).fit(X[:900], targets[:900])
    assert calls
    assert_allclose(answers(fitted), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "route"),
    [(kc.SVC(C=10), "plain"), (kc.NuSVR(nu=0.1), "plain"), (kc.NuSVR(nu=0.1), "fused")],
    indirect=["route"],
    ids=str,
)
def test_a_round_moves_no_gradient_and_takes_as_many_steps_as_on_the_host(
    model, route, monkeypatch
):
    from kernelcore._backends.device.backend import DeviceGram

    rows, y = blobs(5000, 2, spread=0.7)
    sizes, apply, on_device = [], DeviceGram.apply, binding.on_device

    def counted(self, vectors, outer, summed, **options):
        sizes.append(len(outer))
        return apply(self, vectors, outer, summed, **options)

    def without_keeper(*arguments, **options):
        operator = on_device(*arguments, **options)
        operator.gradient_keeper = None
        return operator

    monkeypatch.setattr(DeviceGram, "apply", counted)
    kept = clone(model).fit(rows, y)
    n_transfers = len(sizes)
    monkeypatch.setattr(binding, "on_device", without_keeper)
    on_host = clone(model).fit(rows, y)
    assert kept.kkt_gap_ <= 1e-3
    assert kept.n_iter_ == pytest.approx(on_host.n_iter_, rel=0.5)
    assert_allclose(values(kept, rows), values(on_host, rows), atol=0.02)
    assert n_transfers < len(sizes) - n_transfers


def test_equal_fits_with_many_ties_give_equal_bits(route):
    rows, y = X.round(), labels
    first, *others = (kc.SVC().fit(rows, y) for _ in range(3))
    for other in others:
        assert_array_equal(other.dual_coef_, first.dual_coef_)
        assert_array_equal(values(other), values(first))


def test_samples_go_to_the_device_once(route, monkeypatch):
    # `backend` must take its own `upload` before that is patched.
    from kernelcore._backends.device import backend, expression  # noqa: F401

    shapes, original = [], expression.upload

    def counted(array, device):
        shapes.extend([array.shape] * (array.ndim == 2))
        return original(array, device)

    monkeypatch.setattr(expression, "upload", counted)
    model = kc.SVC(kernel=RBF() + Linear()).fit(X, labels)
    for _ in range(2):
        model.predict(QUERIES)
    assert shapes == [X.shape, QUERIES.shape, model.support_vectors_.shape, QUERIES.shape]


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_tensors_on_the_device_are_taken(dtype, route, device):
    import torch

    place = device.removeprefix("torch:")
    rows = torch.tensor(X[:300], dtype=getattr(torch, dtype), device=place, requires_grad=True)
    y, weights = torch.tensor(labels[:300], device=place), torch.ones(300, device=place)
    plain = rows.detach().cpu().to(torch.float64 if dtype == "float64" else torch.float32).numpy()
    for model in kc.SVC(), kc.KernelRidge(kernel="rbf"):
        expected = values(clone(model).fit(plain, labels[:300]), plain)
        assert_array_equal(values(model.fit(rows, y, weights), rows), expected)
    assert_array_equal(RBF().operator(rows) @ rows, RBF().operator(plain) @ plain)
    assert_array_equal(RBF()(rows, rows[:9]), RBF()(plain, plain[:9]))


def test_a_model_opens_and_predicts_without_pytorch(route, tmp_path):
    model = kc.SVC().fit(X[:700], labels[:700])
    np.save(tmp_path / "data", np.c_[QUERIES, values(model)])
    kc.save(model, tmp_path / "model.kc")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    program = """
        import pathlib, pickle, sys, numpy as np, kernelcore as kc
        data = np.load("data.npy")
        for model in kc.load("model.kc"), pickle.loads(pathlib.Path("model.pickle").read_bytes()):
            assert np.allclose(model.decision_function(data[:, :-1]), data[:, -1], atol=1e-9)
        assert not {"torch", "triton"} & sys.modules.keys()
    """
    finished = run_python(program, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize(
    ("kernel", "data", "subject"),
    [
        ("rbf", (sp.csr_array(X[:60]), labels[:60]), "sparse rows"),
        (Spectrum(2), dna(), "strings"),
        (WeisfeilerLehman(), rings_and_paths(), "graphs"),
        (RBF() + Custom(lambda A, B: A @ B.T), (X[:60], labels[:60]), "written in Python"),
        ("precomputed", (plain_gram(RBF(), X[:60]), labels[:60]), "precomputed"),
    ],
    ids=["sparse", "strings", "graphs", "python", "precomputed"],
)
def test_what_stays_on_the_cpu_says_so(kernel, data, subject, device):
    model = kc.SVC(kernel=kernel)
    expected = values(clone(model).fit(*data), data[0])
    with kc.config_context(device=device):
        with pytest.warns(DeviceWarning, match=subject) as caught:
            model.fit(*data)
        with pytest.warns(DeviceWarning, match=subject):
            assert_array_equal(values(model, data[0]), expected)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    "model", [kc.KernelKMeans(2), kc.GaussianProcessRegressor(alpha=1, optimizer=None)], ids=repr
)
def test_a_fit_without_the_back_end_says_so(model, device):
    with kc.config_context(device=device), pytest.warns(DeviceWarning, match=type(model).__name__):
        clone(model).fit(X[:50], targets[:50])


def test_progress_shows(route, capsys):
    kc.SVC(verbose=True).fit(X, labels)
    assert "KKT gap" in capsys.readouterr().err


def test_ctrl_c_in_a_round_ends_the_fit_and_the_next_one_works(route, monkeypatch):
    from kernelcore._backends.device.gradient import DeviceGradient

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(DeviceGradient, "update", interrupt)
        kc.SVC().fit(X, labels)
    assert kc.SVC().fit(X, labels).kkt_gap_ <= 1e-3
