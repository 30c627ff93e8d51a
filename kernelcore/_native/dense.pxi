# Formulas on vectors.

cdef extern from "gram/dense.hpp" namespace "kc" nogil:
    cdef enum class Form:
        linear, polynomial, sigmoid, gaussian
    cdef struct Formula:
        Form form
        double gamma, coef0, degree
    cdef struct DenseMatrix:
        const void* values
        cbool single
        Index rows, features
    COperator dense_operator(const Formula&, const DenseMatrix&, const DenseMatrix&) except +

FORMS = {
    "linear": <int>Form.linear,
    "polynomial": <int>Form.polynomial,
    "sigmoid": <int>Form.sigmoid,
    "gaussian": <int>Form.gaussian,
}


cdef Formula formula_of(formula) except *:
    return Formula(<Form><int>FORMS[formula.form], formula.gamma, formula.coef0, formula.degree)


cdef DenseMatrix matrix_of(array) except *:
    rows, features = array.shape
    return DenseMatrix(address(array, array.dtype), is_single(array), rows, features)


def dense(formula, left, right):
    cdef COperator core = dense_operator(formula_of(formula), matrix_of(left), matrix_of(right))
    single = is_single(left) and is_single(right)
    return Operator.wrap(core, len(left), len(right), single, (left, right))
