"""Every kind of validated samples answers the same calls, with the same rows."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram

from kernelcore._backends.chunks import Chunks, KeptChunks
from kernelcore._validation.kinds import GramRows
from kernelcore._validation.samples import (
    as_vectors,
    gathered,
    map_chunks,
    num_samples,
    sum_chunks,
    take,
)
from kernelcore.kernels import RBF
from kernelcore.kernels._functions import Precomputed

K = plain_gram(RBF(), np.random.default_rng(0).normal(size=(23, 2)))
LAZY = da.from_array(K, ((5, 0, 1, 4, 4, 4, 5), 10))
KINDS = {
    "array": lambda: K,
    "precomputed": lambda: GramRows.of(K),
    "streamed": lambda: Chunks(LAZY, as_vectors),
    "kept": lambda: KeptChunks(LAZY, as_vectors),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_a_length_rows_and_chunks(kind):
    X, positions, weights = KINDS[kind](), np.array([22, 3, 5, 3]), np.arange(23.0)
    assert num_samples(X) == 23
    assert_array_equal(take(X, positions), K[positions])
    assert_array_equal(gathered(X), K)
    assert_array_equal(np.concatenate(map_chunks(np.negative, X)), -K)
    total = sum_chunks(lambda rows, w, factor: factor * w @ rows, X, weights, 2.0)
    assert_allclose(total, 2 * weights @ K)


def test_a_subset_of_precomputed_samples_keeps_its_indices():
    subset = take(take(GramRows.of(K), np.array([20, 4, 9, 7])), np.array([3, 0]))
    assert_array_equal(Precomputed()._bind(subset, None).block(), K[np.ix_([7, 20], [7, 20])])
    assert_array_equal(Precomputed()._bind(K[:3], subset).block(), K[:3, [7, 20]])
