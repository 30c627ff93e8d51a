"""A length scale for each feature, against scikit-learn's kernel."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import Matern as ReferenceMatern

import kernelcore as kc
from kernelcore.kernels import Matern

X, Y = np.random.default_rng(0).normal(size=(2, 40, 3))
SCALES = [1, 20, 0.3]


def in_form(form, rows):
    """Sparse rows get so many columns that they are not made dense."""
    return rows if form == "dense" else sp.csr_array(np.pad(rows, [(0, 0), (0, 5000)]))


def scales_for(form):
    return SCALES if form == "dense" else SCALES + [1] * 5000


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_values_and_neighbours_follow_each_features_scale(form, nu):
    kernel, expected = Matern(scales_for(form), nu), ReferenceMatern(SCALES, nu=nu)(X, Y)
    left, right = in_form(form, X), in_form(form, Y)
    assert_allclose(kernel(left, right), expected, rtol=0, atol=1e-12)
    assert_allclose(kernel(left.astype("f4"), right.astype("f4")), expected, rtol=0, atol=1e-5)

    model = kc.KernelNeighborsRegressor(3, kernel=kernel).fit(right, Y[:, 0])
    distances, positions = model.kneighbors(left)
    assert_array_equal(positions, np.argsort(-expected)[:, :3])
    assert_allclose(distances, np.sqrt(2 + 2 * np.sort(-expected)[:, :3]))


@pytest.mark.parametrize("kind", [Matern, kc.kernels.RationalQuadratic, kc.kernels.RBF])
def test_a_sequence_needs_a_value_for_each_feature(kind):
    with pytest.raises(ValueError, match="has 1 values for 3 features"):
        kind([2])(X)


def test_one_of_scikit_learns_scales_serves_all_features():
    process = kc.GaussianProcessRegressor(ReferenceMatern([2]), alpha=1, optimizer=None)
    K = ReferenceMatern(2)(X)
    expected = K @ np.linalg.solve(K + np.eye(40), Y[:, 0])
    assert_allclose(process.fit(X, Y[:, 0]).predict(X), expected)


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        ([1, 2], "length_scale has 2 values for 3 features"),
        ([1, 0, 2], "length_scale must be at least"),
        ([1, 1e-200, 2], "length_scale must be at least"),
        ([1, np.nan, 2], "length_scale contains NaN"),
        ([[1, 2, 3]], "one for each feature"),
    ],
)
def test_bad_scales_are_refused(scale, cause):
    with pytest.raises(ValueError, match=cause):
        Matern(scale)(X)
