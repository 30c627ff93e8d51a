"""The SVM solver's gradient on a device."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, plain_gram

import kernelcore as kc
from kernelcore._backends.binding import bind
from kernelcore.kernels import RBF, Polynomial

X, labels = blobs(300, 4)
MOVED, NONE = np.array([3, 10, 250]), np.array([], np.int64)


def subgradients_of(states):
    """A state is 0 at the lower bound, 1 if free, and 2 at the upper bound."""
    return np.array([np.where(states == 2, np.inf, 0), np.where(states == 0, -np.inf, 0)])


@pytest.mark.parametrize("split", [300, 120, 1, 299])
def test_a_survey_finds_what_brute_force_does(split, route):
    rng, keeper = np.random.default_rng(0), bind(RBF(0.3), X).gradient_keeper
    samples, gradient, states = (
        rng.permutation(300),
        rng.normal(size=300),
        rng.integers(3, size=300),
    )
    keeper.keep(samples, gradient, subgradients_of(states), split)
    for ends_in_a_survey in True, False, False:
        states[MOVED], changes = rng.integers(3, size=3), rng.normal(size=3)
        keeper.update(MOVED, changes, subgradients_of(states[MOVED]), float32=False)
        gradient = gradient + plain_gram(RBF(0.3), X[samples], X[samples[MOVED]]) @ changes
        if not ends_in_a_survey:
            continue
        thresholds, n_active, positions, values = keeper.survey(np.array([7, 7, 2]), 5)
        expected = {2, 7}
        for found, group in zip(thresholds, np.split(np.arange(300), [split]), strict=True):
            up, low = (gradient + subgradients_of(states))[:, group]
            b_up, b_low = up.min(initial=np.inf), low.max(initial=-np.inf)
            assert_allclose(found, [b_up, b_low])
            expected |= {*group[up.argsort()[:5]], *group[low.argsort()[-5:]]}
            n_active -= np.sum((up <= b_low) | (low >= b_up))
        assert n_active == 0
        assert_array_equal(positions, sorted(expected))
        assert_allclose(values, gradient[positions], atol=1e-12)
    assert_allclose(keeper.fetch(), gradient, atol=1e-12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the interpreter's NumPy
@pytest.mark.parametrize("state", [0, 1, 2])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "read",
    [lambda keeper: keeper.survey(NONE, 300)[3], lambda keeper: keeper.fetch()],
    ids=["survey", "fetch"],
)
def test_float64_takes_over_from_an_overflow_and_reports_its_own(read, sign, state, route):
    keeper = bind(Polynomial(2), X).gradient_keeper
    subgradients = subgradients_of(np.full(300, state))

    def gradient_after(change):
        keeper.keep(np.arange(300), np.zeros(300), subgradients, 300)
        keeper.update(MOVED, np.full(3, sign * change), subgradients[:, MOVED], float32=True)
        return read(keeper)

    expected = plain_gram(Polynomial(2), X, X[MOVED]).sum(axis=1) * sign * 1e38
    assert_allclose(gradient_after(1e38), expected, rtol=1e-10)
    with pytest.raises(kc.KernelOverflowError):
        gradient_after(1e308)


@pytest.mark.parametrize("route", ["fused"], indirect=True)
def test_a_round_makes_few_operations_and_waits_four_times(route, meter, monkeypatch):
    """It sends a block's positions and the changes, and gets the block and the survey."""
    from kernelcore._backends.device.gradient import DeviceGradient

    counts, survey = [], DeviceGradient.survey

    def counted(*arguments):
        result = survey(*arguments)
        counts.append((len(meter.operations), len(meter.waits)))
        return result

    monkeypatch.setattr(DeviceGradient, "survey", counted)
    with meter:
        kc.SVC(C=10).fit(*blobs(2600, 4, spread=0.6))
    # The first round also converts the samples.
    n_operations, n_waits = np.subtract(counts[2], counts[1])
    assert n_operations <= 37  # On the CPU device, the download is none.
    assert n_waits == 4
