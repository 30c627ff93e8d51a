"""The standard kernels of genomics: on aligned sequences, and on gapped k-mers."""

import math
from functools import partial

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import References, derived_from
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._letters import read_sides, require_alphabet
from kernelcore.kernels._string_input import Texts, code_points, texts_of

MAX_DEGREE, MAX_WORD_LENGTH = 1000, 32

# The core's number for each ASCII letter.
_UNKNOWN_BASE = 4
_BASES = np.full(128, _UNKNOWN_BASE, np.uint8)
_BASES[code_points("ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2


@with_descriptions(KERNEL_DESCRIPTIONS)
class WeightedDegree(Kernel):
    """The weighted degree kernel, which compares aligned sequences position by position.

    With `matches(d)` as the number of positions at which both strings have the same word of `d`
    letters, it is ::

        K(s, t) = sum over d = 1, ..., degree of (degree - d + 1) matches(d).

    Some authors divide this by `degree (degree + 1) / 2`, which `normalized()` makes immaterial. It
    is positive definite, and suits signals at known positions, such as splice sites.

    The samples are a sequence of `str`, all of the same length. Any letters will do, and one such
    as N matches only itself. Kernel values are float64.

    {evaluation}

    Parameters
    ----------
    degree : int, default=3
        The greatest length of a word, from 1 to 1,000. The time does not depend on it.
    ignore_case : bool or None, default=None
        {ignore_case}

    See Also
    --------
    Spectrum : Matches words at any position.
    GappedKmer : Does so with gaps, on both strands.

    Examples
    --------
    These agree in 3 letters, and in the one word AC.

    >>> from kernelcore.kernels import WeightedDegree
    >>> WeightedDegree(degree=2)(["ACGT"], ["ACTT"])  # 2 * 3 + 1 * 1
    array([[7.]])
    """

    _traits = Traits(is_thread_safe=True)
    ignore_case: bool | None = False  # for a user's subclass whose constructor lacks it

    def __init__(self, degree: int = 3, *, ignore_case: bool | None = None) -> None:
        self.degree = degree
        self.ignore_case = ignore_case

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        degree = check.integer("degree", self.degree, at_least=1, at_most=MAX_DEGREE)
        left, right = read_sides(self, X, Y, self.ignore_case)
        length = int(right.starts[1])
        sides = _aligned(left, length, "X"), _aligned(right, length, "X" if Y is None else "Y")
        return core.weighted_degree(degree, *sides)


def _aligned(texts: Texts, length: int, name: str) -> Array:
    """Return the letters with a row for each string, all of which must have this length."""
    if (is_other := texts.lengths != length).any():
        raise ValueError(
            f"WeightedDegree needs aligned strings of equal length, but string {is_other.argmax()} "
            f"of {name} has {texts.lengths[is_other.argmax()]} letters where others have {length}. "
            "Cut them to one window, or use Spectrum or GappedKmer."
        )
    return texts.letters.reshape(len(is_other), length)


@with_descriptions(KERNEL_DESCRIPTIONS)
class GappedKmer(Kernel):
    """The gapped k-mer kernel on DNA, which is the kernel of type 0 in LS-GKM.

    A gapped k-mer is a word of `length` letters of which only `k` are specified. Two words that
    differ in `m` positions share `comb(length - m, k)` of them. The kernel is ::

        K(s, t) = sum over the words u of s and v of t with m <= mismatches of comb(length - m, k),

    where, by default, the words of `t` include those of its reverse complement. LS-GKM uses the
    `normalized()` form. One value takes time in proportion to `len(s) * len(t)`.

    With `mismatches >= length - k` it counts all shared gapped k-mers, and is positive definite.
    With fewer, as by default, it can be indefinite, and `is_pds` is False. Learners accept it, but
    the bounds that need a positive definite kernel refuse it.

    The samples are a sequence of `str`, of any lengths. Case is ignored, and U is read as T. Any
    other letter, such as N, matches nothing, not even itself, and so takes one of the mismatches.
    (LS-GKM reads it as A.) A batch in which most letters are such, not counting N, X and gaps,
    raises a `ValueError`. A string of fewer than `length` letters has the value 0 with every
    string. Kernel values are float64.

    {evaluation}

    Parameters
    ----------
    length : int, default=11
        The length of the words, from 1 to 32. It is LS-GKM's `-l`.
    k : int, default=7
        The number of specified letters, from 1 to `length`. It is LS-GKM's `-k`.
    mismatches : int, default=3
        The greatest number of positions in which two words that count may differ, at least 0. A
        value above `length - k` acts as that. It is LS-GKM's `-d`.
    reverse_complement : bool, default=True
        Whether a sequence and its reverse complement count as the same.

    See Also
    --------
    Mismatch : A positive definite kernel for shorter words, over any alphabet.
    WeightedDegree : Compares aligned sequences.

    Examples
    --------
    ACG and ACT share only the gapped 2-mer "AC.". The reverse complement of ACT is AGT, which
    shares none with ACG.

    >>> from kernelcore.kernels import GappedKmer
    >>> GappedKmer(length=3, k=2, mismatches=1)(["ACG"], ["ACT", "CGT"])
    array([[1., 3.]])
    """

    _traits = Traits(is_thread_safe=True)

    def __init__(
        self, length: int = 11, k: int = 7, mismatches: int = 3, reverse_complement: bool = True
    ) -> None:
        self.length = length
        self.k = k
        self.mismatches = mismatches
        self.reverse_complement = reverse_complement

    @property
    def is_pds(self) -> bool:
        """Whether `mismatches >= length - k`, which makes the kernel positive definite.

        Reading it raises a `ValueError` if a parameter is invalid.
        """
        return len(self._weights()) > self.length - self.k

    def _weights(self) -> Array:
        """Check the sizes, and return the weight of each number of mismatches that counts."""
        length = check.integer("length", self.length, at_least=1, at_most=MAX_WORD_LENGTH)
        if (k := check.integer("k", self.k, at_least=1)) > length:
            raise ValueError(f"k must be at most length, which is {length}; got {k}.")
        most = min(check.integer("mismatches", self.mismatches, at_least=0), length - k)
        return np.array([math.comb(length - m, k) for m in range(most + 1)], float)

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        weights, both = self._weights(), check.flag("reverse_complement", self.reverse_complement)
        left = right = self._sequences(X, checked=True)
        if Y is not None:  # A model's strings were checked when it was fitted.
            read = partial(self._sequences, checked=not isinstance(Y, References))
            right = derived_from(Y, core.DnaSequences, read)
        return core.gapped_kmer(self.length, weights, both, left, right, self.is_pds)

    def _sequences(self, X: Samples, *, checked: bool) -> core.DnaSequences:
        texts, remedy = texts_of(X, self), "Use Mismatch with an alphabet, or Spectrum."
        if checked:
            require_alphabet(texts, "ACGTU", "GappedKmer", remedy)
        return core.DnaSequences(_BASES.take(texts.letters, mode="clip"), texts.starts)
