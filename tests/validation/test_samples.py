"""Validation of samples, and the fast path by which well-formed ones skip scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore.kernels import Custom


@pytest.mark.parametrize(
    ("indices", "indptr", "canonical"),
    [
        ([1, 2, 0, 3], [0, 2, 2, 4], True),
        ([1, 2, 2, 3], [0, 0, 2, 4], True),
        ([1, 1, 0, 3], [0, 2, 2, 4], False),
        ([0, 1, 3, 2], [0, 2, 2, 4], False),
        ([1, 2, 0, 4], [0, 2, 2, 4], False),
        ([1, 2, -1, 3], [0, 2, 2, 4], False),
        ([0, 1, 2, 3], [0, 3, 2, 4], False),
        ([0, 1, 2, 3], [0, 9, 2, 4], False),
    ],
)
def test_only_canonical_sparse_rows_skip_the_full_check(target, indices, indptr, canonical):
    rows = sp.csr_array((3, 4))
    rows.data, rows.indices, rows.indptr = np.ones(4), np.array(indices), np.array(indptr)
    assert core.is_canonical(rows) == canonical


def test_a_list_of_arrays_without_axes_reaches_a_function_as_it_is():
    kernel = Custom(np.outer)
    assert kernel([np.array(1.0), np.array(2.0)]).tolist() == [[1, 2], [2, 4]]
