"""How the Triton kernel is launched and compiled."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram

import kernelcore as kc
from kernelcore.kernels import RBF

rng = np.random.default_rng(0)


@pytest.fixture
def fused(device):
    pytest.importorskip("triton")
    from kernelcore._device import fused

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
