# Formulas on rows of coordinates and categories (csrc/gram/mixed/mixed.hpp).

cdef extern from "gram/mixed/mixed.hpp" namespace "kc" nogil:
    const Index kMaxLevels
    cdef struct CMixedRows "kc::MixedRows":
        Index rows, features, categories
        const double* coordinates
        const Index* codes
        const double* level_weights
    COperator mixed_operator(const Formula&, const CMixedRows&, const CMixedRows&) except +
    double mixed_gradient(const Formula&, const CMixedRows&, const float*, double*) except +translate


cdef class MixedRows:
    cdef CMixedRows core
    cdef Formula formula
    cdef unique_ptr[RightSideCache] cache
    cdef object coordinates, level_weights
    cdef IndexArray codes

    def __init__(self, formula, coordinates, codes, level_weights):
        rows, features = coordinates.shape
        if codes.ndim != 2 or len(codes) != rows or level_weights.size > kMaxLevels:
            raise ValueError(f"Each row needs its codes, of at most {kMaxLevels} levels.")
        self.coordinates = as_contiguous(coordinates, np.float64)
        self.level_weights = as_contiguous(level_weights, np.float64)
        self.codes = IndexArray(codes, level_weights.size)
        self.formula = formula_of(formula, -1)
        self.core = CMixedRows(
            rows, features, codes.shape[1], doubles(self.coordinates), self.codes.span.data(),
            doubles(self.level_weights),
        )
        self.cache.reset(new RightSideCache(rows))

    def against(self, MixedRows left not None, *, bint cached=False):
        core = mixed_operator(self.formula, left.core, self.core)
        if cached:
            core = self.cache.get().attach_to(core)
        return Operator.wrap(core, left.core.rows, self.core.rows, False, (self, left))

    def gradient(self, W):
        if W.shape != (self.core.rows, self.core.rows):
            raise ValueError("W needs an entry for each pair of rows.")
        out = np.empty((self.core.rows, self.core.features + self.core.categories))
        cdef const float* weights = <float*>address(W, FLOAT32)
        cdef double* to = doubles(out)
        cdef double total
        with MonitorScope(), nogil:
            total = mixed_gradient(self.formula, self.core, weights, to)
        return total, out
