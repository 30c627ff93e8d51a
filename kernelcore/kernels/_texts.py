"""Strings as arrays of code points, and their words."""

from dataclasses import dataclass

import numpy as np

from kernelcore._samples import as_objects
from kernelcore._types import Array, Samples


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


def word_numbers(letters: Array, k: int) -> tuple[Array, int]:
    """A number for the k letters from each position on, unique to that word; and its bound."""
    present = np.bincount(letters) > 0
    numbers, bound, length = (np.cumsum(present) - 1)[letters], int(present.sum()), 1
    single, base = numbers, bound
    # By the binary digits of k: double the words, then perhaps add a letter.
    for digit in bin(k)[3:]:
        numbers, bound = _ranked(numbers, bound, bound)
        numbers, bound = numbers[:-length] * bound + numbers[length:], bound * bound
        length *= 2
        if digit == "1":
            numbers, bound = _ranked(numbers, bound, base)
            numbers, bound = numbers[:-1] * base + single[length:], bound * base
            length += 1
    return numbers, bound


def _ranked(numbers: Array, bound: int, growth: int) -> tuple[Array, int]:
    """Renumbered from 0 if the next step could overflow."""
    if bound * growth < 2**62:
        return numbers, bound
    distinct, ranks = np.unique(numbers, return_inverse=True)
    return ranks, len(distinct)
