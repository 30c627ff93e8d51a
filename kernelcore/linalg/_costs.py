"""Cost estimates for the methods of linear algebra, by which the solvers choose among them.

A cost is a count of operations at nominal rates. Its unit is that of `Operator.cost`: the time of
16 floating-point operations in a large matrix product on all threads. No clock is read, so a
problem is solved by the same method on every machine. The rates were fitted to OpenBLAS on two Zen
4 cores, and only need to be right to within a factor of two.
"""

from kernelcore._native import core

# A stored Gram matrix takes at most this much memory, which holds 11,585 samples.
MAX_STORED_BYTES = 2**30
# The factors of a preconditioner have at most this many entries in float64, which take 800 MB.
MAX_FACTOR_ENTRIES = 10**8
# This is the largest matrix for a dense eigendecomposition, which takes 900 MB and half a minute.
MAX_FOR_EIGENVECTORS = 6000
# This is the largest matrix for Cholesky, whose triangle takes 2.3 GB.
MAX_FOR_CHOLESKY = 24_000
# These are the costs of reading one float64 entry from memory, and of writing one to fresh memory.
READ, WRITE = 2.0, 8.0
# In an operator product, each entry costs this much more for each vector.
_PER_VECTOR = 0.4
# In a product with a SciPy sparse matrix, each non-zero costs this much for each vector.
SPARSE_TERM = 5.0
# The Python interpreter adds this much to each step of an iterative method.
STEP_OVERHEAD = 8e5
# Testing whether a matrix has low rank may cost this fraction of the direct method it could save.
LOW_RANK_FRACTION = 0.03
# Iterative methods run BLAS on one thread, which makes it slower by this factor.
SERIAL_SLOWDOWN = 2
# BLAS's threads spin-wait for a tenth of a second after a call, which costs the next step this
# much.
SPIN_WAIT = 1.5e8


def matmul(rows: float, inner: float, columns: float) -> float:
    return rows * inner * columns / 8


def cholesky(size: int) -> float:
    return size**3 / 36 + 45 * size**2


def all_eigenpairs(size: int) -> float:
    return 0.42 * size**3 + 200 * size**2 + 3e4 * size


def some_eigenpairs(size: int, count: int) -> float:
    """Estimate the tridiagonal reduction, `count` eigenvectors, and their back-transformation."""
    reduction = 0.14 * size**3 + 50 * size**2 + 3e4 * size
    return 2 * STEP_OVERHEAD + reduction + count * (1000 * size + 2 * matmul(size, size, 1))


def eigenpairs(size: int, count: int) -> float:
    return min(all_eigenpairs(size), some_eigenpairs(size, count))


def pivoted_cholesky(size: int, rank: int, entry_cost: float) -> float:
    """Estimate the pivot rows, their updates, and the small eigenproblem of each block."""
    rows = size * rank * (entry_cost + 5 * WRITE)
    return 2 * STEP_OVERHEAD + rows + 1.5 * matmul(size, rank, rank) + 1e5 * rank


def storing(operator: core.Operator) -> float:
    """Estimate storing the matrix: half of the entries are computed, and all are written."""
    return operator.rows**2 * (operator.cost / 2 + WRITE)


def product(operator: core.Operator, size: int, vectors: int, *, float32: bool = False) -> float:
    """Estimate the product of a `size` by `size` principal submatrix with `vectors` vectors.

    A symmetric operator computes half of the entries. If `float32` is allowed and is faster, that
    halves the cost again. A remote back end adds its latency.
    """
    fraction = 0.25 if float32 and operator.float32_is_faster else 0.5
    entries = size**2 * (fraction if operator.symmetric else 1)
    # A device that computes an entry in less than a cycle is as much faster with the vectors.
    per_vector = _PER_VECTOR * (min(1, operator.cost) if operator.latency else 1)
    return operator.latency + entries * (operator.cost + per_vector * vectors)


def stored_product(size: int, vectors: int) -> float:
    return size**2 * (READ + _PER_VECTOR * vectors) / 2
