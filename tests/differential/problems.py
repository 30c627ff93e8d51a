"""A problem drawn from a seed: data, a kernel, and the reference Gram matrices."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from differential import data
from differential.checks import ignores_translations
from differential.data import pick
from differential.rounding import EPS32, Gram

from kernelcore.kernels import (
    RBF,
    Chi2,
    Constant,
    Kernel,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
)

# Lower seeds never draw a large problem, so that the quick run stays quick.
FIRST_LARGE_SEED = 1000


@dataclass(frozen=True)
class Requirements:
    """What a learner, or the check of it, can take. Half of its cases have a `hard` shape."""

    hard: tuple[str, ...] = tuple(data.SHAPES)
    weights: bool = True
    indefinite: bool = True
    gamma_scale: bool = True
    max_rows: int = max(data.MANY_ROWS)
    large_rows: tuple[int, ...] = tuple(data.MANY_ROWS)
    large_fraction: float = 0.02


@dataclass(frozen=True)
class Problem:
    """X and `queries` hold in float64 exactly what the learner gets in `dtype` and `layout`."""

    shape: str
    dtype: str
    layout: str
    X: np.ndarray
    queries: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    sample_weight: np.ndarray | None
    kernel: Kernel
    kernel_parameters: dict
    # The learners that were fitted, for the description of a failure.
    fitted: list = field(default_factory=list)

    def __str__(self):
        return (
            f"{self.shape} data, {self.X.shape[0]} x {self.X.shape[1]}, "
            f"{len(self.queries)} queries, {self.dtype}, {self.layout}, "
            f"classes of {np.bincount(self.labels).tolist()}, "
            f"{'no ' if self.sample_weight is None else ''}weights, {self.kernel!r}, {self.fitted}"
        )

    @property
    def weights(self):
        return np.ones(len(self.X)) if self.sample_weight is None else self.sample_weight

    @property
    def precomputed(self):
        return self.kernel_parameters["kernel"] == "precomputed"

    @property
    def definite(self):
        return not isinstance(self.kernel, Sigmoid)

    @property
    def linear(self):
        """Whether the learner knows that the kernel is linear, and so could centre the data."""
        return isinstance(self.kernel, Linear) and not self.precomputed

    @cached_property
    def gram(self):
        return self._against_training(self.X)

    @cached_property
    def query_gram(self):
        return self._against_training(self.queries)

    @cached_property
    def query_diagonal(self):
        """k(x, x) for each query."""
        batches = np.array_split(self.queries, -(-len(self.queries) // 16))
        grams = [Gram.of(self.kernel, batch, batch) for batch in batches]
        return Gram(
            np.concatenate([gram.values.diagonal() for gram in grams]),
            np.concatenate([gram.errors.diagonal() for gram in grams]),
        )

    def reweighted(self, sample_weight):
        """The same problem with other weights. It shares the Gram matrices."""
        other = replace(self, sample_weight=sample_weight)
        vars(other).update(gram=self.gram, query_gram=self.query_gram)
        return other

    @cached_property
    def centred(self):
        """The same problem for a learner that ignores translations, with less rounding."""
        if not self.linear:
            return self
        return self.translated(np.median(self.X, axis=0))

    @property
    def input_noise(self):
        """What a user's float32 kernel, computed to a few units, can do to an eigenvalue."""
        float32 = self.precomputed and self.dtype == "float32"
        return 8 * EPS32 * np.abs(self.gram.values.diagonal()).sum() * float32

    def translated(self, origin):
        return replace(self, X=self.X - origin, queries=self.queries - origin)

    def as_fitted(self, model):
        """The same problem around the origin to which the model has moved a linear term.

        The model's working intercepts refer to that origin. No other term that is drawn depends
        on it.
        """
        kernel = model._expansion().kernel
        for term in [kernel, *kernel.get_params().values()]:
            if hasattr(term, "origin"):
                assert ignores_translations(model), "the origin matters to this learner"
                return self.translated(np.bincount(term.columns, term.origin, self.X.shape[1]))
        return self

    def training_input(self):
        return self._as_input(self.gram.values if self.precomputed else self.X)

    def query_input(self, rows=slice(None)):
        return self._as_input((self.query_gram.values if self.precomputed else self.queries)[rows])

    def _as_input(self, values):
        return data.in_layout(values.astype(self.dtype), self.layout)

    def _against_training(self, rows):
        gram = Gram.of(self.kernel, rows, self.X)
        if self.precomputed and self.dtype == "float32":
            rounded = gram.values.astype(np.float32).astype(float)
            return Gram(rounded, gram.errors + EPS32 * np.abs(rounded))
        return gram


def draw_problem(rng, requirements, seed):
    large = rng.random() < requirements.large_fraction and seed >= FIRST_LARGE_SEED
    shape = pick(rng, pick(rng, [data.SHAPES, requirements.hard]))
    sizes, queries = pick(rng, [data.FEW_ROWS, data.ROWS, data.ROWS]), data.QUERIES
    if large and requirements.max_rows >= min(data.MANY_ROWS):
        sizes = requirements.large_rows
    elif shape == "padded":  # Wide rows are where float32 rounds most, so reach its thresholds.
        sizes, queries = [48, 199, 200, 201], [255, 256, 400, 400]
    n = pick(rng, [n for n in sizes if n <= requirements.max_rows])
    labels = data.draw_labels(rng, n + pick(rng, queries), n)
    form = pick(rng, ["name", "name", "name", "object", "expression", "precomputed"])
    # These shapes make dot products cancel.
    if shape in ("offset", "padded", "outlier") and rng.random() < 0.6:
        form = "dot product"
    # The reference is slow on wide rows, except for dot products.
    wide = n <= (201 if form == "dot product" else 49)
    rows = data.draw_rows(rng, shape, labels, n, wide=wide)
    targets = np.sin(rows[:n, -1]) + labels[:n] + pick(rng, [0, 0.3]) * rng.normal(size=n)
    weights = data.draw_weights(rng, n) if requirements.weights else None

    layout = pick(rng, data.LAYOUTS)
    if layout == "DataFrame" and rows.shape[1] >= min(data.MANY_FEATURES):
        layout = "C"  # scikit-learn's validation is slow on wide tables.
    dtype = pick(rng, ["float64", "float64", "float64", "float32", "float32", "int64"])
    if form == "precomputed":
        layout = "C" if layout == "CSR" else layout
        dtype = "float64" if dtype == "int64" else dtype
    rows = (rows.round() if dtype == "int64" else rows).astype(dtype).astype(float)
    X, queries = rows[:n], rows[n:]
    if len(queries) > 2:
        queries[-2:] = X[:2]

    kernel, parameters = draw_kernel(rng, rows, n, weights, form, requirements)
    return Problem(
        shape, dtype, layout, X, queries, labels[:n], targets, weights, kernel, parameters
    )


def draw_kernel(rng, rows, training, weights, form, requirements):
    """A kernel object for the reference, and the parameters that tell a learner the same."""
    X = rows[:training]
    squares = ((X - np.median(X, axis=0)) ** 2).sum(axis=1)
    factor = pick(rng, [0.05, 1, 1, 10])
    # Medians suit the bulk of the rows, and leave an outlier far away.
    gamma = factor / (float(np.median(squares)) or 1)
    dot_gamma = min(factor, 1) / (float(np.median((X**2).sum(axis=1))) or 1)
    polynomial = Polynomial(pick(rng, [2, 3]), dot_gamma, pick(rng, [0.0, 1.0]))
    if form == "precomputed":
        kernel = pick(rng, [Linear(), RBF(gamma), RBF(gamma), Polynomial(2, dot_gamma, 1.0)])
        return kernel, {"kernel": "precomputed"}
    if form == "expression":
        expressions = [
            RBF(gamma) + dot_gamma * Linear(),
            RBF(gamma) * polynomial,
            3.0 * RBF(gamma) + Constant(2.0),
            (dot_gamma * Linear() + Constant(1.0)) ** 2,
            polynomial.normalized(),
            RBF(gamma).on([0]) + Matern(gamma**-0.5, pick(rng, [0.5, 1.5, 2.5])),
        ]
        kernel = pick(rng, expressions)
        return kernel, {"kernel": kernel}

    named = {
        "linear": Linear(),
        "rbf": RBF(gamma),
        "poly": polynomial,
        "laplacian": Laplacian((gamma / X.shape[1]) ** 0.5),
        "cosine": Linear().normalized(),
        "sigmoid": Sigmoid(dot_gamma, pick(rng, [-1.0, 0.5])),
        "chi2": Chi2(factor / X.shape[1]),
    }
    names = ["linear"] * 4 + ["rbf"] * 4 + ["poly", "poly", "laplacian", "cosine"]
    names += ["sigmoid"] * requirements.indefinite + ["chi2"] * bool(rows.min() >= 0)
    name = pick(rng, ["linear", "linear", "poly"] if form == "dot product" else names)
    kernel = named[name]
    if form == "object":
        return kernel, {"kernel": kernel}
    constants = [key for key in ("gamma", "degree", "coef0") if hasattr(kernel, key)]
    parameters = {"kernel": name} | {key: getattr(kernel, key) for key in constants}
    if name == "rbf" and requirements.gamma_scale and rng.random() < 0.4:
        shifted = X - X[0, 0]
        mean = np.average(shifted.mean(axis=1), weights=weights)
        variance = np.average(((shifted - mean) ** 2).mean(axis=1), weights=weights)
        deviations = X - X[0] - np.average(X - X[0], axis=0, weights=weights)
        variance = min(variance, 10 * np.average((deviations**2).mean(axis=1), weights=weights))
        kernel = RBF(1 / (X.shape[1] * variance) if variance else 1.0)
        parameters["gamma"] = "scale"
    return kernel, parameters
