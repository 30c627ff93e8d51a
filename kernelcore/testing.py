"""Property-based tests for your own kernel.

This module needs Hypothesis, which the package's `testing` extra installs, and must be imported by
name. `check_kernel` searches for samples on which a function does not behave as a kernel. It draws
them from a strategy such as `vectors`, `strings` or `graphs` ::

    from kernelcore.testing import check_kernel, vectors

    def test_my_kernel():
        check_kernel(my_function, vectors())
"""

from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kernelcore import mercer
from kernelcore._validation.samples import as_collection, num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Custom, Kernel

__all__ = ["assert_conforms", "check_kernel", "graphs", "strings", "vectors"]

_MAX_BATCH_SIZE = 12


def vectors(
    features: int | None = None, low: float = -3, high: float = 3
) -> st.SearchStrategy[Array]:
    """Make a Hypothesis strategy for batches of rows of numbers.

    Hypothesis checks the arguments when the strategy is first drawn from, and raises its
    `InvalidArgument` if, for example, `low` exceeds `high`.

    Parameters
    ----------
    features : int or None, default=None
        The number of columns, at least 1. With None, each batch has from 1 to 5.
    low : float, default=-3
        The least value, a finite number. Use 0 for a kernel on histograms.
    high : float, default=3
        The greatest value, a finite number that is at least `low`.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        A strategy for float64 arrays of 1 to 12 rows. The values are rounded to six decimals, so
        that tiny ones do not cause underflow, and lie in `[low, high]`.

    See Also
    --------
    check_kernel : Tests a kernel on the batches of a strategy.

    Examples
    --------
    >>> from kernelcore.kernels import Chi2
    >>> from kernelcore.testing import check_kernel, vectors
    >>> check_kernel(Chi2(), vectors(features=4, low=0), max_examples=20)
    """
    width = st.integers(1, 5) if features is None else st.just(features)
    # Tiny values would test underflow, not the kernel.
    values = st.floats(low, high).map(lambda x: min(max(round(x, 6), low), high))
    return arrays(
        np.float64,
        st.tuples(st.integers(1, _MAX_BATCH_SIZE), width),
        elements=values,
        fill=st.nothing(),
    )


def strings(alphabet: str = "ACGT", max_length: int = 12) -> st.SearchStrategy[list[str]]:
    """Make a Hypothesis strategy for batches of strings.

    Parameters
    ----------
    alphabet : str, default="ACGT"
        The letters that the strings are made of.
    max_length : int, default=12
        The greatest number of letters in a string, at least 0.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        A strategy for lists of 1 to 12 strings, empty strings included.

    See Also
    --------
    check_kernel : Tests a kernel on the batches of a strategy.

    Examples
    --------
    >>> from kernelcore.kernels import Spectrum
    >>> from kernelcore.testing import check_kernel, strings
    >>> check_kernel(Spectrum(k=2), strings("ab", max_length=8), max_examples=20)
    """
    return st.lists(st.text(alphabet, max_size=max_length), min_size=1, max_size=_MAX_BATCH_SIZE)


def graphs(max_nodes: int = 6, labels: int = 3) -> st.SearchStrategy[list[tuple[Array, Array]]]:
    """Make a Hypothesis strategy for batches of undirected graphs with labelled nodes.

    Parameters
    ----------
    max_nodes : int, default=6
        The greatest number of nodes in a graph, at least 1. Every graph has a node.
    labels : int, default=3
        The number of possible labels, at least 1. They are the integers from 0 to `labels - 1`.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        A strategy for lists of 1 to 6 pairs `(adjacency, labels)` of integer arrays. An adjacency
        matrix is symmetric, holds 0 and 1, and has zeros on its diagonal. The graphs need not be
        connected.

    See Also
    --------
    check_kernel : Tests a kernel on the batches of a strategy.

    Examples
    --------
    >>> from kernelcore.kernels import ShortestPath
    >>> from kernelcore.testing import check_kernel, graphs
    >>> check_kernel(ShortestPath(), graphs(max_nodes=4), max_examples=20)
    """

    def with_nodes(n: int) -> st.SearchStrategy[tuple[Array, Array]]:
        edges = arrays(np.int64, (n, n), elements=st.integers(0, 1), fill=st.nothing())
        return st.tuples(
            edges.map(lambda A: np.triu(A, 1) + np.triu(A, 1).T),
            arrays(np.int64, n, elements=st.integers(0, labels - 1)),
        )

    return st.lists(
        st.integers(1, max_nodes).flatmap(with_nodes), min_size=1, max_size=_MAX_BATCH_SIZE // 2
    )


def check_kernel(
    kernel: Any, samples: st.SearchStrategy[Any] | None = None, *, max_examples: int = 100
) -> None:
    """Search for a batch of samples on which a kernel fails `assert_conforms`.

    Hypothesis draws the batches, and reduces one that fails to a small counter-example. The search
    is the same on every run. If it finds no failure the function returns None, which is evidence
    for the kernel but not a proof. Exceptions that the kernel raises reach you unchanged.

    Parameters
    ----------
    kernel : Kernel or callable
        A kernel object, or a function from two batches of samples to the matrix of their kernel
        values.
    samples : hypothesis.strategies.SearchStrategy or None, default=None
        A strategy for non-empty batches of samples that the kernel takes, such as `strings()` or
        `graphs()`. None means `vectors()`, which includes negative values.
    max_examples : int, default=100
        The greatest number of batches to try before the kernel passes, at least 1.

    Raises
    ------
    AssertionError
        If a batch fails. The message says which property does not hold, and a note on the
        exception shows the batch.
    ValueError
        If the kernel refuses a batch or its own parameters, or if a function returns the wrong
        shape or values that are not finite real numbers.

    See Also
    --------
    assert_conforms : The test that each batch must pass.
    kernelcore.mercer.check : Tests one Gram matrix, and returns the outcome.

    Examples
    --------
    The histogram intersection is a kernel on values that are at least 0, but not on negative ones.

    >>> import numpy as np
    >>> from kernelcore.testing import check_kernel, vectors
    >>> def intersection(A, B):
    ...     return np.minimum(A[:, None], B[None]).sum(axis=2)
    >>> check_kernel(intersection, vectors(low=0))
    >>> try:
    ...     check_kernel(intersection, vectors(low=-3))
    ... except AssertionError as error:
    ...     print(str(error).partition(":")[0])
    The Gram matrix is NOT positive semi-definite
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
    """Assert that a kernel object, or a function of two batches, behaves as a kernel on `X`.

    The Gram matrix `K = k(X)` must be symmetric and positive semi-definite, as
    `kernelcore.mercer.check` tests it. The diagonal `k.diag(X)`, a block of `k.operator(X)` and a
    product with that operator must agree with `K`. So must the kernel on two parts of `X`, because
    a value must not depend on the other samples in a batch.

    Values agree if they differ by at most `1e-11 * n_samples * abs(K).max()`. For float32, the
    factor is 1e-4 in place of 1e-11.

    Parameters
    ----------
    kernel : Kernel or callable
        A kernel object, or a function from two batches of samples to the matrix of their kernel
        values.
    X : array-like, sparse matrix or sequence of n_samples samples
        At least one sample of the kind that the kernel takes: rows of numbers, strings or graphs.
        The whole Gram matrix is stored, so keep the batch small.

    Raises
    ------
    AssertionError
        If one of the properties does not hold. The message says which.
    ValueError
        If the samples or the kernel's parameters are invalid, or if a function returns the wrong
        shape or values that are not finite real numbers.

    See Also
    --------
    check_kernel : Runs this test on many generated batches.

    Examples
    --------
    >>> from kernelcore.kernels import RBF
    >>> from kernelcore.testing import assert_conforms
    >>> assert_conforms(RBF(), [[0], [1], [2]])

    A function that centres each batch is not a kernel, since its values depend on the batch.

    >>> def centred(A, B):
    ...     return (A - A.mean(axis=0)) @ (B - B.mean(axis=0)).T
    >>> assert_conforms(centred, [[0], [1], [2]])
    Traceback (most recent call last):
        ...
    AssertionError: a block of the operator differs from k(X) by 0.75.
    """
    k = kernel if isinstance(kernel, Kernel) else Custom(kernel)
    X = as_collection(X)
    K, operator, count = k(X), k.operator(X), num_samples(X)
    if not (result := mercer.check(K)):
        raise AssertionError(f"The Gram matrix is {result}. The witness is {result.witness}.")

    tolerance = (1e-4 if K.dtype == np.float32 else 1e-11) * count * np.abs(K).max()
    head, tail = np.arange((count + 1) // 2), np.arange(count // 2, count)[::-1]
    vector = np.cos(np.arange(count))
    comparisons = {
        "diag(X)": (k.diag(X), K.diagonal()),
        "a block of the operator": (operator.block(tail, head), K[np.ix_(tail, head)]),
        "a product with the operator": (operator @ vector, K @ vector),
        "k on two parts of X": (k(take(X, head), take(X, tail)), K[np.ix_(head, tail)]),
    }
    for name, (actual, expected) in comparisons.items():
        if not (difference := np.abs(actual - expected).max()) <= tolerance:
            raise AssertionError(f"{name} differs from k(X) by {difference:.3g}.")
