# Bindings of prediction, from a model's support vectors (Expansion) or primal weights (Weights).

cdef extern from "smo/prediction.hpp" namespace "kc" nogil:
    cdef enum class Answer:
        values, winner, one_versus_rest, probabilities
    cdef struct Sigmoids:
        const double* A
        const double* B
    cdef cppclass CReadout "kc::Readout":
        Answer answer
        Index outputs, classes
        const double* intercepts
        double sign
        const Index* ranks
        Sigmoids sigmoids
        void* out
    cdef cppclass CExpansion "kc::Expansion":
        CExpansion(const CCoefficients&) except +
    cdef struct CWeights "kc::Weights":
        const double* values
        Index features, outputs
    cdef struct CsrView:
        const void* starts
        const void* features
        const void* values
        cbool long_indices, float32
        Index rows, entries
    cdef cppclass WeightRoutines:
        cbool is_canonical(const CsrView&, Index)
    const WeightRoutines& weight_routines "kc::routines<kc::WeightRoutines>"()
    void predict_expansion "kc::predict"(
        const CExpansion&, const COperator&, Index, const CReadout&
    ) except +translate
    void predict_dense "kc::predict"(const CWeights&, const DenseMatrix&, const CReadout&) except +translate
    void predict_sparse "kc::predict"(const CWeights&, const CsrView&, const CReadout&) except +translate

ANSWERS = {
    "values": <int>Answer.values,
    "winner": <int>Answer.winner,
    "one_versus_rest": <int>Answer.one_versus_rest,
    "probabilities": <int>Answer.probabilities,
}
cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)


cdef class Readout:
    """Says how to turn kernel sums into decision values, votes or probabilities."""

    cdef CReadout core
    cdef object intercepts, A, B
    cdef IndexArray ranks

    def __init__(self, answer="values", intercepts=None, Index classes=0, double sign=1, ranks=None,
                 sigmoids=None):
        self.core.answer, self.core.classes, self.core.sign = <Answer><int>ANSWERS[answer], classes, sign
        self.core.intercepts = NULL
        self.core.ranks = NULL
        if intercepts is not None:
            self.intercepts = as_contiguous(intercepts, FLOAT64)
            self.core.intercepts = doubles(self.intercepts)
        if ranks is not None:
            self.ranks = IndexArray(ranks, classes)
            if self.ranks.size != classes:
                raise ValueError("Each class needs one place in the order of voting.")
            self.core.ranks = self.ranks.span.data()
        if self.core.answer == Answer.probabilities:
            self.A, self.B = as_contiguous(sigmoids[0], FLOAT64), as_contiguous(sigmoids[1], FLOAT64)
            if not self.A.size == self.B.size == classes * (classes - 1) // 2:
                raise ValueError("Each pair of classes needs one value in probA_ and one in probB_.")
            self.core.sigmoids = Sigmoids(doubles(self.A), doubles(self.B))

    cdef object start(self, Index queries, Index outputs, CReadout* job):
        """Allocates and returns the output array, and sets up `job` to write to it."""
        cdef Index classes = self.core.classes
        if self.intercepts is not None and self.intercepts.size != outputs:
            raise ValueError(f"There are {self.intercepts.size} intercepts for {outputs} functions.")
        if self.core.answer != Answer.values and (classes < 2 or outputs != classes * (classes - 1) // 2):
            raise ValueError(f"There are {outputs} functions for the pairs of {classes} classes.")
        if self.core.answer == Answer.winner:
            out = np.empty(queries, np.intp)
        else:
            out = np.empty((queries, outputs if self.core.answer == Answer.values else classes))
        job[0] = self.core
        job.outputs, job.out = outputs, address(out, out.dtype)
        return out


cdef class Expansion:
    """The dual form of a model: f(x) = sum_i a_i K(x, x_i) over its support vectors."""

    cdef unique_ptr[CExpansion] core
    cdef Coefficients coefficients
    cdef Index samples

    def __init__(self, Coefficients coefficients not None):
        self.coefficients, self.samples = coefficients, coefficients.values.shape[1]
        self.core.reset(new CExpansion(coefficients.core))

    def predict(self, Operator operator not None, Readout readout not None):
        if operator.columns != self.samples:
            raise ValueError(f"There are {self.samples} coefficients for {operator.columns} samples.")
        cdef CReadout job
        out = readout.start(operator.rows, self.coefficients.core.outputs, &job)
        with MonitorScope(), nogil:
            predict_expansion(self.core.get()[0], operator.core, operator.rows, job)
        return out


cdef CsrView compressed(matrix) except *:
    """Returns a view of a CSR matrix. Raises TypeError unless the core can read it in place."""
    starts, features, values = matrix.indptr, matrix.indices, matrix.data
    integer = INT32 if starts.dtype == INT32 else INT64
    if starts.shape != (matrix.shape[0] + 1,) or values.ndim != 1 or features.shape != values.shape:
        raise TypeError("The arrays of the sparse matrix do not match its shape.")
    return CsrView(
        address(starts, integer), address(features, integer), address(values, values.dtype),
        integer is INT64, is_float32(values), len(starts) - 1, len(values),
    )


def is_canonical(matrix):
    cdef CsrView rows
    try:
        rows = compressed(matrix)
    except TypeError:
        return False
    return weight_routines().is_canonical(rows, matrix.shape[1]) and c_all_finite(
        rows.values, rows.float32, rows.entries
    )


cdef class Weights:
    """The primal form of a model with a linear kernel: f(x) = w'x."""

    cdef CWeights core
    cdef object values

    def __init__(self, values):
        self.values = as_contiguous(values, FLOAT64)
        features, outputs = self.values.shape
        self.core = CWeights(doubles(self.values), features, outputs)

    def predict(self, queries, Readout readout not None):
        cdef CReadout job
        cdef DenseMatrix dense_rows
        cdef CsrView sparse_rows
        out = readout.start(queries.shape[0], self.core.outputs, &job)
        if isinstance(queries, np.ndarray):
            dense_rows = matrix_of(queries)
            if dense_rows.features != self.core.features:
                raise ValueError(f"X has {dense_rows.features} features, but Y has {self.core.features}.")
            with MonitorScope(), nogil:
                predict_dense(self.core, dense_rows, job)
        else:
            sparse_rows = compressed(queries)
            with MonitorScope(), nogil:
                predict_sparse(self.core, sparse_rows, job)
        return out
