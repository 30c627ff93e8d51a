# The likelihood of a small Gaussian process.

from libc.math cimport NAN, isfinite

cdef extern from "gram/likelihood/small_likelihood.hpp" namespace "kc" nogil:
    cdef cppclass Monomial:
        double factor, rate
        vector[Index] positions
    cdef cppclass CSmallLikelihood "kc::SmallLikelihood":
        CSmallLikelihood(Index, const double*, Index, const double*, Index) except +
        void add_identity(const Monomial&) except +
        void add_matrix(const Monomial&, const double*) except +
        void add_radial(const Monomial&, const Formula&, const double*, Index, const vector[Monomial]&) except +
        double evaluate(const double*)
        void differentiate(double*, double*)
        void dual_coefficients(double*)


cdef class SmallLikelihood:
    cdef unique_ptr[CSmallLikelihood] core
    cdef Index size, n_targets, n_parameters
    cdef vector[double] slopes, offsets, logarithms
    cdef double low, high
    cdef bint has_factor

    def __cinit__(self, y, noise, slopes, offsets, limits):
        self.size, self.n_targets = y.shape
        self.slopes, self.offsets, self.logarithms = slopes, offsets, offsets
        self.low, self.high = limits
        self.n_parameters = len(slopes)
        if not y.size or noise.shape != (self.size,) or not 0 < self.n_parameters == len(offsets):
            raise ValueError("The targets, the noise and the parameters do not fit together.")
        targets, noise = as_contiguous(y.T, np.float64), as_contiguous(noise, np.float64)
        self.core.reset(new CSmallLikelihood(self.size, doubles(targets), self.n_targets, doubles(noise), self.n_parameters))

    cdef Monomial monomial(self, given) except *:
        cdef Monomial result
        result.factor, result.rate, positions = given
        for position in positions:
            if not 0 <= position < self.n_parameters:
                raise ValueError(f"There is no parameter {position}.")
            result.positions.push_back(position)
        return result

    def add_identity(self, amplitude):
        self.has_factor = False
        self.core.get().add_identity(self.monomial(amplitude))

    def add_matrix(self, amplitude, matrix):
        if matrix.shape != (self.size, self.size):
            raise ValueError("The matrix must have a row and a column for each sample.")
        self.has_factor, transposed = False, as_contiguous(matrix.T, np.float64)
        self.core.get().add_matrix(self.monomial(amplitude), doubles(transposed))

    def add_radial(self, amplitude, formula, X, weights):
        rows, features = X.shape
        if rows != self.size or not features or len(weights) not in (1, features):
            raise ValueError("The samples and the weights of their features do not fit together.")
        cdef vector[Monomial] checked
        for weight in weights:
            checked.push_back(self.monomial(weight))
        self.has_factor, columns = False, as_contiguous(X.T, np.float64)
        self.core.get().add_radial(self.monomial(amplitude), formula_of(formula, features), doubles(columns), features, checked)

    def evaluate(self, theta):
        theta = as_contiguous(theta, np.float64)
        if theta.shape != (self.n_parameters,):
            raise ValueError(f"theta must hold {self.n_parameters} numbers.")
        cdef const double* given = doubles(theta)
        cdef double value
        cdef Index p
        self.has_factor = False
        for p in range(self.n_parameters):
            if not isfinite(given[p]):
                return NAN
            self.logarithms[p] = min(max(self.slopes[p] * given[p] + self.offsets[p], self.low), self.high)
        with nogil:
            value = self.core.get().evaluate(self.logarithms.data())
        self.has_factor = isfinite(value)
        return value

    def derivatives(self, bint curvature):
        if not self.has_factor:
            return None
        cdef Index p, q, count = self.n_parameters
        gradient, matrix = np.empty(count), np.zeros((count, count))
        cdef double* first = doubles(gradient)
        cdef double* second = doubles(matrix) if curvature else NULL
        cdef bint is_finite = True
        self.has_factor = False
        with nogil:
            self.core.get().differentiate(first, second)
            for p in range(count):
                first[p] *= self.slopes[p]
                is_finite &= isfinite(first[p])
                for q in range(count if curvature else 0):
                    second[p * count + q] *= self.slopes[p] * self.slopes[q]
                    is_finite &= isfinite(second[p * count + q])
        return (gradient, matrix) if is_finite else None

    def dual_coefficients(self):
        out = np.empty((self.n_targets, self.size))
        self.core.get().dual_coefficients(doubles(out))
        return out.T
