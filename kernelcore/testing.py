"""Property tests for your own kernel. This module needs Hypothesis.

def test_my_kernel():
    check_kernel(my_function, vectors())
"""

from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kernelcore import mercer
from kernelcore._samples import as_collection, count_of, take
from kernelcore._types import Array, Samples
from kernelcore.kernels import Custom, Kernel

__all__ = ["assert_conforms", "check_kernel", "graphs", "strings", "vectors"]

_BATCH = 12


def vectors(
    features: int | None = None, low: float = -3, high: float = 3
) -> st.SearchStrategy[Array]:
    """Batches of rows with values in [low, high]; of 1 to 5 features, unless that is given."""
    width = st.integers(1, 5) if features is None else st.just(features)
    # Tiny values would test underflow, not the kernel.
    values = st.floats(low, high).map(lambda x: min(max(round(x, 6), low), high))
    return arrays(
        np.float64, st.tuples(st.integers(1, _BATCH), width), elements=values, fill=st.nothing()
    )


def strings(alphabet: str = "ACGT", max_length: int = 12) -> st.SearchStrategy[list[str]]:
    """Batches of strings, empty ones included."""
    return st.lists(st.text(alphabet, max_size=max_length), min_size=1, max_size=_BATCH)


def graphs(max_nodes: int = 6, labels: int = 3) -> st.SearchStrategy[list[tuple[Array, Array]]]:
    """Batches of undirected graphs, as pairs (adjacency, labels)."""

    def with_nodes(n: int) -> st.SearchStrategy[tuple[Array, Array]]:
        edges = arrays(np.int64, (n, n), elements=st.integers(0, 1), fill=st.nothing())
        return st.tuples(
            edges.map(lambda A: np.triu(A, 1) + np.triu(A, 1).T),
            arrays(np.int64, n, elements=st.integers(0, labels - 1)),
        )

    return st.lists(st.integers(1, max_nodes).flatmap(with_nodes), min_size=1, max_size=_BATCH // 2)


def check_kernel(
    kernel: Any, samples: st.SearchStrategy[Any] | None = None, *, max_examples: int = 100
) -> None:
    """Search for a batch on which `assert_conforms` fails, and raise its AssertionError.

    `samples` is a strategy for batches, `vectors()` by default. The search is the same on every
    run.
    """

    @settings(
        max_examples=max_examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(vectors() if samples is None else samples)
    def conforms(X: Samples) -> None:
        assert_conforms(kernel, X)

    conforms()


def assert_conforms(kernel: Any, X: Samples) -> None:
    """Assert that a kernel object, or a function of two batches, behaves as a kernel on X.

    Its Gram matrix must be symmetric and positive semi-definite; its diagonal, blocks and products
    must agree with that matrix; and a value must not depend on the other samples in a batch.
    """
    k = kernel if isinstance(kernel, Kernel) else Custom(kernel)
    X = as_collection(X)
    K, operator, count = k(X), k.operator(X), count_of(X)
    if not (verdict := mercer.check(K)):
        raise AssertionError(f"The Gram matrix is {verdict}. The witness is {verdict.witness}.")

    tolerance = (1e-4 if K.dtype == np.float32 else 1e-11) * count * np.abs(K).max()
    head, tail = np.arange((count + 1) // 2), np.arange(count // 2, count)[::-1]
    vector = np.cos(np.arange(count))
    comparisons = {
        "diag(X)": (k.diag(X), K.diagonal()),
        "a block of the operator": (operator.block(tail, head), K[np.ix_(tail, head)]),
        "a product with the operator": (operator @ vector, K @ vector),
        "k on two parts of X": (k(take(X, head), take(X, tail)), K[np.ix_(head, tail)]),
    }
    for name, (found, expected) in comparisons.items():
        if not (difference := np.abs(found - expected).max()) <= tolerance:
            raise AssertionError(f"{name} differs from k(X) by {difference:.3g}.")
