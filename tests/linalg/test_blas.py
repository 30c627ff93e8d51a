"""BLAS's threads stay asleep where their spinning would slow the next step."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import kernelcore as kc
from kernelcore.linalg import _costs, _leading, _shifted
from kernelcore.linalg._pivoted import pivoted_cholesky


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("spinning", "expected"), [(_costs.SPIN_WAIT, 1), (0, 2)])
@pytest.mark.parametrize(
    ("learner", "module"), [(kc.KernelRidge, _shifted), (kc.KernelPCA, _leading)]
)
def test_a_brief_factor_is_made_on_one_thread(monkeypatch, learner, module, spinning, expected):
    seen = set()

    def watched(*arguments, **options):
        seen.update(blas_threads())
        return pivoted_cholesky(*arguments, **options)

    monkeypatch.setattr(module, "pivoted_cholesky", watched)
    monkeypatch.setattr(_costs, "SPIN_WAIT", spinning)
    X = np.random.default_rng(0).normal(size=(2000, 3))
    with threadpool_limits(2, user_api="blas"):
        learner(kernel="poly").fit(X, X[:, 0])
        assert seen == {expected}
        assert blas_threads() == {2}
