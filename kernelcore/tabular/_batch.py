"""The loss of one batch of rows under a Gaussian process, and its derivative in the covariance.

The rows have Gaussian observations y, or Gaussian sites that stand for their labels. With their
prior covariance K and their noise variances N, let Z = (K + N)^-1, a = Z y and d = diag(Z). Without
row i, the others predict y_i - a_i / d_i for it, with the variance 1 / d_i.

The loss blends two objectives. The marginal likelihood is steady on few rows. The leave-one-out
loss does not need the model to be right about the noise, and is what predictions are judged by.

Float32 is enough here, since the result only steers a search whose batches are random anyway.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from kernelcore._validation.types import Array

# These shares of the prior variance are added to the diagonal in turn, until it can be factorised.
JITTERS = 1e-5, 1e-4, 1e-3, 1e-2, 1.0


class BatchPosterior:
    """Holds `a` and `d` for a float32 matrix K, which it leaves unchanged."""

    def __init__(self, K: Array, noise: Array, y: Array) -> None:
        for jitter in JITTERS:
            A = K.copy()
            A.flat[:: len(A) + 1] += noise + jitter * K[0, 0]
            factor, failed = lapack.spotrf(A.T, lower=True, overwrite_a=True)
            if not failed:
                break
        self.a = lapack.spotrs(factor, y.astype(np.float32), lower=True)[0]
        self._inverse_factor = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        self.d = np.einsum("ij,ij->j", self._inverse_factor, self._inverse_factor)

    @cached_property
    def _Z(self) -> Array:
        lower = lapack.slauum(self._inverse_factor, lower=True, overwrite_c=True)[0]
        Z = np.add(lower, lower.T, order="C")
        Z.flat[:: len(Z) + 1] /= 2
        return Z

    def loss_slopes(self, share: float, by_mean: Array, by_variance: Array | float = 0) -> Array:
        """Return the derivative in K of the blend, in which the leave-one-out loss has `share`.

        `by_mean` and `by_variance` are that loss's derivatives in each row's prediction. The rest
        follows from da = -Z dK a and dZ = -Z dK Z, and the likelihood's part is (Z - a a') / 2.
        """
        Z, a, d = self._Z, self.a, self.d
        by_a, by_d = -share * by_mean / d, share * (by_mean * a - by_variance) / d**2
        left = Z * -by_d.astype(np.float32)
        left.flat[:: len(Z) + 1] += (1 - share) / 2
        u = Z @ (by_a / 2).astype(np.float32) + np.float32((1 - share) / 4) * a
        W = left @ Z
        W -= np.column_stack([u, a]) @ np.array([a, u])
        return W
