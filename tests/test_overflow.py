"""Overflow has an exception of its own, and only that one makes float32 give way to float64."""

import numpy as np
import pytest
from reference import blobs

import kernelcore as kc
from kernelcore.kernels import Custom, Linear, Polynomial

X, y = blobs(40, 3)
HUGE = X * 1e200


@pytest.mark.parametrize(
    "call",
    [
        lambda: Linear()(np.float32([[1e20]])),
        lambda: Linear().diag(HUGE),
        lambda: Linear().operator(HUGE) @ y,
        lambda: Polynomial(2).features(HUGE),
        lambda: kc.SVC(kernel="linear").fit(HUGE, y),
        lambda: kc.SVC(kernel="poly").fit(X, y).predict(HUGE),
        lambda: kc.KernelRidge().fit(HUGE, y),
        lambda: kc.KernelKMedoids(2, kernel="poly").fit(HUGE),
        lambda: kc.KernelPCA(2, kernel="poly").fit(X).transform((X * 1e20).astype("f4")),
    ],
)
def test_overflow_is_a_value_error_of_its_own_kind(call):
    with pytest.raises(kc.KernelOverflowError, match=r"overflow.*Scale") as caught:
        call()
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("kind", [ValueError, OverflowError])
def test_the_error_of_a_users_kernel_is_not_taken_for_overflow(kind):
    def failing(A, B):
        raise kind("the user's own")

    with pytest.raises(kind, match="the user's own") as caught:
        kc.SVC(kernel=Custom(failing)).fit(X, y)
    assert type(caught.value) is kind
