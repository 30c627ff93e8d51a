import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import plain_gram
from scipy.optimize import brentq
from scipy.stats import binom, norm

from kernelcore import bounds, testing
from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid

kernels = st.sampled_from([Linear(), RBF(), Polynomial()])
deltas = st.floats(1e-6, 0.9)


def exact_complexity(kernel, X):
    signs = np.array(list(itertools.product([-1, 1], repeat=len(X))))
    return np.sqrt((signs @ plain_gram(kernel, X) * signs).sum(axis=1).clip(min=0)).mean() / len(X)


def test_the_rademacher_bounds_on_worked_examples():
    assert bounds.rademacher_bound(Linear(), [[3, 4], [0, 12]], norm=2) == pytest.approx(2 * 13 / 2)
    assert bounds.rademacher_bound(RBF(), np.eye(25)) == pytest.approx(1 / 5)
    assert bounds.rademacher_radius_bound(3, 16, norm=2) == 1.5


@given(kernels, testing.vectors())
def test_the_exact_complexity_is_below_the_trace_bound_and_that_below_the_radius_bound(kernel, X):
    exact, trace = exact_complexity(kernel, X), bounds.rademacher_bound(kernel, X)
    radius = bounds.rademacher_radius_bound(np.sqrt(kernel.diag(X).max()) + 1e-9, len(X))
    assert trace / np.sqrt(2) - 1e-7 <= exact <= trace + 1e-7
    assert trace <= radius


@pytest.mark.parametrize("kernel", [Linear(), RBF(), Polynomial()], ids=repr)
def test_the_estimate_brackets_the_mean_over_all_sign_vectors(kernel):
    X = np.random.default_rng(0).normal(size=(11, 2))
    estimate = bounds.empirical_rademacher(kernel, X, norm=3, n_draws=4000, random_state=0)
    assert estimate.low <= 3 * exact_complexity(kernel, X) <= estimate.high < 1.1 * estimate.low


@pytest.mark.parametrize("kernel", [Sigmoid(), Polynomial(coef0=-1)])
@pytest.mark.parametrize("function", [bounds.rademacher_bound, bounds.empirical_rademacher])
def test_a_kernel_that_is_not_pds_is_refused(function, kernel):
    with pytest.raises(ValueError, match="not known to be positive definite"):
        function(kernel, [[1.0]])


def test_the_margin_bounds_on_worked_examples():
    # The losses are 1, 1, 1/2 and 0; 2 r norm / (rho sqrt m) is 0.6; sqrt(2 / 200) is 0.1.
    margins, fixed = np.repeat([-3, 0, 1, 5], 25), {"norm": 3, "rho": 2}
    assert bounds.margin_bound(margins, radius=2, delta=np.exp(-2), **fixed) == pytest.approx(1.325)
    assert bounds.margin_trace_bound(
        margins, trace=400, delta=2 * np.exp(-2), **fixed
    ) == pytest.approx(1.525)


@given(st.floats(0.2, 1), st.floats(0.1, 3), deltas)
def test_samples_needed_is_the_least_that_will_do(error, size, delta):
    fixed = {"radius": 1, "norm": size, "rho": 1, "delta": delta}
    m = bounds.samples_needed(error, **fixed)
    assert bounds.margin_bound(np.ones(m), **fixed) <= error + 1e-12
    assert m == 1 or bounds.margin_bound(np.ones(m - 1), **fixed) > error - 1e-12


@pytest.mark.parametrize(
    ("k", "m", "expected"),
    [
        (0, 100, 0.043865),
        (10, 100, 0.205132),
        (915, 3680, 0.273253),
        (2100, 15000, 0.150045),
        (7, 7, 1),
    ],
)
def test_compression_on_known_values(k, m, expected):
    assert bounds.compression_bound(k, m, 0.05) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 20), st.integers(3, 40), st.floats(1e-3, 0.9))
def test_the_counting_bounds_solve_their_equations(k, more, delta):
    m = k + more
    epsilon = bounds.compression_bound(k, m, delta)
    series = sum(math.comb(j, k) / math.comb(m, k) * (1 - epsilon) ** (j - m) for j in range(k, m))
    assert delta / m * series == pytest.approx(1)
    assert binom.cdf(k, m, bounds.holdout_bound(k, m, delta)) == pytest.approx(delta)


def test_pac_bayes_equals_a_direct_search():
    def gibbs(mu):
        p, budget = norm.sf(0.2 * mu), (mu**2 / 2 + np.log(1001 / 0.05)) / 1000
        return brentq(
            lambda q: p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)) - budget, p, 1 - 1e-9
        )

    best = 2 * min(map(gibbs, np.linspace(3, 20, 200)))
    assert best - 1e-5 <= bounds.pac_bayes_bound(np.full(1000, 0.2)) <= 1.01 * best


@given(st.integers(0, 50), st.integers(51, 10**4), deltas, st.floats(0.1, 10))
def test_bounds_fall_with_m_and_delta_and_rise_with_the_norm(k, m, delta, size):
    def all_bounds(m, delta, size):
        fixed = {"norm": size, "rho": 1, "delta": delta}
        return np.array(
            [
                bounds.compression_bound(k, m, delta),
                bounds.holdout_bound(k, m, delta),
                bounds.margin_bound(np.ones(m), radius=1, **fixed),
                bounds.margin_trace_bound(np.ones(m), trace=m, **fixed),
            ]
        )

    base = all_bounds(m, delta, size)
    assert (all_bounds(2 * m, delta, size) < base).all()
    assert (all_bounds(m, delta / 2, size) > base).all()
    assert (all_bounds(m, delta, 2 * size)[2:] > base[2:]).all()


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
        bounds.margin_bound(**arguments)
