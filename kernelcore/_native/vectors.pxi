# Formulas on dense and sparse rows.

cdef extern from "gram/kernel_table.hpp" namespace "kc" nogil:
    const int kMaxParameters
    cdef enum class Metric:
        dot, squared, manhattan, chi_squared
    cdef cppclass Formula:
        int row
        double gamma
        double* parameters
        const double* gammas
    cdef struct SlopeRoutines:
        void (*logarithms)(const Formula&, double*, Index) noexcept
        int gamma_power
    cdef struct KernelRow:
        const char* name
        Metric metric
        SlopeRoutines slopes
    cdef struct KernelTable:
        const KernelRow* rows
        int size
    const KernelTable& kernel_table "kc::routines<kc::KernelTable>"()
    int find_kernel(const char*) except +

cdef extern from "gram/dense/dense.hpp" namespace "kc" nogil:
    cdef struct DenseMatrix:
        const void* values
        cbool float32
        Index rows, features
    cdef cppclass CDenseSide "kc::DenseSide":
        CDenseSide(const Formula&, const DenseMatrix&) except +
        COperator against(const DenseMatrix&, cbool) except +
    COperator dense_operator(const Formula&, const DenseMatrix&, const DenseMatrix&) except +

cdef extern from "gram/sparse/sparse.hpp" namespace "kc" nogil:
    cdef struct SparseMatrix:
        const Index* starts
        const Index* features
        const double* values
        Index rows
    cdef cppclass CSparseSide "kc::SparseSide":
        CSparseSide(const Formula&, const SparseMatrix&, double) except +
        COperator against(const SparseMatrix&) except +
    cbool c_is_dense_faster "kc::is_dense_faster"(Index, double)
    COperator sparse_operator(const Formula&, const SparseMatrix&, const SparseMatrix&, double) except +

cdef extern from "gram/right_side_cache.hpp" namespace "kc" nogil:
    cdef cppclass RightSideCache:
        RightSideCache(Index) except +
        COperator attach_to(const COperator&) except +

# These are in the order of the enumeration.
cdef tuple METRICS = ("dot", "squared", "manhattan", "chi_squared")


def kernel_metrics():
    """The name of each kernel in the core's table, with the name of its metric."""
    cdef KernelTable table = kernel_table()
    return {table.rows[i].name.decode(): METRICS[<int>table.rows[i].metric] for i in range(table.size)}


cdef Formula formula_of(formula, Index features) except *:
    cdef Formula core
    cdef int i
    parameters = formula.parameters
    if len(parameters) > kMaxParameters:
        raise ValueError(f"A formula takes at most {kMaxParameters} parameters besides gamma.")
    core.row, core.gamma = find_kernel(formula.name.encode()), formula.gamma
    for i in range(len(parameters)):
        core.parameters[i] = parameters[i]
    if formula.gammas is not None:
        if kernel_table().rows[core.row].metric != Metric.squared:
            raise ValueError("Only the squared metric takes a gamma for each feature.")
        if formula.gammas.size != features:
            raise ValueError(f"gamma has {formula.gammas.size} values for {features} features.")
        core.gammas = doubles(formula.gammas)
    return core


cdef DenseMatrix matrix_of(array) except *:
    rows, features = array.shape
    return DenseMatrix(address(array, array.dtype), is_float32(array), rows, features)


def dense(formula, left, right):
    core = dense_operator(formula_of(formula, left.shape[1]), matrix_of(left), matrix_of(right))
    float32 = is_float32(left) and is_float32(right)
    recipe = "dense", formula, left, right
    return Operator.wrap(core, len(left), len(right), float32, (formula, left, right), recipe)


cdef class SparseRows:
    cdef SparseMatrix core
    cdef IndexArray starts, features
    cdef object values

    def __init__(self, matrix, Index features):
        self.values = as_contiguous(matrix.data, np.float64)
        self.features = IndexArray(matrix.indices, features)
        self.starts = offsets(matrix.indptr, min(self.values.size, self.features.size))
        self.core = SparseMatrix(
            self.starts.span.data(), self.features.span.data(), doubles(self.values),
            self.starts.size - 1,
        )


def is_dense_faster(Index features, double overlap):
    return c_is_dense_faster(features, overlap)


def sparse(formula, left, right, double overlap):
    features = left.shape[1]
    cdef SparseRows first = SparseRows(left, features)
    cdef SparseRows second = first if right is left else SparseRows(right, features)
    core = sparse_operator(formula_of(formula, features), first.core, second.core, overlap)
    float32 = is_float32(left) and is_float32(right)
    return Operator.wrap(core, first.core.rows, second.core.rows, float32, (formula, first, second))


cdef class DenseSide:
    cdef unique_ptr[CDenseSide] core
    cdef unique_ptr[RightSideCache] cache
    cdef object formula, right

    def __init__(self, formula, right):
        self.formula, self.right = formula, right
        self.core.reset(new CDenseSide(formula_of(formula, right.shape[1]), matrix_of(right)))
        self.cache.reset(new RightSideCache(len(right)))

    def against(self, left):
        core = self.cache.get().attach_to(self.core.get().against(matrix_of(left), False))
        recipe = "dense", self.formula, left, self.right
        return Operator.wrap(core, len(left), len(self.right), False, (self, left), recipe)


cdef class SparseSide:
    cdef unique_ptr[CSparseSide] core
    cdef unique_ptr[RightSideCache] cache
    cdef SparseRows right
    cdef object formula
    cdef Index features

    def __init__(self, formula, right, double overlap):
        self.formula, self.features = formula, right.shape[1]
        self.right = SparseRows(right, self.features)
        self.core.reset(new CSparseSide(formula_of(formula, self.features), self.right.core, overlap))
        self.cache.reset(new RightSideCache(self.right.core.rows))

    def against(self, left):
        cdef SparseRows first = SparseRows(left, self.features)
        core = self.cache.get().attach_to(self.core.get().against(first.core))
        return Operator.wrap(core, first.core.rows, self.right.core.rows, False, (self, first))
