"""A user's kernel class has parameters, copies and an algebra like those of our own."""

import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import kernelcore as kc
from kernelcore import testing
from kernelcore.kernels import RBF, BlockKernel, Custom, Linear, Outer

X = np.random.default_rng(0).normal(size=(90, 3))
y = (X**2).sum(axis=1) > 2.4


class Gaussian(BlockKernel):
    def __init__(self, width=1.0):
        self.width = width

    def block(self, X, Y):
        assert threading.current_thread() is threading.main_thread()
        return np.exp(-cdist(X, Y, "sqeuclidean") / self.width**2)


class ProvenGaussian(Gaussian):
    is_pds = True


class SharedLetters(BlockKernel):
    def block(self, X, Y):
        return [[len(set(x) & set(z)) for z in Y] for x in X]


def test_it_conforms_alone_and_in_expressions():
    testing.assert_conforms(Gaussian(2), X)
    found = ((2 * Gaussian(2) + Linear()).normalized() * Gaussian().on(0))(X)
    assert_allclose(found, ((2 * RBF(0.25) + Linear()).normalized() * RBF(1).on(0))(X), atol=1e-13)


def test_it_takes_any_samples_and_needs_no_constructor():
    assert_array_equal(clone(SharedLetters())(["ab", "bcd"]), [[2, 1], [1, 3]])


def test_a_grid_search_over_its_parameter_equals_one_over_gamma():
    widths = [0.1, 2, 50]
    ours = GridSearchCV(kc.SVC(kernel=Gaussian(), tol=1e-8), {"kernel__width": widths}).fit(X, y)
    expected = GridSearchCV(kc.SVC(tol=1e-8), {"gamma": [w**-2 for w in widths]}).fit(X, y)
    assert ours.best_params_ == {"kernel__width": 2}
    assert_allclose(ours.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


@pytest.mark.parametrize("kind", [Gaussian, ProvenGaussian])
@pytest.mark.parametrize(
    "learner", [kc.SVR, kc.KernelRidge, kc.KernelRidgeCV, kc.KernelNeighborsRegressor, kc.SVCCV]
)
def test_learners_give_what_the_native_kernel_gives(learner, kind):
    expected = learner(kernel=RBF(0.25)).fit(X, 1.0 * y).predict(X)
    assert_allclose(learner(kernel=kind(2)).fit(X, 1.0 * y).predict(X), expected, atol=1e-2)


def test_a_fitted_model_keeps_its_own_copy_and_can_be_pickled_but_not_saved(tmp_path):
    model = kc.SVC(kernel=Gaussian(2)).fit(X, y)
    expected = model.decision_function(X)
    model.set_params(kernel__width=0.1)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), expected)
    with pytest.raises((TypeError, ValueError), match="pickle"):
        kc.save(model, tmp_path / "model.kc")


def test_the_bounds_take_it_only_if_it_claims_to_be_positive_definite():
    assert kc.bounds.rademacher_bound(ProvenGaussian(), X) == pytest.approx(len(X) ** -0.5)
    with pytest.raises(ValueError, match="not known to be positive definite"):
        kc.bounds.rademacher_bound(Gaussian() + RBF(), X)


@pytest.mark.parametrize(
    "kernel",
    [Custom(lambda A, B: np.ma.log(A @ B.T)), Outer(lambda A: np.ma.log(A[:, 0]))],
    ids=["Custom", "Outer"],
)
def test_masked_values_are_refused(kernel):
    with pytest.raises(ValueError, match="masked"):
        kernel([[1.0], [-2.0]])


def test_mistakes_in_a_subclass_are_named():
    class Transposed(BlockKernel):
        def block(self, X, Y):
            return Y @ X.T

    class Forgetful(Gaussian):
        def __init__(self, scale=1.0):
            self.width = scale

    with pytest.raises(TypeError, match="block"):
        BlockKernel()
    with pytest.raises(ValueError, match=r"Transposed\.block must return .* shape"):
        Transposed()(X[:2], X[:5])
    with pytest.raises(TypeError, match=r"must store its argument 'scale' as self\.scale"):
        kc.SVC(kernel=Forgetful()).fit(X, y)
