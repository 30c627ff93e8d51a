"""BLAS's threads stay asleep where their spinning would slow the next step."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import kernelcore as kc
from kernelcore.linalg import _leading, _preconditioner, pivoted_cholesky, serial_blas
from kernelcore.linalg._blas import serial_blas_if_brief


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(
    ("learner", "module"), [(kc.KernelRidge, _preconditioner), (kc.KernelPCA, _leading)]
)
def test_a_brief_factor_is_made_on_one_thread(monkeypatch, learner, module):
    seen = set()

    def watched(*arguments, **options):
        seen.update(blas_threads())
        return pivoted_cholesky(*arguments, **options)

    monkeypatch.setattr(module, "pivoted_cholesky", watched)
    X = np.random.default_rng(0).normal(size=(2000, 3))
    with threadpool_limits(2, user_api="blas"):
        learner(kernel="poly").fit(X, X[:, 0])
        assert seen == {1}
        assert blas_threads() == {2}


def test_a_product_that_takes_minutes_keeps_its_threads():
    with threadpool_limits(2, user_api="blas"), serial_blas_if_brief(1e12):
        assert blas_threads() == {2}


@pytest.fixture
def in_thread():
    """Calls a function in another thread, the same each time, while BLAS has two threads."""
    with ThreadPoolExecutor(1) as starter:  # A thread that has ended controls nothing.
        original = starter.submit(threadpool_limits, 2, user_api="blas").result()
    with ThreadPoolExecutor(1) as other:
        yield lambda function, *arguments: other.submit(function, *arguments).result()
    with original:
        pass


def test_another_thread_can_limit_blas_after_a_fit(in_thread):
    def limited():
        with threadpool_limits(1, user_api="blas"):
            return blas_threads()

    kc.KernelRidge(kernel="rbf").fit(np.eye(5), np.arange(5))
    assert blas_threads() == {2}
    assert in_thread(limited) == {1}


@pytest.mark.parametrize(
    "other_limit", [serial_blas, lambda: threadpool_limits(1), lambda: threadpool_limits(3)]
)
def test_a_limit_that_outlasts_that_of_another_thread_leaves_no_trace(in_thread, other_limit):
    first = in_thread(other_limit)
    in_thread(first.__enter__)
    with serial_blas():
        in_thread(first.__exit__, None, None, None)
    assert blas_threads() == {2}
