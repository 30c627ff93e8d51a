"""Validates strings, converts them to arrays of code points, and numbers their words."""

import functools
from dataclasses import dataclass

import numpy as np

from kernelcore._validation.references import derived_from
from kernelcore._validation.samples import as_objects
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._feature_counts import positions_in


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _capital(letter: int) -> int:
    return ord(upper) if len(upper := chr(letter).upper()) == 1 else letter


# The complement of each base and of each IUPAC code for several bases. Other letters are their own.
_COMPLEMENTS = np.arange(128, dtype=np.uint32)
_COMPLEMENTS[code_points("ACGTRYKMBVDHacgtrykmbvdh")] = code_points("TGCAYRMKVBHDtgcayrmkvbhd")


@dataclass(frozen=True)
class Texts:
    """Strings concatenated into one array: string i is letters[starts[i] : starts[i + 1]]."""

    letters: Array
    starts: Array

    @classmethod
    def of(cls, strings: list[str]) -> "Texts":
        return cls(code_points("".join(strings)), np.cumsum([0, *map(len, strings)]))

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @functools.cached_property
    def alphabet(self) -> Array:
        """The distinct letters."""
        return np.flatnonzero(np.bincount(self.letters))

    def in_upper_case(self) -> "Texts":
        """Convert each letter by itself. One whose capital is several letters stays as it is."""
        table = [_capital(letter) for letter in self.alphabet.tolist()]
        if table == self.alphabet.tolist():
            return self
        positions = self.alphabet.searchsorted(self.letters)
        return Texts(np.array(table, np.uint32)[positions], self.starts)

    def as_dna(self) -> "Texts":
        """Replace U by T, which is the letter before it, in either case."""
        if {ord("U"), ord("u")}.isdisjoint(self.alphabet.tolist()):
            return self
        return Texts(self.letters - np.isin(self.letters, code_points("Uu")), self.starts)

    def with_reverse_complements(self) -> "Texts":
        """Follow each string by its reverse complement, as a string of its own."""
        lengths = self.lengths
        starts = np.concatenate([[0], np.cumsum(np.repeat(lengths, 2))])
        positions = np.arange(len(self.letters))
        letters = np.empty(2 * len(positions), np.uint32)
        letters[positions + np.repeat(self.starts[:-1], lengths)] = self.letters
        is_ascii = self.letters < len(_COMPLEMENTS)
        complements = np.where(is_ascii, _COMPLEMENTS.take(self.letters, mode="clip"), self.letters)
        mirrored = np.repeat(2 * self.starts[1:] + self.starts[:-1] - 1, lengths) - positions
        letters[mirrored] = complements
        return Texts(letters, starts)

    def split(self, count: int) -> tuple["Texts", "Texts"]:
        """Return the first `count` strings, and the rest."""
        end = self.starts[count]
        first = Texts(self.letters[:end], self.starts[: count + 1])
        return first, Texts(self.letters[end:], self.starts[count:] - end)

    def word_starts(self, k: int) -> tuple[Array, Array]:
        """Return the position of each word of k letters, and the index of each string's first."""
        counts = np.maximum(self.lengths - k + 1, 0)
        row_starts = np.concatenate([[0], np.cumsum(counts)])
        shifts = np.repeat(self.starts[:-1] - row_starts[:-1], counts)
        return np.arange(row_starts[-1]) + shifts, row_starts


def as_strings(X: Samples, kernel: object) -> list[str]:
    strings = as_objects(X)
    for i, item in enumerate(strings):
        if not isinstance(item, str):
            raise ValueError(
                f"{type(kernel).__name__} expects a sequence of str; sample {i} is "
                f"{type(item).__name__}. Decode bytes, and convert a Biopython record with "
                "str(record.seq)."
            )
    return strings


def texts_of(Y: Samples, kernel: object) -> Texts:
    return derived_from(Y, Texts, lambda samples: Texts.of(as_strings(samples, kernel)))


class Vocabulary:
    """Numbers the words of k letters, so that equal words and only those have equal numbers.

    `numbers[i]` belongs to the word that starts at letters[i], and is less than `bound`.
    """

    def __init__(self, letters: Array, k: int) -> None:
        present = np.bincount(letters) > 0
        self._k, self._alphabet = k, np.flatnonzero(present)
        # Where the numbers would overflow, they are replaced by their ranks. This holds the
        # distinct numbers from before each such step, by the length that the words had then.
        self._ranked: dict[int, Array] = {}
        codes = (np.cumsum(present) - 1)[letters]
        self.numbers, self.bound = self._encode_words(codes, fitting=True)

    def find(self, letters: Array) -> Array:
        """Return the numbers of the words in other letters; negative for a word that has none."""
        return self._encode_words(positions_in(self._alphabet, letters), fitting=False)[0]

    def _encode_words(self, letter_codes: Array, *, fitting: bool) -> tuple[Array, int]:
        """Return the number of the word at each position, and an upper bound on the numbers.

        A word is read as an integer in the base of the alphabet. As in binary exponentiation, each
        binary digit of k doubles the length of the words, and a digit 1 then appends a letter. With
        `fitting` the ranks are recorded, and otherwise they are looked up.
        """
        base = len(self._alphabet)
        numbers, bound, length = letter_codes, base, 1
        steps = [step for digit in bin(self._k)[3:] for step in (True, False)[: 1 + int(digit)]]
        for is_doubling in steps:
            if bound * (bound if is_doubling else base) >= 2**62:
                if fitting:
                    self._ranked[length], numbers = np.unique(numbers, return_inverse=True)
                else:
                    numbers = positions_in(self._ranked[length], numbers)
                bound = len(self._ranked[length])
            radix, added = (bound, length) if is_doubling else (base, 1)
            heads, tails = numbers[:-added], (numbers if is_doubling else letter_codes)[length:]
            numbers = heads * radix + tails
            if not fitting:
                numbers[(heads < 0) | (tails < 0)] = -1
            bound, length = bound * radix, length + added
        return numbers, bound
