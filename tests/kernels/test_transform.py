"""The input transform of a formula, against the same map applied by hand."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from kernelcore._validation.references import References
from kernelcore.kernels import RBF, Linear, _input_gradient
from kernelcore.kernels._rows import Formula
from kernelcore.kernels._transform import InputTransform
from kernelcore.kernels._translated import Translated
from kernelcore.kernels._vector import VectorKernel

RANDOM = np.random.default_rng(0)
ORIGIN = np.array([0, 2.0**30, 0, 0])
X, Y = (RANDOM.integers(3, size=(n, 4)) / 2 + ORIGIN for n in (7, 20))
MATRIX, GAMMAS = RANDOM.normal(size=(4, 3)), np.array([0.3, 0, 0.1])


class Transformed(VectorKernel):
    def _formula(self, features):
        transform = InputTransform((np.array([1]), ORIGIN[[1]]), MATRIX, GAMMAS)
        return Formula("gaussian", transform=transform)


def plain(left, right):
    """The rows are measured from the origin already."""
    return np.exp(-cdist(left @ MATRIX, right @ MATRIX, "sqeuclidean", w=GAMMAS))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_origin_a_matrix_and_scales_apply_in_that_order(form):
    kernel, expected = Transformed(), plain(X - ORIGIN, Y - ORIGIN)
    assert_allclose(K := kernel(form(X), form(Y)), expected, rtol=1e-12)
    assert_array_equal(kernel(form(X[2:3]), form(Y)), K[2:3])
    assert_allclose(kernel._bind(form(X), References(form(Y))).block(), expected, rtol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_gradients_pass_back_through_the_transform_in_chunks(form, monkeypatch):
    monkeypatch.setattr(_input_gradient, "_CHUNK_ENTRIES", 3 * 4)
    x, y, weights = X - ORIGIN, Y - ORIGIN, RANDOM.normal(size=len(Y))
    changes = [(plain(x + h, y) - plain(x - h, y)) @ weights for h in 1e-6 * np.eye(4)]
    found = _input_gradient.input_gradients(
        Transformed(), form(X), References(form(Y)), weights[None]
    )
    parts, gradients = zip(*found, strict=True)
    assert [part.start for part in parts] == [0, 3, 6]
    assert_allclose(np.vstack(gradients)[..., 0], np.transpose(changes) / 2e-6, atol=1e-8)


def test_gradients_keep_their_digits_far_from_the_origin():
    kernel, weights = RBF([0.3, 1, 0, 2]), RANDOM.normal(size=len(Y))
    expected = np.einsum("ij,ijf->if", kernel(X, Y) * weights, 2 * (Y - X[:, None]) * kernel.gamma)
    [(_, gradients)] = _input_gradient.input_gradients(kernel, X, References(Y), weights[None])
    assert_allclose(gradients[..., 0], expected, atol=1e-12)


def test_an_origin_leaves_sparse_rows_sparse():
    kernel = Translated(Linear(), np.array([1]), ORIGIN[[1]])
    moved = kernel._map_arguments(sp.csr_array(X), None)[0]
    assert moved.nnz == np.count_nonzero(X - ORIGIN)
    assert_array_equal(moved.toarray(), X - ORIGIN)
