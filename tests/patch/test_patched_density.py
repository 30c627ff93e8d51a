"""Under the patch, scikit-learn's KernelDensity gives its own answers, its rounding included."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KernelDensity

import kernelcore as kc
from kernelcore._patch import wrapper

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
QUERIES = X[:300] * np.geomspace(0.1, 30, 300)[:, None]


@pytest.fixture(autouse=True)
def reasons(monkeypatch):
    made = []
    monkeypatch.setattr(wrapper, "_record", lambda model, label, reason: made.append(reason))
    yield made
    kc.unpatch_sklearn()


@pytest.mark.parametrize("weights", [None, rng.uniform(0.1, 9, 600)])
@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"bandwidth": "scott"}, ""),
        ({"bandwidth": 0.1, "algorithm": "ball_tree", "breadth_first": False}, ""),
        ({"kernel": "exponential", "metric": "minkowski"}, ""),
        ({"bandwidth": 1e-3}, "rounding"),
        ({"kernel": "tophat"}, "compact"),
        ({"rtol": 0.1}, "approximation"),
        ({"metric": "manhattan"}, "not Euclidean"),
        ({"metric": "minkowski", "metric_params": {"p": 3}}, "not Euclidean"),
    ],
)
def test_the_density_is_scikit_learns(settings, reason, weights, reasons):
    model = KernelDensity(**settings).fit(X, sample_weight=weights)
    expected = model.score_samples(QUERIES)
    kc.patch_sklearn()
    assert_allclose(model.score_samples(QUERIES), expected, atol=1e-6, rtol=0)
    (given,) = reasons
    assert reason in given if reason else not given


def test_small_calls_warnings_and_errors_are_scikit_learns(reasons):
    kc.patch_sklearn()
    model = KernelDensity().fit(X)
    model.score(QUERIES[:2])
    assert "as fast" in reasons[0]
    with pytest.warns(UserWarning, match="valid feature names") as caught:
        model.score(QUERIES.to_numpy())
    assert len(caught) == 1
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        KernelDensity().fit(X, sample_weight=np.arange(600)).score(QUERIES)
    with pytest.raises(ValueError, match="NaN"):
        model.score(QUERIES * np.nan)
    with pytest.raises(ValueError, match="not fitted"):
        KernelDensity().score(QUERIES)
