"""Splits queries into chunks, so that sparse queries are never all made dense at once."""

from collections.abc import Iterator

import scipy.sparse as sp

from kernelcore._validation.types import Samples

# Rows with more features than this are never made dense.
MAX_DENSE_FEATURES = 4096
# A chunk has at most this many entries, zeros included, which take 32 MB.
_CHUNK_ENTRIES = 2**22


def query_chunks(X: Samples) -> Iterator[tuple[int, Samples]]:
    """Yield the position of each chunk's first row, and the chunk. Only sparse rows are split."""
    may_be_made_dense = sp.issparse(X) and 0 < X.shape[1] <= MAX_DENSE_FEATURES
    if not may_be_made_dense or X.shape[0] <= (step := _CHUNK_ENTRIES // X.shape[1]):
        yield 0, X
        return
    for first in range(0, X.shape[0], step):
        yield first, X[first : first + step]
