"""Principal components in feature space."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._ignored import OWN_THREADS, warn_if_set
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._offsets import (
    as_given,
    recentred,
    warn_if_components_are_lost,
    warn_if_digits_are_lost,
)
from kernelcore._predictor import Functions, Predictor
from kernelcore._samples import are_single, as_vectors, count_of, in_precision
from kernelcore._transformer import FeatureTransformer
from kernelcore._types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._factored import gram_matrix
from kernelcore.linalg._leading import leading_eigenpairs
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._shifted import solve_shifted, warn_if_inexact

__all__ = ["KernelPCA"]

_DEFAULT_TOL, _DEFAULT_PASSES = 1e-8, 1000


class KernelPCA(FeatureTransformer, KernelLearner):
    """The leading eigenvectors of the centred Gram matrix.

    The parameters and attributes are those of scikit-learn's `KernelPCA`; `kernel` may also be a
    kernel object. "auto", "arpack" and "randomized" all mean the cheaper of a direct method and
    block Lanczos, which goes on until the residual is `tol` (0 means 1e-8) times the greatest
    eigenvalue, and less for far smaller ones.
    The result does not depend on `random_state`, `iterated_power`, `copy_X` or `n_jobs`.

    A component's largest entry is positive. One that would be rounding noise is all zeros, or is
    left out if `remove_zero_eig` or if `n_components` is None. Negative ones are left out, with a
    warning.
    """

    _predicts_from = ("X_fit_", "eigenvectors_", "eigenvalues_")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Find the components; y is not used."""
        inverse = check.flag("fit_inverse_transform", self.fit_inverse_transform)
        if inverse and self._is_precomputed():
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        self._check_parameters()
        X = self._training_samples(X)
        for stale in ("dual_coef_", "X_transformed_fit_"):
            self.__dict__.pop(stale, None)
        weights = np.ones(count_of(X))
        given = self._make_kernel(X, weights)
        kernel = recentred(given, X)
        matrix = gram_matrix(kernel, X, weights, centred=True)
        warn_if_digits_are_lost(kernel, X, matrix.operator, matrix.kernel_diagonal)
        self.eigenvalues_, vectors = self._components(self._eigenpairs(kernel, matrix), matrix)
        wanted = min(self.n_components or matrix.size, matrix.size - 1)
        if not self._is_precomputed():
            warn_if_components_are_lost(X, int(np.count_nonzero(self.eigenvalues_)), wanted)
        self.eigenvectors_ = np.ascontiguousarray(vectors.T)
        # A component is orthogonal to the constant, so of centring only the samples' mean is left.
        # einsum leaves BLAS's threads asleep for a transform that follows.
        self._shift = np.einsum("ij,j", self._lines(), matrix.image_of_u) / np.sqrt(matrix.size)
        self.X_fit_, self._single = self._kept(X, np.arange(matrix.size)), are_single(X)
        self.gamma_ = getattr(given, "gamma", None)
        if self.gamma_ is None and getattr(X, "ndim", 1) == 2:
            self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
        if inverse:
            self._fit_inverse(given, as_vectors(X))
        self.kernel_ = kernel
        return self

    def fit_transform(self, X: Samples, y: Any = None) -> Array:
        """Fit, and give the samples' coordinates without another pass over the kernel."""
        return in_precision(self.fit(X)._coordinates(), single=self._single)

    def transform(self, X: Samples) -> Array:
        """Each sample's coordinates along the components."""
        X = self._queries(X)
        sums = self._predictor()(X, core.Readout("values", -self._shift))
        return in_precision(sums, single=are_single(X))

    def _make_predictor(self) -> Predictor:
        return self._predictor_of(self.kernel_, self.X_fit_, None, Functions.of(self._lines()))

    def inverse_transform(self, X: Samples) -> Array:
        """Inputs for these coordinates, by ridge regression with the same kernel."""
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        operator = as_given(self.kernel_)._bind(X, self.X_transformed_fit_)
        return operator.apply(core.Coefficients(self.dual_coef_.T))

    @property
    def _n_features_out(self) -> int:
        return len(self._shift)

    def _check_parameters(self) -> None:
        """Those that a fit may never read."""
        check.real("alpha", self.alpha, at_least=0)
        check.flag("remove_zero_eig", self.remove_zero_eig)
        check.flag("copy_X", self.copy_X)
        check.seed(self.random_state)
        check.jobs(self.n_jobs)
        if isinstance(self.iterated_power, str):
            check.choice("iterated_power", self.iterated_power, ["auto"])
        else:
            check.whole("iterated_power", self.iterated_power, at_least=0)

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = super()._ignored_parameters()
        if isinstance(self.kernel, str):  # scikit-learn documents that these kernels ignore it
            del reasons["kernel_params"]
        reasons["n_jobs"] = OWN_THREADS
        reasons["copy_X"] = "here: X is always copied"
        reasons["iterated_power"] = "here: Lanczos goes on until it meets tol"
        if not self.fit_inverse_transform:
            reasons["alpha"] = "without fit_inverse_transform=True"
        if self.n_components is None:
            direct = "with n_components=None: all components are found directly"
            reasons |= dict.fromkeys(("tol", "max_iter"), direct)
            if self.eigen_solver != "dense":
                reasons["eigen_solver"] = direct
        return reasons

    def _coordinates(self) -> Array:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def _lines(self) -> Array:
        return (
            self.eigenvectors_ / np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, 1))
        ).T

    def _eigenpairs(self, kernel: Kernel, matrix: GramMatrix) -> Eigenpairs:
        size, given = matrix.size, self.n_components
        count = size if given is None else min(size, check.whole("n_components", given, at_least=1))
        solver = check.choice(
            "eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized")
        )
        tol = check.real("tol", self.tol, at_least=0) or _DEFAULT_TOL
        passes = check.whole(
            "max_iter", _DEFAULT_PASSES if self.max_iter is None else self.max_iter, at_least=1
        )
        with _progress.closing(check.verbosity(self.verbose), self, "residual", tol) as report:
            found, direct = leading_eigenpairs(
                matrix,
                count,
                tol=tol,
                most_passes=passes,
                prefer_direct=solver == "dense",
                definite=kernel.is_pds,
                report=report,
            )
            if report:
                report(0, found.residual)
        if direct and solver == "dense" and given is not None:
            warn_if_set(self, dict.fromkeys(("tol", "max_iter"), 'with eigen_solver="dense"'))
        if given and (missing := count - len(found.values)):
            values = np.pad(found.values, (0, missing))
            return Eigenpairs(values, np.pad(found.vectors, [(0, missing), (0, 0)]), found.least)
        return found

    def _components(self, found: Eigenpairs, matrix: GramMatrix) -> tuple[Array, Array]:
        if not found.converged:
            message = (
                f"Lanczos ran out of passes at a relative residual of {found.residual:.3g}. "
                "Raise max_iter or tol."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        greatest = max(found.values.max(initial=0), -found.least)
        noise = max(matrix.noise, 1e-13 * greatest)
        real = found.values > noise
        kept = real | (self.n_components is not None and not self.remove_zero_eig)
        if found.least < -max(100 * noise, 1e-9 * greatest):
            message = (
                f"There are significant negative eigenvalues (down to {found.least:.3g}; the "
                f"greatest is {found.values.max():.3g}): the kernel is not positive definite."
            )
            if self._is_precomputed() and self.n_components and found.values.min() < -100 * noise:
                raise ValueError(f"{message} Lower n_components, or see mercer.nearest_psd.")
            warnings.warn(f"{message} Only positive components are kept.", stacklevel=3)
            kept = real
        vectors = matrix.project(found.vectors[kept]) * real[kept, None]
        # Rounding must not decide between entries of equal size and opposite sign.
        sizes = np.abs(vectors)
        largest = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
        signs = np.sign(vectors[np.arange(len(vectors)), largest])
        return (found.values * real)[kept] + 0.0, vectors * signs[:, None]

    def _fit_inverse(self, kernel: Kernel, X: Samples) -> None:
        if sp.issparse(X):
            raise NotImplementedError("Inverse transform not implemented for sparse matrices!")
        self.X_transformed_fit_ = self._coordinates()
        matrix = gram_matrix(kernel, self.X_transformed_fit_, np.ones(len(X)), centred=False)
        alphas = np.full(X.shape[1], float(self.alpha))
        solved = solve_shifted(matrix, alphas, X.T.astype(np.float64), 1e-6)
        warn_if_inexact(solved, 1e-6)
        self.dual_coef_ = np.ascontiguousarray(solved.x.T)
