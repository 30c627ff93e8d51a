from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from numpy.typing import ArrayLike

from kernelcore._validation.types import Array, Samples

class _Formula(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def gamma(self) -> float: ...
    @property
    def parameters(self) -> tuple[float, ...]: ...
    @property
    def gammas(self) -> Array | None: ...

class _Source(Protocol):
    def block(self, rows: Array, columns: Array) -> Array: ...
    def diagonal(self, on_the_left: bool, positions: Array) -> Array: ...

class _Backend(Protocol):
    """A symmetric kernel that is bound to data elsewhere. csrc/gram/remote.hpp has the contract."""

    cost: float
    latency: float
    float32_is_faster: bool
    def diagonal(self, on_the_left: bool, positions: Array) -> Array: ...
    def block(self, rows: Array, columns: Array, *, float32: bool) -> Array: ...
    def apply(
        self, vectors: Array, outer: Array, summed: Array, *, float32: bool, transposed: bool
    ) -> Array: ...

class _GradientKeeper(Protocol):
    """See csrc/smo/gradient_keeper.hpp. `subgradients` has the right ones, and then the left."""

    def keep(self, samples: Array, gradient: Array, subgradients: Array, split: int) -> None: ...
    def update(
        self, positions: Array, changes: Array, subgradients: Array, *, float32: bool
    ) -> None: ...
    def survey(self, wanted: Array, count: int) -> tuple[Array, int, Array, Array]: ...
    def fetch(self) -> Array: ...

class _Graphs(Protocol):
    @property
    def graph_starts(self) -> Array: ...
    @property
    def edge_starts(self) -> Array: ...
    @property
    def neighbours(self) -> Array: ...
    @property
    def labels(self) -> Array: ...
    @property
    def edge_labels(self) -> Array: ...

def thread_count() -> int: ...
def set_thread_count(count: int) -> None: ...
def active_target() -> str: ...
def supported_targets() -> list[str]: ...
def select_target(name: str) -> None: ...
def all_finite(values: Array) -> bool: ...

class Coefficients:
    """Vectors of coefficients. In segment s, vector v adds to the output targets[s, v]."""

    def __init__(
        self,
        values: ArrayLike,
        starts: ArrayLike | None = None,
        targets: ArrayLike | None = None,
        outputs: int | None = None,
    ) -> None: ...

class Operator:
    """K(left, right). Indices of None stand for all samples of a side."""

    rows: int
    columns: int
    float32: bool  # whether all its data are float32
    float32_is_faster: bool
    cost: float  # cycles for one entry
    latency: float  # cycles for one call, which is zero unless the back end is remote
    symmetric: bool  # whether K(x, z) = K(z, x) by construction
    # The name and the arguments of the function that made it, if a device can do the same.
    recipe: tuple[Any, ...] | None
    gradient_keeper: _GradientKeeper | None
    def max_float32_error(self) -> float: ...
    def block(
        self,
        rows: ArrayLike | None = None,
        columns: ArrayLike | None = None,
        *,
        float32: bool = False,
        mirrored: bool = False,
        fortran: bool = False,  # the order of the result in memory
    ) -> Array: ...
    def diagonal(self, *, float32: bool = False, right: bool = False) -> Array: ...
    def apply(
        self,
        coefficients: Coefficients,
        outer: ArrayLike | None = None,
        summed: ArrayLike | None = None,
        *,
        float32: bool = False,
        transposed: bool = False,
    ) -> Array: ...
    def apply_symmetric(
        self, vectors: Coefficients, samples: ArrayLike | None = None, *, float32: bool = False
    ) -> Array: ...

def kernel_metrics() -> dict[str, str]: ...
def dense(formula: _Formula, left: Array, right: Array) -> Operator: ...
def is_dense_faster(features: int, overlap: float) -> bool: ...
def sparse(formula: _Formula, left: Samples, right: Samples, overlap: float) -> Operator: ...
def gamma_power(name: str) -> int:
    """The argument u of this row of the table is its metric's sum times this power of gamma."""

def logarithms(formula: _Formula, arguments: Array) -> Array:
    """The logarithms of a formula's values at these arguments u."""

def argument_slopes(operator: Operator) -> Operator:
    """Return the operator of dk/du, for a kernel of the table. It has no diagonal."""

# What a term of a contraction takes of a kernel: k, u dk/du, or dk/dc[i] for PARAMETER + i.
VALUE: int
LOG_ARGUMENT: int
PARAMETER: int

class Contraction:
    """See csrc/gram/slopes.hpp. The panel begins at the row and column `first`."""

    def __init__(
        self, first: int, weights: Array, vectors: Array, sums: Array, products: Array
    ) -> None: ...
    def add(
        self,
        operator: Operator,
        factor: Operator | None,
        terms: list[tuple[int, int, float]],  # the slope, the position and the scale of each
        panel: Array | None = None,
    ) -> float: ...

_Monomial = tuple[float, float, tuple[int, ...]]  # the factor, the rate and the positions

class SmallLikelihood:
    """See csrc/gram/likelihood/small_likelihood.hpp.

    The logarithms of the parameters are `slopes * theta + offsets`, clipped to the `limits`.
    """

    def __init__(
        self, y: Array, noise: Array, slopes: Array, offsets: Array, limits: tuple[float, float]
    ) -> None: ...
    def add_identity(self, amplitude: _Monomial) -> None: ...
    def add_matrix(self, amplitude: _Monomial, matrix: Array) -> None: ...
    def add_radial(
        self, amplitude: _Monomial, formula: _Formula, X: Array, weights: Sequence[_Monomial]
    ) -> None: ...
    def evaluate(self, theta: Array) -> float: ...
    def derivatives(self, curvature: bool) -> tuple[Array, Array] | None:
        """The gradient and the curvature in theta at the last evaluation, if they are finite."""

    def dual_coefficients(self) -> Array: ...

def precomputed(matrix: Array, columns: ArrayLike | None) -> Operator: ...
def stored(source: Operator, matrix: Array, *, mirrored: bool) -> Operator:
    """`source`, read from its matrix, which equals its transpose if `mirrored`."""

def function(source: _Source, rows: int, columns: int, float32: bool) -> Operator: ...
def remote(backend: _Backend, rows: int, columns: int, float32: bool) -> Operator: ...
def weighted_sum(a: float, first: Operator, b: float, second: Operator) -> Operator: ...
def product(first: Operator, second: Operator) -> Operator: ...
def power(inner: Operator, factor: float, exponent: float) -> Operator: ...
def rescaled(inner: Operator, left: Array, right: Array) -> Operator: ...
def exponential(inner: Operator, left: Array, right: Array) -> Operator: ...
def in_float64(inner: Operator) -> Operator: ...

class WeightedTexts:
    def __init__(self, letters: Array, starts: Array, weights: Array) -> None: ...

def subsequence(
    length: int, decay: float, left: WeightedTexts, right: WeightedTexts
) -> Operator: ...
def feature_counts(listed: Array, starts: Array, bound: int) -> tuple[Array, Array, Array]: ...
def mismatch_counts(
    k: int, m: int, base: int, codes: Array, starts: Array, max_features: Array
) -> tuple[Array, Array, Array]: ...

class PackedBits:
    def __init__(self, words: Array) -> None: ...

def tanimoto(left: PackedBits, right: PackedBits, float32: bool) -> Operator: ...
def min_max(minus_distance: Operator, left: Array, right: Array, float32: bool) -> Operator:
    """The MinMax kernel, from the operator of -|x - z|_1 and the sums of the rows."""

def weighted_degree(degree: int, left: Array, right: Array) -> Operator:
    """Each side has a row of code points for each string."""

class DnaSequences:
    def __init__(self, bases: Array, starts: Array, n_letters: int = 4) -> None: ...

def gapped_kmer(
    length: int,
    weights: Array,
    reverse_complement: bool,
    left: DnaSequences,
    right: DnaSequences,
    is_definite: bool,
) -> Operator: ...

class AlignedSeries:
    """Series that are ready for the global alignment kernel, or for its normalised form."""

    log_norms: Array
    def __init__(self, values: Array, starts: Array, sigma: float, normalized: bool) -> None: ...

def alignment(left: AlignedSeries, right: AlignedSeries) -> Operator: ...

class WeisfeilerLehmanStep:
    """One Weisfeiler-Lehman round, which can be repeated on other graphs."""

    labels: Array
    def __init__(self, graphs: _Graphs) -> None: ...
    def relabel(self, graphs: _Graphs, labels: Array) -> Array:
        """The new labels, given the old ones as this round knew them. -1 stands for any other."""

def shortest_path_counts(graphs: _Graphs) -> tuple[Array, Array, Array]: ...
def make_feasible(
    parts: Array, starts: Array, low: Array, high: Array, a: Array, totals: Array | None = None
) -> None: ...
def fit_sigmoids(
    values: Array, weights: Array, starts: Array, first: Array, second: Array
) -> tuple[Array, Array]: ...

class Trainer:
    def __init__(
        self,
        operator: Operator,
        samples: ArrayLike,
        starts: ArrayLike,
        cache_bytes: int,
        reused: bool,
    ) -> None: ...
    def cache_counts(self) -> dict[str, int]: ...
    def solve(
        self,
        parts: ArrayLike,
        p: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        a: Array,
        tols: ArrayLike,
        *,
        epsilon: float,
        grouped: bool,
        step_limit: int,
        shrinking: bool,
        f64_outcomes: bool,
        scored: Array | None = None,
        sums: Array | None = None,
        progress: Callable[[int, float], None] | None = None,
    ) -> tuple[Array, Array, Array, Array, Array]: ...

class DenseSide:
    """A right side that is packed once, for the operators of any number of left sides."""

    def __init__(self, formula: _Formula, right: Array) -> None: ...
    def against(self, left: Array) -> Operator: ...

class MixedRows:
    """Rows of coordinates and of codes, which are positions in `level_weights`."""

    def __init__(
        self, formula: _Formula, coordinates: Array, codes: Array, level_weights: Array
    ) -> None: ...
    def against(self, left: MixedRows, *, cached: bool = False) -> Operator:
        """Return the operator with these rows on the right, which are packed once if `cached`."""
    def gradient(self, W: Array) -> tuple[float, Array]:
        """Return sum_ij W_ij k_ij, and its slopes in each row's coordinates and level weights."""

STACKED_MATRICES: int

def permuted_products(K: Array, L: Array, permutations: Array) -> Array:
    """Return sum_ij K[i, j, a] L[p_i, p_j, b], as an array of the shape (permutations, a, b)."""

NODE_GROUP: int

class Game:
    """Vectors whose coordinates are grouped into players. csrc/explain/shapley.hpp has the rest."""

    def __init__(
        self, starts: Array, metrics: list[str], scales: Array, transposed: Array, offsets: Array
    ) -> None: ...
    def product_values(
        self,
        query: Array,
        background: Array,
        starts: Array,
        nodes: Array,
        weights: Array,
        reaches: Array,
    ) -> Array: ...
    def permutation_changes(
        self, query: Array, background: Array, formula: _Formula, orders: Array, coefficients: Array
    ) -> Array: ...

def metric_gradients(
    metric: str, queries: Array, S: Array, weights: Array, transposed: Array
) -> Array:
    """Return sum_j S_ij weights_j ds(x_i, z_j)/dx_i, for the metric's sum s."""

class SmallProcess:
    def __init__(
        self,
        formula: _Formula,
        scale: float,
        constant: float,
        transposed: Array,
        factor: Array,
        coefficients: Array,
    ) -> None: ...
    def evaluate(self, queries: Array, gradients: bool) -> Array:
        """Return each query's mean and variance, each followed by its gradient if wanted."""

class SparseSide:
    def __init__(self, formula: _Formula, right: Samples, overlap: float) -> None: ...
    def against(self, left: Samples) -> Operator: ...

class Readout:
    """What to make of a query's sums. The decision values are sign (sum + intercept)."""

    def __init__(
        self,
        answer: Literal["values", "winner", "one_versus_rest", "probabilities"] = "values",
        intercepts: ArrayLike | None = None,
        classes: int = 0,
        sign: float = 1,
        ranks: Array | None = None,
        sigmoids: tuple[Array, Array] | None = None,
    ) -> None: ...

class Expansion:
    def __init__(self, coefficients: Coefficients) -> None: ...
    def predict(self, operator: Operator, readout: Readout) -> Array: ...

class Weights:
    """A matrix with a row for each feature. Sparse queries may have more features, or fewer."""

    def __init__(self, values: Array) -> None: ...
    def predict(self, queries: Samples, readout: Readout) -> Array: ...

def is_canonical(rows: Samples) -> bool:
    """Whether CSR rows are well formed and finite, with rising indices, in types the core reads."""

def nearest(
    operator: Operator,
    offsets: Array,
    count: int,
    progress: Callable[[int, float], None] | None = None,
) -> tuple[Array, Array]: ...
def best_medoid(operator: Operator, samples: Array | None) -> int: ...
def swap_medoids(operator: Operator, medoids: Array) -> tuple[Array, int]: ...
def float32_errors(operator: Operator, coefficients: Coefficients) -> tuple[Array, Array]:
    """Bounds by output and sizes by row, whose product bounds the error of a float32 `apply`."""

def parse_rows(
    text: bytes, n_leading: int, leading_name: str
) -> tuple[Array, Array, Array, Array, Array]: ...
def format_rows(
    leading: Array,
    starts: Array,
    indices: Array,
    values: Array,
    leading_digits: int,
    value_digits: int,
) -> bytes: ...
