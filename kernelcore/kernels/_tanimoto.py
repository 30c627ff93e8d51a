"""The Tanimoto kernel on bits, and MinMax on counts."""

from functools import cached_property
from numbers import Real

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._runtime.slices import slices
from kernelcore._validation.references import derived_from
from kernelcore._validation.samples import as_collection, as_vectors
from kernelcore._validation.tables import is_pandas
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._rows import Compressed, Formula, RowsSide, require_same_width

# Sparse rows of bits are packed if that takes at most this many bits for each one that is set.
# Wider rows, such as unfolded fingerprints, are faster and smaller in the sparse engine.
_MAX_BITS_PER_NONZERO = 512
# Dense rows are examined in chunks of this many entries, so that no temporary is as large as they.
_CHUNK_ENTRIES = 2**20


@with_descriptions(KERNEL_DESCRIPTIONS)
class Tanimoto(Kernel):
    """The Tanimoto kernel on molecular fingerprints, and on other rows of bits or counts.

    For rows of values that are at least 0, it is ::

        k(x, z) = sum_i min(x_i, z_i) / sum_i max(x_i, z_i).

    On bits this is the Tanimoto or Jaccard coefficient: the number of bits that both rows have,
    over the number that either has. On counts it is also called MinMax. Both agree with RDKit. The
    kernel is positive definite and has no parameters. A row of zeros has the value 0 with every
    row, including itself.

    The samples are rows of booleans, integers or floats, dense or sparse, with one column for each
    bit. Unpack bytes of eight bits with `numpy.unpackbits` first. A negative value raises a
    `ValueError`. Bits are packed into words, and a model keeps its samples in their own type.
    Kernel values are float32 if all the samples are, and otherwise float64.

    {evaluation}

    See Also
    --------
    WeisfeilerLehman : A kernel on the molecular graphs themselves.

    Examples
    --------
    >>> from kernelcore.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 0, 0]], [[0, 1, 1, 1], [3, 1, 0, 0], [0, 0, 0, 0]])
    array([[0.25, 0.5 , 0.  ]])
    """

    _traits = Traits(is_thread_safe=True)

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        left = right = _Fingerprints(X, "X")
        if Y is not None:
            right = derived_from(Y, _Fingerprints, lambda samples: _Fingerprints(samples, "Y"))
        require_same_width(left.width, right.width)
        # On bits both engines divide the same integers, so a value does not depend on the choice.
        float32 = left.is_float32 and right.is_float32
        if right.is_worth_packing and right.bits is not None and left.bits is not None:
            return core.tanimoto(left.bits, right.bits, float32)
        minus_distance = right.distances.against(left.counts)
        return core.min_max(minus_distance, left.totals, right.totals, float32)

    def _max_diagonal(self) -> float:
        return 1.0


def _reject_objects(X: Samples, name: str) -> None:
    """Refuse RDKit's objects, which may have 2^32 bits, and text, which reads as numbers."""
    if isinstance(X, list):
        others = (row for row in X if not isinstance(row, list | tuple | np.ndarray))
    elif not sp.issparse(X) and (table := np.asarray(X)).dtype.kind in "OSU":
        others = (value for value in table.flat if not isinstance(value, Real | np.bool_))
    else:
        return
    for other in others:
        raise ValueError(
            f"Tanimoto expects {name} to be rows of numbers, not {type(other).__name__}. In RDKit, "
            "a generator's GetFingerprintAsNumPy or GetCountFingerprintAsNumPy gives such a row."
        )


class _Fingerprints:
    """Validated rows, and the forms that the two engines read, each computed on first use."""

    def __init__(self, X: Samples, name: str) -> None:
        X = as_collection(X, name)
        _reject_objects(X, name)
        rows: Samples = np.asarray(X) if is_pandas(X) else X
        are_integers = isinstance(rows, np.ndarray) and rows.dtype.kind in "biu"
        is_ready = are_integers and rows.ndim == 2 and rows.size
        self._rows: Samples = rows if is_ready else as_vectors(X, name)
        values = self._rows.data if sp.issparse(self._rows) else self._rows
        if values.dtype.kind in "if" and (least := values.min(initial=0)) < 0:
            raise ValueError(
                "Tanimoto expects bits or counts >= 0. "
                f"Negative values in data: {name} contains {least:g}."
            )
        (count, self.width), self.is_float32 = self._rows.shape, values.dtype == np.float32
        self.is_worth_packing = count * self.width <= _MAX_BITS_PER_NONZERO * values.size

    def _chunks(self) -> list[slice]:
        return slices(len(self._rows), _CHUNK_ENTRIES // self.width)

    @cached_property
    def bits(self) -> core.PackedBits | None:
        """The packed rows, or None if they hold any value but 0 and 1."""
        rows = self._rows
        packed = np.zeros((rows.shape[0], -(-self.width // 64) * 8), np.uint8)
        if sp.issparse(rows):
            if not ((rows.data == 0) | (rows.data == 1)).all():
                return None
            owners, columns = rows.nonzero()
            np.bitwise_or.at(packed, (owners, columns // 8), (128 >> columns % 8).astype(np.uint8))
        else:
            for part in self._chunks():
                chunk = rows[part]
                is_set = chunk if chunk.dtype.kind in "biu" else chunk != 0
                if (chunk.max() > 1) if is_set is chunk else (chunk != is_set).any():
                    return None
                packed[part, : -(-self.width // 8)] = np.packbits(is_set, 1)
        return core.PackedBits(packed.view(np.uint64))

    @cached_property
    def counts(self) -> sp.csr_array:
        if sp.issparse(self._rows):
            return sp.csr_array(self._rows, dtype=np.float64)
        chunks = (self._rows[part] for part in self._chunks())
        parts = [sp.csr_array(Compressed.of(each), each.shape, np.float64) for each in chunks]
        return parts[0] if len(parts) == 1 else sp.vstack(parts, format="csr")

    @cached_property
    def totals(self) -> Array:
        lengths = np.diff(self.counts.indptr)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        return np.bincount(owners, self.counts.data, len(lengths))

    @cached_property
    def distances(self) -> RowsSide:
        return RowsSide(Formula("minus_manhattan"), self.counts)
