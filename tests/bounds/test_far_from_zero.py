"""A linear SVM on a column far from zero has the bounds and the copies of a centred one."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import kernelcore as kc
from kernelcore import bounds

RNG = np.random.default_rng(0)
# These values stay exact beside the offset.
X, OFFSET = np.round(1024 * RNG.normal(size=(200, 2))) / 1024, np.array([1.7e9, 0])
TARGET = X.sum(axis=1) + RNG.normal(0, 0.5, len(X))
SETTINGS = {"kernel": "linear", "tol": 1e-8}


def values(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (kc.SVC(**SETTINGS), TARGET > 0),
        (kc.SVC(**SETTINGS, decision_function_shape="ovo"), np.digitize(TARGET, [-1, 1])),
        (kc.SVR(**SETTINGS), TARGET),
    ],
    ids=["two", "three", "regression"],
)
def test_an_offset_changes_nothing(model, y, form, tmp_path):
    rows = form(X + OFFSET)
    near, far = clone(model).fit(X, y), clone(model).fit(rows, y)
    assert bounds.certify(far, rows, y).bounds[0] == bounds.certify(near, X, y).bounds[0]
    kc.save(kc.compress(far, 12, random_state=0), tmp_path / "small.kc")
    small = kc.load(tmp_path / "small.kc")
    assert len(small.support_) <= 12
    for each in (far, small):
        assert_allclose(bounds.margins(each, rows, y), bounds.margins(near, X, y), atol=1e-6)
        assert_allclose(bounds.weight_norm(each), bounds.weight_norm(near), rtol=1e-6)
        assert_allclose(sp.csr_array(each.coef_).toarray(), near.coef_, rtol=1e-6)
        if is_classifier(model):
            radii = bounds.robust_radius(each, rows)
            assert_allclose(radii, bounds.robust_radius(near, X), atol=1e-6)
    assert_allclose(values(kc.io.to_sklearn(small), rows), values(near, X), atol=1e-4)
    assert_allclose(values(kc.io.to_sklearn(far), rows), values(near, X), atol=1e-4)
