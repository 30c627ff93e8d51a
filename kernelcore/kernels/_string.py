"""Kernels on sequences of `str`. A letter is a Unicode code point."""

import math
from abc import abstractmethod

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._letters import warn_of_alphabet, warn_of_case
from kernelcore.kernels._rows import bind_features, count_rows
from kernelcore.kernels._texts import Texts, as_strings, code_points, word_numbers
from kernelcore.kernels._unit import Unit

MOST_NEIGHBOURS = 10**5
MOST_MISMATCH_FEATURES = 2 * 10**8
MOST_SUBSEQUENCE_LENGTH = 100


class _WordCounts(Kernel):
    @abstractmethod
    def _counts(self, texts: Texts) -> sp.csr_array: ...

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        left = as_strings(X, self)
        texts = Texts.of(left if Y is None else left + as_strings(Y, self))
        counts = self._counts(texts)
        self._check_letters((texts,) if Y is None else texts.split(len(left)))
        return bind_features(counts, None if Y is None else len(left))

    def _check_letters(self, sides: tuple[Texts, ...]) -> None:
        """Warns of letters that match nothing. Of two sides, the first holds the queries."""
        if len(sides) == 2:
            warn_of_case(*sides)


class Spectrum(_WordCounts):
    """k(s, t) = sum over words w of k letters of (count of w in s) (count of w in t)"""

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def _counts(self, texts: Texts) -> sp.csr_array:
        k = check.whole("k", self.k, at_least=1)
        positions, bounds = texts.word_starts(k)
        numbers, bound = word_numbers(texts.letters, k) if len(positions) else (positions, 1)
        return count_rows(numbers[positions], bounds, bound)


class Mismatch(_WordCounts):
    """The spectrum kernel, with a word counting for all words of `alphabet` within m substitutions.

    The alphabet is a parameter so that a value never depends on the other strings. A letter outside
    it, such as N in DNA, matches nothing and so takes one of the m substitutions.
    """

    def __init__(self, k: int = 5, m: int = 1, alphabet: str = "ACGT") -> None:
        self.k = k
        self.m = m
        self.alphabet = alphabet

    def _counts(self, texts: Texts) -> sp.csr_array:
        k = check.whole("k", self.k, at_least=1, at_most=62)
        m = min(k, check.whole("m", self.m, at_least=0))
        if not isinstance(self.alphabet, str) or not self.alphabet:
            raise ValueError(f"alphabet must be a str of letters; got {self.alphabet!r}.")
        alphabet = np.unique(code_points(self.alphabet))
        base, words = len(alphabet), np.maximum(texts.lengths - k + 1, 0)
        neighbours = sum(math.comb(k, j) * max(base - 1, 1) ** j for j in range(m + 1))
        if (
            neighbours > MOST_NEIGHBOURS
            or neighbours * int(words.sum()) > MOST_MISMATCH_FEATURES
            or base**k > 2**62
        ):
            raise ValueError(
                f"{self!r} gives each of {words.sum()} words {neighbours} neighbours. The "
                f"limit is {MOST_NEIGHBOURS} for a word, {MOST_MISMATCH_FEATURES:.0e} in all, and "
                "len(alphabet)^k <= 2^62. Lower m or k."
            )
        codes = self._codes(texts.letters, alphabet)
        most = np.minimum(neighbours * words, base**k)
        rows = core.mismatch_counts(k, m, base, codes, texts.starts, most)
        return sp.csr_array(rows, (len(words), base**k))

    def _codes(self, letters: Array, alphabet: Array) -> Array:
        """Each letter's position in the alphabet, or -1."""
        codes = np.searchsorted(alphabet, letters).clip(max=len(alphabet) - 1)
        return np.where(alphabet[codes] == letters, codes, -1)

    def _check_letters(self, sides: tuple[Texts, ...]) -> None:
        alphabet = code_points(self.alphabet)
        if not any(warn_of_alphabet(side, alphabet, self.k) for side in sides):
            super()._check_letters(sides)


class Subsequence(Kernel):
    """The features are the subsequences of exactly `length` letters, gaps allowed.

    An occurrence weighs decay^(letters that it spans), for 0 < decay <= 1. One value takes time in
    proportion to `length` and the lengths of both strings.
    """

    def __init__(self, length: int = 3, decay: float = 0.5) -> None:
        self.length = length
        self.decay = decay

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        operator, left, right = self._scaled(X, Y)
        with np.errstate(over="ignore"):
            return core.rescaled(operator, np.exp2(left), np.exp2(right))

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        operator, left, right = self._scaled(X, Y)
        return Unit.of(operator, square=Y is None).grown(left * math.log(2), right * math.log(2))

    def _scaled(self, X: Samples, Y: Samples | None) -> tuple[core.Operator, Array, Array]:
        """The kernel with each string's features divided by 2^scale, and both sides' scales."""
        length = check.whole("length", self.length, at_least=1, at_most=MOST_SUBSEQUENCE_LENGTH)
        decay = check.real("decay", self.decay, above=0, at_most=1)

        def side(texts: Texts) -> tuple[core.WeightedTexts, Array]:
            # The core counts gaps only. So the features of a string with n letters add up to at
            # least 1, and to at most C(n, length) and n / (1 - decay)^(length - 1).
            n = np.maximum(texts.lengths, length)
            most = gammaln(n + 1) - gammaln(n - length + 1) - gammaln(length + 1)
            if decay < 1:
                most = np.minimum(most, np.log(n) - (length - 1) * math.log1p(-decay))
            halvings = np.ceil(np.maximum(most / math.log(2) - 450, 0) / length)
            weighted = core.WeightedTexts(texts.letters, texts.starts, np.exp2(-halvings))
            return weighted, length * (halvings + math.log2(decay))

        queries = Texts.of(as_strings(X, self))
        left = right = side(queries)
        if Y is not None:
            references = Texts.of(as_strings(Y, self))
            warn_of_case(queries, references)
            right = side(references)
        return core.subsequence(length, decay, left[0], right[0]), left[1], right[1]
