"""Which letters count as equal, and refusals of strings whose letters a kernel would misread."""

import numpy as np

from kernelcore._validation import parameters as check
from kernelcore._validation.references import derived_from
from kernelcore._validation.types import Samples
from kernelcore.kernels._string_input import Texts, code_points, texts_of

# The IUPAC codes of bases, and the sign of a gap.
_NUCLEOTIDES = frozenset("ACGTURYKMSWBDHVN-")
# These stand for an unknown base or residue, or for a gap.
_PLACEHOLDERS = frozenset(map(ord, "NXnx-"))


def ignores_case(setting: object, *, by_default: bool = False) -> bool:
    return by_default if setting is None else check.flag("ignore_case", setting)


def read_sides(
    kernel: object, X: Samples, Y: Samples | None, ignore_case: bool | None
) -> tuple[Texts, Texts]:
    """Return the letters of both arguments, for a kernel that takes any alphabet."""
    in_upper_case = ignores_case(ignore_case)

    def read(samples: Samples) -> Texts:
        texts = texts_of(samples, kernel)
        return texts.in_upper_case() if in_upper_case else texts

    left = read(X)
    right = left if Y is None else derived_from(Y, (Texts, in_upper_case), read)
    if ignore_case is None:
        require_one_spelling(kernel, left, right)
    return left, right


def are_nucleotides(letters: str) -> bool:
    """Tell whether these distinct letters, in either case, are the alphabet of DNA or RNA."""
    return set("ACGT") <= set(letters.upper().replace("U", "T")) <= _NUCLEOTIDES


def require_one_spelling(kernel: object, *sides: Texts) -> None:
    """Refuse DNA in which a base is written in two ways, such as a and A, or U and T."""
    letters = "".join(sorted({chr(letter) for side in sides for letter in side.alphabet.tolist()}))
    if not are_nucleotides(letters):
        return
    for spellings in ("Aa", "Cc", "Gg", "TUtu"):
        if len(found := [letter for letter in spellings if letter in letters]) > 1:
            raise ValueError(
                f"The strings are DNA with both {found[0]!r} and {found[1]!r}, which "
                f"{type(kernel).__name__} would count as different letters. Set ignore_case=True "
                "for soft-masked bases, and replace U by T. To compare the letters as they are, "
                "set ignore_case=False."
            )


def require_alphabet(texts: Texts, alphabet: str, owner: str, remedy: str) -> None:
    """Refuse a batch in which most letters are outside the alphabet, whatever their case."""
    known = set(code_points(alphabet + alphabet.swapcase()).tolist())
    present = set(texts.alphabet.tolist())
    if not (foreign := sorted(present - known - _PLACEHOLDERS)):
        return
    counts = np.bincount(texts.letters)
    if counts[foreign].sum() > counts[sorted(present & known)].sum():
        raise ValueError(
            f"Most of the letters, such as {chr(foreign[counts[foreign].argmax()])!r}, are not in "
            f"the alphabet {alphabet!r} of {owner}, and would match nothing. {remedy}"
        )
