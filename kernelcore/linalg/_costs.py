"""What each method of linear algebra is expected to cost, so that learners can choose among them.

A cost is a count of operations at nominal rates, in the unit of `Operator.cost`: the time of 16
floating-point operations in a large matrix product on all threads. No clock is read, so a problem
takes the same route on every machine. The rates were fitted to OpenBLAS on two Zen 4 cores, and
need only be right to a factor of two.
"""

from kernelcore._native import core

# A stored Gram matrix takes at most this much memory, which holds 11,585 samples.
MAX_STORED_BYTES = 2**30
# All eigenvectors of a matrix this large take 900 MB and half a minute.
MAX_FOR_EIGENVECTORS = 6000
# For one float64 entry: reading it from memory, and writing it to fresh memory.
READ, WRITE = 2.0, 8.0
# For one computed entry and one vector of a product.
_PER_VECTOR = 0.4
# For one stored value and one vector of a product in SciPy's sparse formats.
SPARSE_TERM = 5.0
# The interpreter's share of one step of an iteration.
STEP = 8e5
# A search for a low rank may cost this share of the direct method that it would save.
LOW_RANK_SHARE = 0.03
# Iterations run BLAS on one thread.
SERIAL = 2
# What the next step loses to BLAS's threads, which spin for a tenth of a second after a call.
SPINNING = 1.5e8


def matmul(rows: float, inner: float, columns: float) -> float:
    return rows * inner * columns / 8


def cholesky(size: int) -> float:
    return size**3 / 36 + 45 * size**2


def all_eigenpairs(size: int) -> float:
    return 0.42 * size**3 + 200 * size**2 + 3e4 * size


def some_eigenpairs(size: int, count: int) -> float:
    """Reduction to tridiagonal form, its eigenvectors, and their transformation back."""
    reduction = 0.14 * size**3 + 50 * size**2 + 3e4 * size
    return 2 * STEP + reduction + count * (1000 * size + 2 * matmul(size, size, 1))


def eigenpairs(size: int, count: int) -> float:
    return min(all_eigenpairs(size), some_eigenpairs(size, count))


def pivoted_cholesky(size: int, rank: int, entry: float) -> float:
    """The rows of the matrix, their updates, and the small eigenproblem of each block of pivots."""
    rows = size * rank * (entry + 5 * WRITE)
    return 2 * STEP + rows + 1.5 * matmul(size, rank, rank) + 1e5 * rank


def storing(operator: core.Operator) -> float:
    """Half of the entries are computed, and all are written."""
    return operator.rows**2 * (operator.cost / 2 + WRITE)


def product(operator: core.Operator, size: int, vectors: int, *, float32: bool = False) -> float:
    """One pass over a square of the operator; with `float32`, in float32 if that is faster."""
    share = 0.25 if float32 and operator.float32_is_faster else 0.5
    return size**2 * (operator.cost + _PER_VECTOR * vectors) * (share if operator.symmetric else 1)


def stored_product(size: int, vectors: int) -> float:
    return size**2 * (READ + _PER_VECTOR * vectors) / 2
