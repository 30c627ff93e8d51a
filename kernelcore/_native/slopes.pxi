# The derivatives of the kernels in the core's table.

cdef extern from "gram/slopes.hpp" namespace "kc" nogil:
    const int kSlopeCount
    cdef enum class Slope:
        value, argument, log_argument, parameter
    cdef struct SlopeTerm:
        Slope slope
        Index position
        double scale
    cdef struct CContraction "kc::Contraction":
        Index first, last, size
        Index parameters, n_vectors
        const double* weights
        const double* vectors
        double* sums
        double* products
    COperator c_argument_slopes "kc::argument_slopes"(const COperator&) except +

cdef extern from "calls.hpp" nogil:
    double c_contract "kc::calls::contract"(const COperator&, const COperator*, const vector[SlopeTerm]&, const CContraction&, double*) except +translate

VALUE, LOG_ARGUMENT, PARAMETER = <int>Slope.value, <int>Slope.log_argument, <int>Slope.parameter


def gamma_power(name):
    return kernel_table().rows[find_kernel(name.encode())].slopes.gamma_power


def logarithms(formula, arguments):
    cdef Formula core = formula_of(formula, 0 if formula.gammas is None else formula.gammas.size)
    out = np.array(arguments, np.float64, order="C")
    kernel_table().rows[core.row].slopes.logarithms(core, doubles(out), out.size)
    return out


def argument_slopes(Operator operator not None):
    return Operator.wrap(c_argument_slopes(operator.core), operator.rows, operator.columns, False, operator)


cdef class Contraction:
    cdef CContraction core
    cdef object shape, owners

    def __init__(self, Index first, weights, vectors, sums, products):
        height, width = self.shape = weights.shape
        rows, n_vectors = vectors.shape
        if first < 0 or not width <= height <= rows - first or products.shape != (rows, sums.size, n_vectors):
            raise ValueError("The weights, the vectors and the results do not fit together.")
        self.owners = weights, vectors, sums, products
        self.core = CContraction(
            first, first + width, first + height, sums.size, n_vectors,
            doubles(weights), doubles(vectors), doubles(sums), doubles(products),
        )

    def add(self, Operator operator not None, Operator factor, terms, panel=None):
        cdef vector[SlopeTerm] checked
        cdef int slope
        cdef Index position
        for slope, position, scale in terms:
            if not (0 <= slope < kSlopeCount and 0 <= position < self.core.parameters):
                raise ValueError(f"There is no slope {slope}, or no parameter {position}.")
            checked.push_back(SlopeTerm(<Slope>slope, position, scale))
        cdef Operator other = operator if factor is None else factor
        if min(operator.rows, operator.columns, other.rows, other.columns) < self.core.size:
            raise ValueError("The panel lies outside the operator.")
        if panel is not None and panel.shape != self.shape:
            raise ValueError("The panel must have the shape of the weights.")
        cdef const COperator* by = <COperator*>NULL if factor is None else &factor.core
        cdef double* to = <double*>NULL if panel is None else doubles(panel)
        cdef double steepest
        with MonitorScope(), nogil:
            steepest = c_contract(operator.core, by, checked, self.core, to)
        return steepest
