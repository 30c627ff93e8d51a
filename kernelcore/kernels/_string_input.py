"""Strings as arrays of code points, and their words."""

import functools
from dataclasses import dataclass

import numpy as np

from kernelcore._validation.samples import as_objects
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._rows import positions_in


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@dataclass(frozen=True)
class Texts:
    """All letters in a row; string i is letters[starts[i] : starts[i + 1]]."""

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

    def split(self, count: int) -> tuple["Texts", "Texts"]:
        """The first `count` strings, and the rest."""
        end = self.starts[count]
        first = Texts(self.letters[:end], self.starts[: count + 1])
        return first, Texts(self.letters[end:], self.starts[count:] - end)

    def count(self, marked: Array) -> Array:
        """How many of each string's letters are marked in a mask over all the letters."""
        return np.diff(np.searchsorted(np.flatnonzero(marked), self.starts))

    def word_starts(self, k: int) -> tuple[Array, Array]:
        """Where each word of k letters begins, and where each string's words begin among them."""
        counts = np.maximum(self.lengths - k + 1, 0)
        bounds = np.concatenate([[0], np.cumsum(counts)])
        return np.arange(bounds[-1]) + np.repeat(self.starts[:-1] - bounds[:-1], counts), bounds


def as_strings(X: Samples, kernel: object) -> list[str]:
    strings = as_objects(X)
    for i, item in enumerate(strings):
        if not isinstance(item, str):
            raise ValueError(
                f"{type(kernel).__name__} expects a sequence of str; sample {i} is "
                f"{type(item).__name__}."
            )
    return strings


class Vocabulary:
    """A number below `bound` for the k letters from each position on, unique to that word."""

    def __init__(self, letters: Array, k: int) -> None:
        present = np.bincount(letters) > 0
        self._k, self._alphabet = k, np.flatnonzero(present)
        # By the words' length: the numbers that there were where they had to be ranked.
        self._ranked: dict[int, Array] = {}
        self.numbers, self.bound = self._spell((np.cumsum(present) - 1)[letters], own=True)

    def find(self, letters: Array) -> Array:
        """The numbers of the words in other letters. A word that has none gets a negative one."""
        return self._spell(positions_in(self._alphabet, letters), own=False)[0]

    def _spell(self, float32: Array, *, own: bool) -> tuple[Array, int]:
        """By the binary digits of k: double the words, then perhaps add a letter."""
        base = len(self._alphabet)
        numbers, bound, length = float32, base, 1
        steps = [step for digit in bin(self._k)[3:] for step in (True, False)[: 1 + int(digit)]]
        for doubles in steps:
            if bound * (bound if doubles else base) >= 2**62:
                if own:
                    self._ranked[length], numbers = np.unique(numbers, return_inverse=True)
                else:
                    numbers = positions_in(self._ranked[length], numbers)
                bound = len(self._ranked[length])
            tails, growth, added = (numbers, bound, length) if doubles else (float32, base, 1)
            heads, tails = numbers[:-added], tails[length:]
            numbers = heads * growth + tails
            if not own:
                numbers[(heads < 0) | (tails < 0)] = -1
            bound, length = bound * growth, length + added
        return numbers, bound
