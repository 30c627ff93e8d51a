"""The likelihood that the core evaluates in one call, and subclasses that run natively."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor as Theirs
from sklearn.gaussian_process import kernels as sk

from kernelcore import GaussianProcessRegressor
from kernelcore.gaussian_process._covariance import Covariance
from kernelcore.gaussian_process._foreign import Foreign
from kernelcore.gaussian_process._likelihood import Likelihood, Observations
from kernelcore.gaussian_process._small_likelihood import SmallLikelihood
from kernelcore.gaussian_process._translation import as_native
from kernelcore.kernels import RBF, Bounded, Laplacian, Linear, Matern, RationalQuadratic, White


def problem(size, n_targets=1):
    random = np.random.default_rng(size)
    X, y = random.normal(size=(size, 3)), random.normal(size=(size, n_targets))
    X[-1] = X[0]
    return Observations(X, y, random.uniform(0.01, 0.1, size))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 8, 15, 16, 17, 32, 49, 131])
@pytest.mark.parametrize(
    "kernel",
    [
        2.0 * sk.Matern([1, 2, 3], nu=2.5) + sk.WhiteKernel(0.1),
        sk.RBF([1, 2, 3]) + 0.5 * (sk.Matern(2, nu=0.5) + 3.0 * sk.WhiteKernel(0.1)),
        sk.ConstantKernel(2, "fixed") * sk.RBF(2) + sk.DotProduct(2) + sk.WhiteKernel(1, "fixed"),
        sk.Matern([1, 2, 3], nu=0.5) + 2.0 * sk.Matern(1, "fixed") + 0.3,
        sk.WhiteKernel(2),
    ],
    ids=str,
)
@pytest.mark.usefixtures("target")
def test_the_core_agrees_with_scikit_learn_and_the_formula(kernel, size):
    X, y, noise = data = problem(size, n_targets=1 + size % 3)
    likelihood = SmallLikelihood(Covariance(kernel), data)
    reference = Theirs(kernel, alpha=noise, optimizer=None).fit(X, y)
    for shift, curvature in ((0.3, False), (-0.2, True)):
        point = likelihood.point(theta := kernel.theta + shift, curvature=curvature)
        assert likelihood._answered
        value, gradient = reference.log_marginal_likelihood(theta, eval_gradient=True)
        assert point.value == pytest.approx(value, rel=1e-10)
        np.testing.assert_allclose(point.gradient, gradient, rtol=1e-8, atol=1e-9)
    K, D = kernel.clone_with_theta(theta)(X, eval_gradient=True)
    inverse = np.linalg.inv(K + np.diag(noise))
    Da = np.einsum("ijp,jt->ipt", D, inverse @ y)
    expected = np.einsum("ipt,ij,jqt->pq", Da, inverse, Da) / 2
    np.testing.assert_allclose(point.information, expected, rtol=1e-8, atol=1e-9)
    np.testing.assert_allclose(likelihood._dual_coef(), inverse @ y, atol=1e-9)


@pytest.mark.parametrize(
    ("kernel", "scale", "is_in_core"),
    [
        (1.0 * RBF([0.5, 0, 2]) + Linear(), 1, True),
        (1.0 * Matern([1.0]).on([2]) + RBF(0.3).on([0, 1]), 1, True),
        (Bounded(RationalQuadratic([1, 2, 3], 2), {"alpha": "fixed"}), 1, True),
        (Matern([1e90, 2e90, 1e90]), 1e90, True),
        (Matern([1e120, 2e120, 1e120]), 1e120, False),
        (RationalQuadratic(), 1, False),
        (Laplacian(0.5), 1, False),
        (RBF(0.5) * Matern(), 1, False),
    ],
    ids=str,
)
def test_native_kernels_have_the_gradient_of_finite_differences(kernel, scale, is_in_core):
    covariance, data = Covariance(kernel + White(0.2)), problem(21)
    data, theta = data._replace(X=data.X * scale), covariance.theta + 0.1
    small, general = SmallLikelihood(covariance, data), Likelihood(covariance, data)
    point, steps = small.point(theta), 1e-5 * np.eye(len(theta))
    assert bool(small._answered) == is_in_core
    assert point.value == pytest.approx(general(theta), rel=1e-12)
    differences = [(general(theta + step) - general(theta - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(point.gradient, differences, atol=1e-6)


def test_a_singular_or_overflowing_matrix_does_not_spoil_the_next_evaluation():
    kernel, data = 1.0 * (1.0 * sk.RBF([1, 1, 1])) + sk.WhiteKernel(), problem(13)
    likelihood = SmallLikelihood(Covariance(kernel), data._replace(noise=np.zeros(13)))
    first = likelihood.point(kernel.theta)
    for theta in ([0, 0, 0, 0, 0, -300.0], [600, 600, 0, 0, 0, 0.0]):
        assert likelihood.point(np.array(theta)).value == -np.inf
        np.testing.assert_equal(likelihood.point(kernel.theta), first)


class WithInputGradient(sk.Kernel):
    """A base class like that of scikit-optimize's kernels."""

    def __add__(self, other):
        return Sum(self, other)

    def __rmul__(self, other):
        return Product(sk.ConstantKernel(other), self)

    def gradient_x(self, x, X_train):
        raise NotImplementedError


class Sum(WithInputGradient, sk.Sum):
    pass


class Product(WithInputGradient, sk.Product):
    pass


class Smooth(WithInputGradient, sk.Matern):
    def __init__(self, length_scale=1.0, length_scale_bounds=(1e-5, 1e5)):
        super().__init__(length_scale, length_scale_bounds, nu=2.5)


class Doubling:
    def __call__(self, X, Y=None, eval_gradient=False):
        return super().__call__(2 * X, Y if Y is None else 2 * Y, eval_gradient)


class Doubled(Doubling, Smooth):
    pass


class Raised(Smooth):
    def diag(self, X):
        return super().diag(X) + 1


class Frozen(Smooth):
    @property
    def hyperparameter_length_scale(self):
        return sk.Hyperparameter("length_scale", "numeric", "fixed")


class Rough(Smooth):
    nu = property(lambda self: 0.5, lambda self, value: None)


@pytest.mark.parametrize("kind", [Smooth, Doubled, Raised, Frozen, Rough])
def test_only_a_subclass_that_keeps_its_values_runs_natively(kind):
    kernel, X = 1.0 * kind() + sk.WhiteKernel(), problem(40).X
    is_foreign = any(isinstance(part, Foreign) for part in as_native(kernel)._parts())
    assert is_foreign == (kind is not Smooth)
    y = np.sin(X[:, 0]) + 0.4 * problem(40).y[:, 0]
    model, expected = GaussianProcessRegressor(kernel).fit(X, y), Theirs(kernel).fit(X, y)
    assert (type(model.kernel_), type(model.kernel_.k1.k2)) == (Sum, kind)
    results = (each.predict(X + 0.1, return_std=True) for each in (model, expected))
    np.testing.assert_allclose(*results, atol=1e-3)
