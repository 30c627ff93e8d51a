"""Work is cut to the free memory. On the CPU device, its shortage is simulated."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs, kkt_gap, plain_gram

import kernelcore as kc
from kernelcore.kernels import RBF, Laplacian, Linear, Polynomial

X, labels = blobs(900, 4)


@pytest.fixture
def limit(device, monkeypatch):
    """Returns a function that limits the entries of any one array of samples, and of any block."""
    import torch

    # The back end must import `upload` before that is replaced, or it would keep the limit.
    from kernelcore._backends.device import backend, expression, terms  # noqa: F401

    upload, block = expression.upload, terms.Term.block

    def set_limits(n_numbers, n_entries):
        def limited_upload(array, device):
            if array.size > n_numbers:
                raise torch.OutOfMemoryError("out of memory")
            return upload(array, device)

        def limited_block(self, rows, columns):
            if len(rows) * len(columns) > n_entries:
                raise torch.OutOfMemoryError("out of memory")
            return block(self, rows, columns)

        monkeypatch.setattr(expression, "upload", limited_upload)
        monkeypatch.setattr(terms.Term, "block", limited_block)

    with kc.config_context(device=device):
        yield set_limits


def test_blocks_and_batches_of_queries_shrink_until_they_fit(limit, on_core):
    limit(X.size, 100_000)
    model = kc.SVC(kernel=Laplacian(0.3)).fit(X, labels)
    assert kkt_gap(model, on_core(Laplacian(0.3), X), labels) <= 1e-3
    queries = np.random.default_rng(0).normal(size=(5000, 4))
    expected = on_core(model.decision_function, queries)
    assert_allclose(model.decision_function(queries), expected, atol=1e-10)


@pytest.mark.parametrize("limits", [(100, 10**9), (10**9, 10)])
def test_what_cannot_fit_is_a_memory_error_and_the_next_fit_works(limit, limits):
    model = kc.SVC(kernel=Laplacian()).fit(X, labels)
    limit(*limits)
    for call in lambda: model.predict(X), lambda: model.fit(X, labels):
        with pytest.raises(MemoryError, match="free memory of the device"):
            call()
    limit(10**9, 10**9)
    assert model.fit(X, labels).score(X, labels) > 0.6


def test_a_fit_frees_its_samples_without_the_garbage_collector(route, monkeypatch):
    from kernelcore._backends.device.terms import Rows

    made, original = [], Rows.__init__

    def recorded(self, values):
        made.append(weakref.ref(self))
        original(self, values)

    monkeypatch.setattr(Rows, "__init__", recorded)
    gc.disable()
    try:
        kc.SVC(kernel=RBF() * Laplacian()).fit(X, labels)
        kc.KernelRidge(kernel="rbf").fit(X, labels)
        assert [each() for each in made] == [None, None]
    finally:
        gc.enable()


def test_a_gpu_with_one_gigabyte_predicts_two_million_queries(device, on_core):
    import torch

    if not device.startswith("cuda"):
        pytest.skip("needs CUDA, whose allocator can be limited")
    rows, y = blobs(20_000, 64)
    model = kc.KernelRidge(10, kernel="rbf").fit(rows, y)
    queries = np.random.default_rng(0).standard_normal((2_000_000, 64))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**30 / torch.cuda.mem_get_info()[1])
    try:
        with kc.config_context(device=device):
            predictions = model.predict(queries)
            with pytest.raises(MemoryError):
                kc.OneClassSVM().fit(queries)
            assert_allclose(RBF(0.1)(rows[:50]), plain_gram(RBF(0.1), rows[:50]), atol=1e-12)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert_allclose(predictions[::997], model.predict(queries[::997]), atol=1e-9)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("kernel", "copies"),
    [
        (RBF(), [8, 4]),
        (RBF(50), [8, 4]),
        (RBF(0.1) + RBF(0.2), [8, 4, 8, 4]),
        (Polynomial(2), "other"),
        (Linear(), "other"),
        (Laplacian(), []),
    ],
    ids=repr,
)
def test_the_peak_is_what_the_manual_says(kernel, copies, dtype, route, meter, monkeypatch):
    """Blocks are made small beside the samples. Under RBF(50), all rows are far from the centre."""
    from kernelcore._backends.binding import bind
    from kernelcore._backends.device import backend, formulas, terms

    for module in backend, terms:
        monkeypatch.setattr(module, "BLOCK_ENTRIES", 2**14)
        monkeypatch.setattr(module, "TERMS_PER_BLOCK", 64)
    monkeypatch.setattr(formulas, "_TERM_ENTRIES", 2**13)
    if route == "fused":  # A launch allocates nothing, and takes long in the interpreter.
        launch = "kernelcore._backends.device.fused.product_kernel.run"
        monkeypatch.setattr(launch, lambda *arguments, **options: arguments[-1].zero_())
    rows = np.random.default_rng(0).normal(size=(20_000, 64)).astype(dtype)
    everything, few = np.arange(len(rows)), np.arange(8)
    with meter:
        gram = bind(kernel, rows).gradient_keeper._gram
        for i, j in (everything, few), (few, everything):
            gram.block(i, j, float32=False)
            for float32, transposed in (True, False), (False, False), (False, True):
                gram.apply(np.ones((1, len(j))), i, j, float32=float32, transposed=transposed)
    bytes_per_number = 12 - rows.itemsize if copies == "other" else sum(copies)
    blocks = 8 * 2**14 * 8
    assert 0 <= meter.peak - rows.nbytes <= bytes_per_number * rows.size + 100 * len(rows) + blocks
