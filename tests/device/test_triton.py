"""How the Triton kernel is launched and compiled."""

import math
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, plain_gram, run_python

import kernelcore as kc
from kernelcore.exceptions import DeviceWarning
from kernelcore.kernels import RBF, Polynomial

rng = np.random.default_rng(0)


@pytest.fixture
def fused(device):
    pytest.importorskip("triton")
    from kernelcore._backends.device import fused

    with kc.config_context(device=device):
        yield fused


@pytest.mark.parametrize("n_queries", [1, 500])
def test_a_few_queries_occupy_all_multiprocessors(n_queries, fused, monkeypatch):
    """An H100 has 132 of them. The kernel is not run, so any sum may come back."""
    grids = []

    def run(*arguments, grid, **options):
        grids.append(grid)
        arguments[fused.product_kernel.arg_names.index("out")].zero_()

    monkeypatch.setattr(fused.product_kernel, "run", run)
    RBF().operator(rng.random((n_queries, 2)), rng.random((200_000, 2))) @ np.ones(200_000)
    assert len(grids) == 1
    assert math.prod(grids[0]) >= 4 * 132


@pytest.mark.parametrize("n_programs", [1, 7, 1024])
@pytest.mark.parametrize("count", [1, 19])
def test_a_split_sum_is_right_and_repeats_its_bits(count, n_programs, fused, monkeypatch):
    monkeypatch.setattr(fused, "_PROGRAMS", n_programs)
    X, Z, vectors = rng.random((70, 3)), rng.random((321, 3)), rng.normal(size=(321, count))
    found = RBF(2).operator(X, Z) @ vectors
    assert_allclose(found, plain_gram(RBF(2), X, Z) @ vectors, rtol=0, atol=1e-12)
    assert_array_equal(RBF(2).operator(X, Z) @ vectors, found)


def test_no_number_of_rows_or_vectors_causes_another_compilation(fused):
    """Triton's own binder gives the key of each launch. The interpreter's kernel has none."""
    finished = run_python("""
        import os
        os.environ.pop("TRITON_INTERPRET", None)
        import numpy as np, kernelcore as kc
        from triton.backends.compiler import GPUTarget
        from triton.compiler import make_backend
        from triton.runtime.jit import create_function_from_signature
        from kernelcore._backends.device import fused, terms

        kernel, target, keys = fused.product_kernel, make_backend(GPUTarget("cuda", 90, 32)), set()
        binder = create_function_from_signature(kernel.signature, kernel.params, target)

        def run(*arguments, grid, warmup, **options):
            bound, key, _ = binder(*arguments, **options)
            bound["out"].zero_()
            keys.add(tuple(key))

        kernel.run, terms.fused_module = run, lambda device: fused
        kc.set_config(device="torch:cpu")
        for counts in [1], [2, 16, 17]:
            keys.clear()
            for rows in 1, 16, 17, 200_000, 200_001, 200_002:
                operator = kc.kernels.RBF().operator(np.zeros((rows, 2)))
                for count in counts:
                    operator @ np.ones((rows, count))
            print(len(keys))
    """)
    assert finished.stdout.split() == ["1", "1"], finished.stderr


@pytest.mark.parametrize("kernel", [RBF(0.3), 2 * Polynomial(2)], ids=repr)
def test_the_plain_route_takes_over_when_triton_fails(kernel, fused, on_core, monkeypatch):
    from kernelcore._backends.device import routes

    attempts = []

    def run(*arguments, **options):
        attempts.append(1)
        raise subprocess.CalledProcessError(1, "gcc")

    monkeypatch.setattr(fused.product_kernel, "run", run)
    monkeypatch.setattr(routes, "_FAILED", set())
    (X, y), model = blobs(2200, 4, spread=0.6), kc.SVC(kernel=kernel, tol=1e-6)
    expected = on_core(on_core(model.fit, X, y).decision_function, X)
    with pytest.warns(DeviceWarning, match="Triton failed.*gcc"):
        model.fit(X, y)
    assert_allclose(model.decision_function(X), expected, atol=1e-3)
    assert len(attempts) == 1


def test_a_launch_without_memory_is_no_failure_of_tritons(fused, monkeypatch):
    attempts, original, X = [], fused.fused_product, rng.random((20, 2))

    def fails_once(*arguments):
        attempts.append(1)
        if len(attempts) == 1:
            raise RuntimeError("Triton Error [CUDA]: out of memory")
        return original(*arguments)

    monkeypatch.setattr(fused, "fused_product", fails_once)
    assert_allclose(RBF().operator(X) @ X, plain_gram(RBF(), X) @ X)
    assert len(attempts) == 2


def test_a_driver_that_cannot_be_built_shows_before_any_launch(fused, monkeypatch):
    import torch
    import triton

    from kernelcore._backends.device import routes

    def build(self):
        raise subprocess.CalledProcessError(1, "gcc")

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.setattr(type(triton.runtime.driver), "active", property(build))
    with pytest.raises(routes.TritonError, match="gcc"):
        routes.fused_module(torch.device("cuda:0"))
