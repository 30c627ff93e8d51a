"""Linear algebra on Gram matrices, which are usually not stored. This package is not public API.

The learners import the names below from here. Any of them may change without notice.

- `gram_matrix` makes a `GramMatrix`: a kernel's matrix with sample weights and optional centring.
- `solve_shifted` solves (A + alpha I) x = b. Its methods are `DirectCholesky`, `PrimalCholesky`,
  `PrimalSVD`, `Eigendecomposition`, and `ConjugateGradients` with a `Preconditioner`.
- `leading_eigenpairs` solves an `EigenProblem`. Its methods are `Lanczos`,
  `CorrectedEigenpairs`, `DenseEigenpairs` and `LowRankEigenpairs`.
- `factorise` gives a `Cholesky` factor, with its determinant and its inverse.
- `pivoted_cholesky` gives a low-rank approximation, and `KrylovSpace` a block Krylov basis.
- `stored` and `store_if_cheaper` replace an operator by one that reads its entries from memory.

Each of the two solvers has a `plan`, which lists the methods to try by their estimated costs. A
caller can name its own with `method=`.

Two conventions hold throughout. A set of vectors is an array with one vector in each row, so the
products of A with the rows of V are V A, which the code calls `AV`. A "pass" is one such product:
it visits every entry of the matrix once, however many vectors there are.
"""

from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._cholesky import Cholesky, NotPositiveDefinite, factorise
from kernelcore.linalg._conjugate import ConjugateGradients
from kernelcore.linalg._corrected import CorrectedEigenpairs
from kernelcore.linalg._costs import MAX_FOR_EIGENVECTORS
from kernelcore.linalg._direct import (
    DirectCholesky,
    Eigendecomposition,
    inverse_diagonal_cost,
    solve_with_inverse_diagonal,
)
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs
from kernelcore.linalg._factored import FactoredMatrix, gram_matrix
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._lanczos import Lanczos
from kernelcore.linalg._leading import DenseEigenpairs, LowRankEigenpairs, leading_eigenpairs
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import pivoted_cholesky
from kernelcore.linalg._preconditioner import Preconditioner
from kernelcore.linalg._primal import PrimalCholesky, PrimalSVD
from kernelcore.linalg._residuals import require_solved, warn_if_inexact
from kernelcore.linalg._ritz import EigenProblem
from kernelcore.linalg._shifted import solve_shifted
from kernelcore.linalg._stored import (
    can_store,
    machine_epsilon_of,
    require_symmetric,
    store_if_cheaper,
    stored,
)
from kernelcore.linalg._system import Method, Solution

__all__ = [
    "MAX_FOR_EIGENVECTORS",
    "Cholesky",
    "ConjugateGradients",
    "CorrectedEigenpairs",
    "DenseEigenpairs",
    "DirectCholesky",
    "EigenProblem",
    "Eigendecomposition",
    "Eigenpairs",
    "FactoredMatrix",
    "GramMatrix",
    "KrylovSpace",
    "Lanczos",
    "LowRankEigenpairs",
    "Method",
    "NotPositiveDefinite",
    "Preconditioner",
    "PrimalCholesky",
    "PrimalSVD",
    "Solution",
    "can_store",
    "costs",
    "dense_eigenpairs",
    "factorise",
    "gram_matrix",
    "inverse_diagonal_cost",
    "leading_eigenpairs",
    "machine_epsilon_of",
    "pivoted_cholesky",
    "require_solved",
    "require_symmetric",
    "serial_blas",
    "solve_shifted",
    "solve_with_inverse_diagonal",
    "store_if_cheaper",
    "stored",
    "warn_if_inexact",
]
