import itertools

import numpy as np
import pytest
from reference import plain_gram

from kernelcore.bounds import margin_bound, rademacher_bound
from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid


def test_the_trace_bound_on_worked_examples():
    assert rademacher_bound(Linear(), [[3, 4], [0, 12]], norm=2) == pytest.approx(2 * 13 / 2)
    assert rademacher_bound(RBF(), np.eye(25)) == pytest.approx(1 / 5)


@pytest.mark.parametrize("kernel", [Linear(), RBF(), Polynomial()])
def test_the_trace_bound_brackets_the_exact_complexity(kernel):
    X = np.random.default_rng(0).normal(size=(9, 2))
    signs = np.array(list(itertools.product([-1, 1], repeat=9)))
    exact = np.sqrt((signs @ plain_gram(kernel, X) * signs).sum(axis=1)).mean() / 9
    assert exact <= rademacher_bound(kernel, X) <= exact * np.sqrt(2)


@pytest.mark.parametrize("kernel", [Sigmoid(), Polynomial(coef0=-1)])
def test_a_kernel_that_is_not_pds_is_refused(kernel):
    with pytest.raises(ValueError, match="not known to be positive definite"):
        rademacher_bound(kernel, [[1.0]])


def test_the_margin_bound_on_a_worked_example():
    # The losses are 1, 1, 1/2 and 0; 2 r norm / (rho sqrt m) is 0.6; sqrt(2 / 200) is 0.1.
    margins = np.repeat([-3, 0, 1, 5], 25)
    assert margin_bound(margins, radius=2, norm=3, rho=2, delta=np.exp(-2)) == pytest.approx(1.325)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("radius", 0),
        ("norm", -1),
        ("rho", 0),
        ("delta", 0),
        ("delta", 1),
        ("margins", [np.nan]),
        ("margins", [[1.0]]),
    ],
)
def test_a_bad_argument_is_named(name, value):
    arguments = {"margins": [1.0], "radius": 1, "norm": 1, "rho": 1, "delta": 0.05, name: value}
    with pytest.raises(ValueError, match=name):
        margin_bound(**arguments)
