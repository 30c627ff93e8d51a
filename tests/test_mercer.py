import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs

from kernelcore import mercer
from kernelcore.kernels import RBF, Linear, Sigmoid


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_the_tolerance_scales_with_the_matrix(scale):
    X = blobs(200)[0]
    assert mercer.check(scale * (X @ X.T)).is_psd
    result = mercer.check(scale * np.array([[1, 2], [2, 1]]))
    assert result.min_eigenvalue == pytest.approx(-scale, abs=0)
    assert not result.is_psd
    assert not mercer.check(scale * (X @ X.T - 1e-6 * np.eye(200))).is_psd


def test_the_rounding_of_float32_is_no_failure():
    X = blobs(300)[0].astype(np.float32)
    assert mercer.check(X @ X.T)
    assert mercer.check(lambda A, B: A @ B.T, X)


@pytest.mark.parametrize("n", [50, 3100])
def test_a_failure_comes_with_a_witness(n):
    X = blobs(n)[0]
    result = mercer.check(Sigmoid(), X)
    K = np.tanh(X @ X.T / 4 + 1)
    assert result.witness @ K @ result.witness == pytest.approx(result.min_eigenvalue)
    assert result.min_eigenvalue < -1
    assert result.exhaustive == (n == 50)
    assert "NOT positive" in str(result)


@pytest.mark.parametrize("kernel", [RBF(), Linear(), RBF(1e4)], ids=repr)
def test_a_large_operator_passes(kernel):
    result = mercer.check(kernel, blobs(3100)[0])
    assert result.is_psd
    assert result.witness is None


@pytest.mark.parametrize("n", [20, 3100])
def test_asymmetry_is_a_failure(n):
    result = mercer.check(lambda A, B: A @ B.T + 1e-4 * (A[:, :1] - B[:, 0]), blobs(n)[0])
    assert not result.is_symmetric
    assert not result.is_psd


def test_nearest_psd_drops_the_negative_part():
    assert_allclose(mercer.nearest_psd([[1, 3], [1, 1]]), np.full((2, 2), 1.5))
    assert [mercer.nearest_psd([[value]]).tolist() for value in (-2, 3)] == [[[0]], [[3]]]
    assert mercer.check(mercer.nearest_psd(Sigmoid()(blobs()[0])))


@pytest.mark.parametrize("arguments", [(RBF(),), (np.eye(2), np.eye(2)), (np.ones((2, 3)),)])
def test_a_wrong_call_is_refused(arguments):
    with pytest.raises(ValueError, match=r"either a kernel|square"):
        mercer.check(*arguments)
