# Shapley values and gradients in the features (csrc/explain).

cdef extern from "explain/shapley.hpp" namespace "kc" nogil:
    const int kNodeGroup
    cdef struct CGame "kc::Game":
        Index players, coordinates, vectors, background_rows
        const Index* starts
        const Index* metrics
        const double* scales
        const double* z
        const double* offsets
        const double* query
        const double* background
    cdef struct QuadratureRules:
        Index count
        const Index* starts
        const double* nodes
        const double* weights
        const double* reaches
    void product_shapley(const CGame&, const QuadratureRules&, double*) except +translate
    void permutation_changes(const CGame&, const Formula&, const Index*, const double*, Index, double*) except +translate

cdef extern from "explain/gradients.hpp" namespace "kc" nogil:
    cdef struct TransposedVectors:
        const double* values
        Index features, count
    cdef cppclass CSmallProcess "kc::SmallProcess":
        Formula formula
        double scale, constant
        TransposedVectors samples
        const double* factor
        const double* coefficients
        void evaluate(const double*, cbool, double*) except +
    void c_metric_gradients "kc::metric_gradients"(Metric, const double*, Index, const double*, const double*, const TransposedVectors&, double*) except +translate

NODE_GROUP = kNodeGroup


cdef class Game:
    cdef CGame core
    cdef IndexArray starts, metrics
    cdef object owners

    def __init__(self, starts, metrics, scales, transposed, offsets_of_vectors):
        coordinates, vectors = transposed.shape
        self.starts = offsets(starts, coordinates)
        self.metrics = IndexArray([METRICS.index(name) for name in metrics], len(METRICS))
        if (self.metrics.size, scales.size, offsets_of_vectors.size) != (coordinates, coordinates, vectors):
            raise ValueError("Each coordinate needs a metric and a scale, and each vector an offset.")
        self.owners = scales, transposed, offsets_of_vectors
        self.core = CGame(
            self.starts.size - 1, coordinates, vectors, 0, self.starts.span.data(), self.metrics.span.data(),
            doubles(scales), doubles(transposed), doubles(offsets_of_vectors), NULL, NULL,
        )

    cdef CGame between(self, query, background) except *:
        if query.shape != (self.core.coordinates,) or background.shape[1:] != query.shape:
            raise ValueError(f"The query and the background need {self.core.coordinates} coordinates.")
        cdef CGame game = self.core
        game.query, game.background, game.background_rows = doubles(query), doubles(background), len(background)
        return game

    def product_values(self, query, background, starts, nodes, weights, reaches):
        cdef CGame game = self.between(query, background)
        cdef IndexArray firsts = offsets(starts, min(nodes.size, weights.size))
        if reaches.size != firsts.size - 1 or (firsts.array % kNodeGroup).any():
            raise ValueError("Each rule needs a reach, and whole groups of nodes.")
        cdef QuadratureRules rules = QuadratureRules(
            reaches.size, firsts.span.data(), doubles(nodes), doubles(weights), doubles(reaches)
        )
        out = np.empty((game.players, game.vectors))
        cdef double* to = doubles(out)
        with MonitorScope(), nogil:
            product_shapley(game, rules, to)
        return out

    def permutation_changes(self, query, background, formula, orders, coefficients):
        cdef CGame game = self.between(query, background)
        cdef IndexArray players = IndexArray(orders, game.players)
        if orders.shape != (game.background_rows, game.players) or coefficients.shape[1:] != (game.vectors,):
            raise ValueError("Each background row needs an order, and each vector its coefficients.")
        cdef Formula core = formula_of(formula, -1)
        cdef Index outputs = len(coefficients)
        out = np.empty((game.background_rows, game.players, outputs))
        cdef const double* values = doubles(coefficients)
        cdef double* to = doubles(out)
        with MonitorScope(), nogil:
            permutation_changes(game, core, players.span.data(), values, outputs, to)
        return out


def metric_gradients(str metric, queries, S, weights, transposed):
    features, count = transposed.shape
    cdef Index rows = len(queries)
    if queries.shape != (rows, features) or S.shape != (rows, count) or weights.shape != (count,):
        raise ValueError("The queries, the slopes and the vectors do not fit together.")
    cdef TransposedVectors z = TransposedVectors(doubles(transposed), features, count)
    cdef Metric which = <Metric><int>METRICS.index(metric)
    out = np.empty((rows, features))
    cdef const double* x = doubles(queries)
    cdef const double* slopes = doubles(S)
    cdef const double* w = doubles(weights)
    cdef double* to = doubles(out)
    with MonitorScope(), nogil:
        c_metric_gradients(which, x, rows, slopes, w, z, to)
    return out


cdef class SmallProcess:
    cdef CSmallProcess core
    cdef object owners

    def __init__(self, formula, double scale, double constant, transposed, factor, coefficients):
        features, count = transposed.shape
        if factor.shape != (count, count) or coefficients.shape != (count,) or formula.metric != "squared":
            raise ValueError("The factor and the coefficients do not fit the samples or the formula.")
        self.owners = formula, transposed, factor, coefficients
        self.core.formula, self.core.scale, self.core.constant = formula_of(formula, features), scale, constant
        self.core.samples = TransposedVectors(doubles(transposed), features, count)
        self.core.factor, self.core.coefficients = doubles(factor), doubles(coefficients)

    def evaluate(self, queries, bint gradients):
        cdef Index i, rows, features
        rows, features = queries.shape
        if features != self.core.samples.features:
            raise ValueError(f"X has {features} features, but Y has {self.core.samples.features}.")
        cdef Index width = 1 + gradients * features
        out = np.empty((rows, 2, width))
        cdef const double* x = doubles(queries)
        cdef double* to = doubles(out)
        for i in range(rows):
            self.core.evaluate(x + i * features, gradients, to + 2 * i * width)
        return out
