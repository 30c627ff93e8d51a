"""The DNA kernels and options against brute force, and against the values of their peers."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import kernelcore as kc
from kernelcore._validation.references import References
from kernelcore.kernels import GappedKmer, Mismatch, Spectrum, WeightedDegree

RANDOM = np.random.default_rng(0)
ABC = ["ACGTACGTTGCA", "ACGTTCGTTGCA", "TTGACCATGGAC"]


def sequences(lengths, letters="ACGT"):
    return ["".join(RANDOM.choice([*letters], length)) for length in lengths]


def other_strand(string):
    return string[::-1].translate(str.maketrans("ACGTRYacgt", "TGCAYRtgca"))


def weighted_degree(s, t, degree):
    return sum(
        (degree - d + 1) * (s[i : i + d] == t[i : i + d])
        for d in range(1, min(degree, len(s)) + 1)
        for i in range(len(s) - d + 1)
    )


@pytest.mark.parametrize(
    ("count", "length", "degree"), [(1, 0, 2), (3, 1, 1), (17, 9, 20), (49, 20, 3), (100, 7, 6)]
)
def test_weighted_degree_follows_its_definition(target, count, length, degree):
    X, Y = sequences([length] * 3, "AA😀"), sequences([length] * count, "AA😀")
    expected = np.array([[weighted_degree(s, t, degree) for t in Y] for s in X])
    assert_array_equal(WeightedDegree(degree)(X, Y), expected)
    assert_array_equal(WeightedDegree(degree)(Y, X), expected.T)
    assert_array_equal(WeightedDegree(degree).diag(X), weighted_degree(X[0], X[0], degree))


def test_weighted_degree_does_not_overflow_on_long_equal_strings(target):
    expected = sum((1000 - d + 1) * (10_000 - d + 1) for d in range(1, 1001))
    assert WeightedDegree(1000)(["A" * 10_000], ["A" * 10_000]) == expected > 2**32


def test_weighted_degree_has_the_values_of_strkernels():
    assert_array_equal(WeightedDegree(3)(ABC), [[68, 58, 12], [58, 68, 12], [12, 12, 68]])


def test_unequal_lengths_are_refused_with_the_string():
    with pytest.raises(ValueError, match="string 1 of X has 3 letters where others have 2"):
        WeightedDegree()(["AC", "ACG"])
    model = kc.SVC(kernel=WeightedDegree()).fit(ABC, [0, 0, 1])
    with pytest.raises(ValueError, match="string 0 of X has 2 letters where others have 12"):
        model.predict(["AC"])


def gapped_kmer(s, t, length, k, mismatches, both):
    def words(string):
        return np.array([[*string[i : i + length]] for i in range(len(string) - length + 1)])

    u, total = words(s), 0
    for v in map(words, [t, other_strand(t)][: 1 + both]):
        if len(u) and len(v):
            distances = ((u[:, None] != v) | (v == "N")).sum(axis=2)
            counts = np.bincount(distances.ravel(), minlength=length + 1)[: mismatches + 1]
            total += sum(n * math.comb(length - m, k) for m, n in enumerate(counts.tolist()))
    return total


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("sizes", [(1, 1, 0), (3, 1, 5), (5, 3, 1), (11, 7, 3), (32, 8, 22)])
def test_gapped_kmers_follow_their_definition(target, sizes, both):
    X = [*sequences([0, 4, 11, 33, 64, 130], "AACGTTAACGTTN"), "A" * 300, "T" * 270]
    expected = np.array([[gapped_kmer(s, t, *sizes, both) for t in X] for s in X])
    kernel = GappedKmer(*sizes, both)
    assert_array_equal(kernel(X, X), expected)
    assert_array_equal(kernel.diag(X), expected.diagonal())


def test_gapped_kmers_of_sequences_that_take_several_calls():
    assert GappedKmer(4, 3, 1)(["A" * 9000], ["A" * 8000 + "T" * 50]) == 8997 * (
        4 * (7997 + 47) + 2
    )


def test_gapped_kmers_have_the_values_of_ls_gkm():
    assert_array_equal(GappedKmer(5, 3, 2)(ABC), [[140, 86, 13], [86, 102, 16], [13, 16, 130]])
    assert_array_equal(GappedKmer(5, 3, 1)(ABC), [[136, 80, 0], [80, 96, 0], [0, 0, 124]])
    assert_allclose(GappedKmer(5, 3, 2).normalized()(ABC)[0, 1:], [0.719672, 0.0963624], rtol=1e-6)


def test_gapped_kmers_read_lower_case_and_rna():
    kernel = GappedKmer(5, 3, 2)
    assert_array_equal(kernel([s.lower().replace("t", "u") for s in ABC], ABC), kernel(ABC))


def test_too_few_mismatches_claim_no_definiteness_and_the_bounds_refuse_them():
    assert GappedKmer(11, 7, 4).is_pds
    kernel, words = GappedKmer(4, 1, 1, False), sequences([4] * 400)
    assert np.linalg.eigvalsh(kernel(words))[0] < -1
    assert not kernel.is_pds
    assert not GappedKmer().normalized().is_pds
    model = kc.SVC(kernel=GappedKmer().normalized()).fit(ABC, [0, 0, 1])
    with pytest.raises(ValueError, match="not known to be positive definite"):
        kc.bounds.certify(model, ABC, [0, 0, 1])


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (WeightedDegree(0), "degree must be"),
        (GappedKmer(5, 6), "k must be at most length, which is 5"),
        (GappedKmer(mismatches=-1), "mismatches must be"),
        (GappedKmer(reverse_complement="yes"), "reverse_complement must be"),
        (Spectrum(reverse_complement=1), "reverse_complement must be"),
        (Mismatch(ignore_case="yes"), "ignore_case must be"),
    ],
)
def test_a_bad_parameter_is_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(ABC)


@pytest.mark.parametrize("as_references", [False, True])
@pytest.mark.parametrize("ignore_case", [False, True])
@pytest.mark.parametrize("plain", [Spectrum(1), Spectrum(4), Mismatch(3, 1, "ACGTacgt")])
def test_both_strands_and_either_case_equal_preparing_the_strings(
    plain, ignore_case, as_references
):
    X, Y = (sequences([0, 2, 9, 30], "ACGTACGTacgtNRé") for _ in range(2))
    plain = clone(plain).set_params(ignore_case=False)
    kernel = clone(plain)
    kernel.set_params(reverse_complement=True, ignore_case=ignore_case)
    if ignore_case and isinstance(plain, Mismatch):
        plain = Mismatch(3, 1)

    def strands(strings):
        strings = [s.upper() for s in strings] if ignore_case else strings
        return strings, [*map(other_strand, strings)]

    expected = sum(plain(A, B) for A in strands(X) for B in strands(Y))
    operator = kernel._bind(X, References(Y) if as_references else Y)
    assert_array_equal(operator.block(), expected)
    own = sum(plain(A, B) for A in strands(X) for B in strands(X))
    assert_allclose(operator.diagonal(), own.diagonal())


def test_ignoring_case_keeps_a_letter_whose_capital_is_two():
    assert Spectrum(2, ignore_case=True)(["aß"], ["Aß", "ASS"]).tolist() == [[1, 0]]
