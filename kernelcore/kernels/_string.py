"""Kernels on sequences of `str`. A letter is a Unicode code point."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import References, derived_from
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._dna import MAX_WORD_LENGTH
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._feature_counts import FeatureSide, bind_features, count_rows, positions_in
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._letters import (
    are_nucleotides,
    ignores_case,
    read_sides,
    require_alphabet,
    require_one_spelling,
)
from kernelcore.kernels._log_normalized import LogNormalizedGram
from kernelcore.kernels._rows import Formula, RowsSide
from kernelcore.kernels._string_input import Texts, Vocabulary, as_strings, texts_of
from kernelcore.kernels._word_pairs import common_neighbours, pairs_are_cheaper

MAX_NEIGHBOURS = 10**5
MAX_MISMATCH_FEATURES = 2 * 10**8
MAX_SUBSEQUENCE_LENGTH = 100


class _WordCounts(Kernel):
    """Base class of the string kernels that are a dot product of word counts."""

    # These defaults serve a user's subclass whose constructor lacks the arguments.
    reverse_complement = False
    ignore_case: bool | None = False

    @abstractmethod
    def _counts(self, texts: Texts) -> sp.csr_array: ...

    def _canonical(self, texts: Texts) -> Texts:
        """Give one code to the letters that count as equal."""
        is_dna = check.flag("reverse_complement", self.reverse_complement)
        if ignores_case(self.ignore_case, by_default=is_dna):
            texts = texts.in_upper_case()
        return texts.as_dna() if is_dna else texts

    def _strands(self, texts: Texts) -> Texts:
        return texts.with_reverse_complements() if self.reverse_complement else texts

    def _sum_strands(self, counts: sp.csr_array) -> sp.csr_array:
        """Add up the rows that `_strands` made of each string."""
        if not self.reverse_complement:
            return counts
        shape = counts.shape[0] // 2, counts.shape[1]
        sums = sp.csr_array((counts.data, counts.indices, counts.indptr[::2].copy()), shape)
        sums.sum_duplicates()
        return sums

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        left = as_strings(X, self)
        if isinstance(Y, References):
            queries = self._canonical(Texts.of(left))
            references = Y.derived((self, Texts), lambda _: self._canonical(texts_of(Y, self)))
            bind = Y.derived(self, lambda _: self._query_binder(self._strands(references)))
            operator = bind(self._strands(queries))
            self._check_letters((queries,), references)
            return operator
        texts = self._canonical(Texts.of(left if Y is None else left + as_strings(Y, self)))
        counts = self._sum_strands(self._counts(self._strands(texts)))
        self._check_letters((texts,) if Y is None else texts.split(len(left)))
        return bind_features(counts, None if Y is None else len(left))

    def _query_binder(self, references: Texts) -> Callable[[Texts], core.Operator]:
        """Count the references' words once, and return a function from queries to an operator.

        Both come as strands. This default requires that a word has the same feature number in every
        batch.
        """
        side = RowsSide(Formula("linear"), self._sum_strands(self._counts(references)))
        return lambda queries: side.against(self._sum_strands(self._counts(queries)))

    def _check_letters(self, batches: tuple[Texts, ...], *stored: Texts) -> None:
        """Refuse letters that would be misread. `stored` are the strings of a fitted model."""
        if self.ignore_case is None:
            require_one_spelling(self, *batches, *stored)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Spectrum(_WordCounts):
    """The spectrum kernel, which compares strings by their substrings of `k` letters.

    With `count(w, s)` as the number of times that the word (k-mer) `w` occurs in the string `s`,
    overlapping occurrences included, the kernel is ::

        K(s, t) = sum over all words w of k letters of count(w, s) count(w, t).

    It is positive definite. A string of fewer than `k` letters has the value 0 with every string.

    {strings}

    {evaluation}

    Parameters
    ----------
    k : int, default=3
        The length of the words, at least 1. Longer words are more specific, and fewer of them are
        shared between strings.
    reverse_complement : bool, default=False
        {reverse_complement}
    ignore_case : bool or None, default=None
        {ignore_case}
        With `reverse_complement`, None means True.

    See Also
    --------
    Mismatch : Also matches words that differ in a few letters.
    Subsequence : Also matches words with gaps.

    Examples
    --------
    "ACAC" contains AC twice and CA once. "ACGT" contains AC, CG and GT once each.

    >>> from kernelcore.kernels import Spectrum
    >>> Spectrum(k=2)(["ACAC", "ACGT"])
    array([[5., 2.],
           [2., 3.]])
    """

    def __init__(
        self, k: int = 3, *, reverse_complement: bool = False, ignore_case: bool | None = None
    ) -> None:
        self.k = k
        self.reverse_complement = reverse_complement
        self.ignore_case = ignore_case

    def _counts(self, texts: Texts) -> sp.csr_array:
        return self._counts_and_vocabulary(texts)[0]

    def _counts_and_vocabulary(self, texts: Texts) -> tuple[sp.csr_array, Vocabulary | None]:
        positions, row_starts = texts.word_starts(check.integer("k", self.k, at_least=1))
        if len(positions) == 0:
            return count_rows(positions, row_starts, 1), None
        vocabulary = Vocabulary(texts.letters, int(self.k))
        return count_rows(vocabulary.numbers[positions], row_starts, vocabulary.bound), vocabulary

    def _query_binder(self, references: Texts) -> Callable[[Texts], core.Operator]:
        counts, vocabulary = self._counts_and_vocabulary(references)
        side, k = FeatureSide(self._sum_strands(counts)), int(self.k)

        def bind(queries: Texts) -> core.Operator:
            positions, row_starts = queries.word_starts(k)
            numbers = np.full(len(positions), -1)
            if vocabulary and len(positions):
                numbers = vocabulary.find(queries.letters)[positions]
            # Words that the references lack are numbered after theirs. They count only in k(x, x).
            if (unseen := numbers < 0).any():
                query_numbers = Vocabulary(queries.letters, k).numbers[positions[unseen]]
                numbers[unseen] = side.width + np.unique(query_numbers, return_inverse=True)[1]
            counts = count_rows(numbers, row_starts, side.width + len(numbers))
            return side.against(self._sum_strands(counts))

        return bind


@with_descriptions(KERNEL_DESCRIPTIONS)
class Mismatch(_WordCounts):
    """The mismatch kernel, a spectrum kernel that allows up to `m` substitutions in a word.

    Each substring of `k` letters counts for every word over `alphabet` that differs from it in at
    most `m` positions. These words are its neighbours. The kernel is ::

        K(s, t) = sum over all words w of k letters of the alphabet of count(w, s) count(w, t),

    where `count(w, s)` is the number of substrings of `s` that have `w` as a neighbour. It is
    positive definite. A string of fewer than `k` letters has the value 0 with every string.

    {strings}

    {evaluation}

    Parameters
    ----------
    k : int, default=5
        The length of the words, from 1 to 62. `len(alphabet)^k` must be at most `2^62`.
    m : int, default=1
        The greatest number of substitutions, at least 0. A value above `k` acts as `k`. With 0,
        this is the spectrum kernel on the words of the alphabet. Where that is faster and all
        letters are in the alphabet, the words of two strings are compared in pairs. Otherwise time
        and memory grow with the number of neighbours of a word,
        `sum_j comb(k, j) (len(alphabet) - 1)^j` for `j` from 0 to `m`. That number must be at most
        100,000, and at most 2e8 when summed over all the words in the strings.
    alphabet : str, default="ACGT"
        The letters, at least one, in any order. The alphabet is a parameter so that a value never
        depends on the other strings. A letter outside it, such as N in DNA, matches nothing and so
        takes one of the `m` substitutions. A batch in which most letters are outside it, not
        counting N, X and gaps, raises a `ValueError`. With an alphabet of bases, U is read as T
        unless the alphabet has both.
    reverse_complement : bool, default=False
        {reverse_complement}
    ignore_case : bool or None, default=None
        Whether upper and lower case count as the same letter, as they should in soft-masked DNA.
        None means True, unless `alphabet` has letters of both cases.

    See Also
    --------
    Spectrum : Matches words exactly, and needs no alphabet.

    Examples
    --------
    AA has 7 neighbours, itself included. It shares AA, AC, AG and AT with AC, and shares AC and CA
    with CC.

    >>> from kernelcore.kernels import Mismatch
    >>> Mismatch(k=2, m=1)(["AA"], ["AA", "AC", "CC"])
    array([[7., 4., 2.]])
    """

    def __init__(
        self,
        k: int = 5,
        m: int = 1,
        alphabet: str = "ACGT",
        *,
        reverse_complement: bool = False,
        ignore_case: bool | None = None,
    ) -> None:
        self.k = k
        self.m = m
        self.alphabet = alphabet
        self.reverse_complement = reverse_complement
        self.ignore_case = ignore_case

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        texts = self._canonical(Texts.of(as_strings(X, self)))
        right = (
            self._for_pairs(texts, chooses=True)
            if Y is None
            else derived_from(Y, (self, core.DnaSequences), self._read_for_pairs)
        )
        left = right if Y is None or right is None else self._for_pairs(texts, chooses=False)
        if left is None or right is None:
            return super()._bind(X, Y)
        k, m, alphabet, _ = self._sizes(texts)
        # Both strands of both strings are twice what one strand of one adds.
        weights = common_neighbours(k, m, len(alphabet)) * (1 + self.reverse_complement)
        return core.gapped_kmer(k, weights, self.reverse_complement, left, right, is_definite=True)

    def _read_for_pairs(self, Y: Samples) -> core.DnaSequences | None:
        return self._for_pairs(self._canonical(texts_of(Y, self)), chooses=True)

    def _for_pairs(self, texts: Texts, *, chooses: bool) -> core.DnaSequences | None:
        """Return the strings as the sum over pairs of words takes them, unless it does not apply.

        That sum gives the same integers as the features, if all letters are in the alphabet.
        """
        k, m, alphabet, neighbours = self._sizes(self._strands(texts))
        lengths = texts.lengths * (1 + self.reverse_complement) ** 0.5
        if chooses and not pairs_are_cheaper(k, m, len(alphabet), neighbours, lengths):
            return None
        codes, is_dna = positions_in(alphabet, texts.letters), alphabet.tolist() == list(b"ACGT")
        fits = (
            k <= MAX_WORD_LENGTH and len(alphabet) < 256 and (is_dna or not self.reverse_complement)
        )
        if not fits or (codes < 0).any():
            return None
        return core.DnaSequences(codes, texts.starts, len(alphabet))

    def _counts(self, texts: Texts) -> sp.csr_array:
        k, m, alphabet, neighbours = self._sizes(texts)
        base, codes = len(alphabet), positions_in(alphabet, texts.letters)
        max_nonzeros = np.minimum(neighbours * np.maximum(texts.lengths - k + 1, 0), base**k)
        rows = core.mismatch_counts(k, m, base, codes, texts.starts, max_nonzeros)
        return sp.csr_array(rows, (len(max_nonzeros), base**k))

    def _sizes(self, texts: Texts) -> tuple[int, int, Array, int]:
        """Check the limits, and return k, m, the alphabet and the number of a word's neighbours."""
        k = check.integer("k", self.k, at_least=1, at_most=62)
        m = min(k, check.integer("m", self.m, at_least=0))
        alphabet = self._canonical(Texts.of([self.alphabet])).alphabet
        base, n_words = len(alphabet), np.maximum(texts.lengths - k + 1, 0)
        neighbours = sum(math.comb(k, j) * max(base - 1, 1) ** j for j in range(m + 1))
        in_all = neighbours * int(n_words.sum())
        if neighbours > MAX_NEIGHBOURS or in_all > MAX_MISMATCH_FEATURES or base**k > 2**62:
            raise ValueError(
                f"{self!r} gives each of {n_words.sum()} words {neighbours} neighbours. The "
                f"limit is {MAX_NEIGHBOURS} for a word, {MAX_MISMATCH_FEATURES:.0e} in all, and "
                "len(alphabet)^k <= 2^62. Lower m or k."
            )
        return k, m, alphabet, neighbours

    def _canonical(self, texts: Texts) -> Texts:
        if not isinstance(letters := self.alphabet, str) or not letters:
            raise ValueError(f"alphabet must be a str of letters; got {letters!r}.")
        if ignores_case(self.ignore_case, by_default=letters in (letters.upper(), letters.lower())):
            texts = texts.in_upper_case()
        has_bases = are_nucleotides(letters) and not set("TU") <= set(letters.upper())
        is_dna = check.flag("reverse_complement", self.reverse_complement) or has_bases
        return texts.as_dna() if is_dna else texts

    def _check_letters(self, batches: tuple[Texts, ...], *stored: Texts) -> None:
        remedy = "Set alphabet to their letters, such as 'ACDEFGHIKLMNPQRSTVWY' for proteins."
        alphabet = "".join(map(chr, self._canonical(Texts.of([self.alphabet])).letters))
        for texts in batches:
            require_alphabet(texts, alphabet, "Mismatch", remedy)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Subsequence(Kernel):
    """The gap-weighted subsequence kernel, which compares strings by words that may have gaps.

    The features are the subsequences of exactly `length` letters, which appear in order but need
    not be adjacent. The span of an occurrence is the number of letters from its first to its last,
    both included. The kernel is ::

        K(s, t) = sum over all words u of that length of phi(u, s) phi(u, t),
        phi(u, s) = sum over the occurrences of u in s of decay^span.

    It is positive definite. A string of fewer than `length` letters has the value 0 with every
    string. One value takes time in proportion to `length * len(s) * len(t)`, so the kernel suits
    short strings.

    {strings}

    {evaluation}

    Parameters
    ----------
    length : int, default=3
        The number of letters in a subsequence, from 1 to 100.
    decay : float, default=0.5
        The factor for each letter that an occurrence spans, in (0, 1]. A smaller value penalises
        gaps more. With 1, all occurrences count equally.
    ignore_case : bool or None, default=None
        {ignore_case}

    See Also
    --------
    Spectrum : Matches words without gaps, and is much faster.

    Examples
    --------
    "cat" shares only "ca" with "car". It spans 2 letters in each, which gives `0.5^2 * 0.5^2`. With
    "cut" it shares only "ct", which spans 3 letters in each and gives `0.5^3 * 0.5^3`.

    >>> from kernelcore.kernels import Subsequence
    >>> Subsequence(length=2, decay=0.5)(["cat"], ["car", "cut"])
    array([[0.0625  , 0.015625]])
    """

    ignore_case: bool | None = False  # for a user's subclass whose constructor lacks it

    def __init__(
        self, length: int = 3, decay: float = 0.5, *, ignore_case: bool | None = None
    ) -> None:
        self.length = length
        self.decay = decay
        self.ignore_case = ignore_case

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        operator, left, right = self._bind_scaled(X, Y)
        with np.errstate(over="ignore"):
            return core.rescaled(operator, np.exp2(left), np.exp2(right))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        operator, left, right = self._bind_scaled(X, Y)
        normalized = LogNormalizedGram.of(self, operator, Y)
        return normalized.with_log_factors(left * math.log(2), right * math.log(2))

    def _bind_scaled(self, X: Samples, Y: Samples | None) -> tuple[core.Operator, Array, Array]:
        """Return an operator that cannot overflow, and the scales of its rows and its columns.

        The operator's features of a string are the kernel's divided by 2^scale.
        """
        length = check.integer("length", self.length, at_least=1, at_most=MAX_SUBSEQUENCE_LENGTH)
        decay = check.real("decay", self.decay, above=0, at_most=1)

        def scaled_texts(texts: Texts) -> tuple[core.WeightedTexts, Array]:
            # The core applies the decay only to gaps. So the features of a string of n letters sum
            # to at least 1, and to at most C(n, length) and n / (1 - decay)^(length - 1). The
            # weight of each letter is halved until that bound is at most 2^450.
            n = np.maximum(texts.lengths, length)
            log_bound = gammaln(n + 1) - gammaln(n - length + 1) - gammaln(length + 1)
            if decay < 1:
                log_bound = np.minimum(log_bound, np.log(n) - (length - 1) * math.log1p(-decay))
            halvings = np.ceil(np.maximum(log_bound / math.log(2) - 450, 0) / length)
            weighted = core.WeightedTexts(texts.letters, texts.starts, np.exp2(-halvings))
            return weighted, length * (halvings + math.log2(decay))

        queries, references = read_sides(self, X, Y, self.ignore_case)
        left = scaled_texts(queries)
        right = left if Y is None else scaled_texts(references)
        return core.subsequence(length, decay, left[0], right[0]), left[1], right[1]
