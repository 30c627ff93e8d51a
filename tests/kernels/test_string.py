import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import dna
from sklearn.model_selection import cross_val_score

import kernelcore as kc
from kernelcore.kernels import GappedKmer, Mismatch, Spectrum, Subsequence, WeightedDegree, _string
from kernelcore.testing import strings


def words(text, k):
    return [text[i : i + k] for i in range(len(text) - k + 1)]


def gram(features, X):
    rows = [features(text) for text in X]
    return [[sum(value * b[key] for key, value in a.items()) for b in rows] for a in rows]


@given(strings("a\0\ud800😀", 14), st.integers(1, 7))
def test_spectrum_counts_words(X, k):
    assert_array_equal(Spectrum(k)(X), gram(lambda text: Counter(words(text, k)), X))


@pytest.mark.parametrize("k", [13, 64, 101])
def test_long_words_over_many_letters_stay_distinct(k):
    text = "".join(map(chr, np.random.default_rng(0).integers(1, 50_000, 300)))
    X = [text, text[:150] + "x" + text[151:], text[100:] * 2]
    assert_array_equal(Spectrum(k)(X), gram(lambda text: Counter(words(text, k)), X))


@given(strings("abcN", 7), st.integers(1, 4), st.integers(0, 3))
def test_mismatch_counts_neighbours(X, k, m):
    def features(text):
        return Counter(
            other
            for word in words(text, k)
            for other in itertools.product("abc", repeat=k)
            if sum(a != b for a, b in zip(word, other, strict=True)) <= m
        )

    assert_array_equal(Mismatch(k, m, "cab")(X), gram(features, X))


@pytest.mark.parametrize(
    "kernel",
    [
        *(
            Mismatch(k, m, "ACGT"[:base])
            for k, m, base in [(1, 1, 1), (4, 1, 2), (3, 3, 3), (2, 0, 4)]
        ),
        Mismatch(9, 2),
        Mismatch(4, 2, reverse_complement=True),
        Mismatch(3, 2, "ACDEFGHIKLMNPQRSTVWY"),
    ],
    ids=repr,
)
def test_mismatch_by_pairs_of_words_gives_the_integers_of_its_features(monkeypatch, target, kernel):
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list(kernel.alphabet), size)) for size in (0, 2, 9, 40, 150, 300)]
    queries = [X[4][:70], X[5][:50] + "N" + X[5][51:90]]
    found = []
    for by_pairs in (False, True):
        monkeypatch.setattr(_string, "pairs_are_cheaper", lambda *_, answer=by_pairs: answer)
        found.append([kernel(X), kernel(queries[:1], X), kernel(queries, X), kernel(X, queries)])
    for by_features, by_pairs in zip(*found, strict=True):
        assert_array_equal(by_pairs, by_features)
    monkeypatch.delattr(_string.Mismatch, "_counts")
    assert_array_equal(kernel(X), found[0][0])


def test_mismatch_takes_the_cheaper_engine_for_full_rows_of_any_width(monkeypatch):
    monkeypatch.setattr(_string, "pairs_are_cheaper", lambda *_: False)
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("ACGT"), 200)) for _ in range(8)]
    kernel = Mismatch(7, 2)
    assert kernel._bind(X, None).cost < kernel._bind(X, X).cost / 4
    assert_array_equal(kernel(X), kernel(X, list(X)))


@given(strings("ab😀", 8), st.integers(1, 4), st.sampled_from([0.01, 0.6, 1]))
def test_subsequence_weighs_occurrences(target, X, length, decay):
    def features(text):
        found = Counter()
        for places in itertools.combinations(range(len(text)), length):
            found["".join(text[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
        return found

    assert_allclose(Subsequence(length, decay)(X * 2), gram(features, X * 2), rtol=1e-12)


def test_large_and_tiny_values_reach_a_normalised_result():
    assert Spectrum(1)(["a" * 100_000])[0, 0] == 1e10
    assert Subsequence(100, 1)(["a" * 1200], ["a" * 100])[0, 0] == pytest.approx(
        math.comb(1200, 100), rel=1e-9
    )
    assert_allclose(
        Subsequence(100, 1).normalized()(["a" * 1000, "a" * 200, "b" * 100]),
        [[1, 1, 0], [1, 1, 0], [0, 0, 1]],
    )
    assert_allclose(Subsequence(50, 1e-9).normalized()(["a" * 60, "a" * 50]), 1)


@pytest.mark.parametrize("kernel", [Spectrum(3), Mismatch(3), Subsequence(3)], ids=repr)
def test_a_string_that_is_too_short_is_zero_against_everything(kernel):
    assert_allclose(kernel.normalized()(["", "AC", "ACG"]), np.diag([0, 0, 1]))
    assert_array_equal(kernel.normalized()([""]), [[0]])


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
@pytest.mark.parametrize("kernel", [Spectrum(4), Mismatch(), Subsequence(4).normalized()], ids=repr)
def test_an_svm_learns_from_strings(kernel, form):
    X, y = dna()
    assert cross_val_score(kc.SVC(kernel=kernel, C=10), form(X), y).mean() > 0.85


@pytest.mark.parametrize(
    ("kernel", "X", "cause"),
    [
        (Spectrum(), "ACGT", "not one str"),
        (Spectrum(), iter(["ACGT"]), r"Convert it with list\(\)"),
        (Spectrum(), [], "0 samples"),
        (Spectrum(), ["A", None], "sequence of str; sample 1 is NoneType"),
        (Mismatch(), [b"ACGT"], "sample 0 is bytes. Decode"),
        (Subsequence(), np.ones((2, 2)), "sequence of str"),
        (Spectrum(0), ["A"], "k must"),
        (Subsequence(decay=1.5), ["A"], "decay"),
        (Mismatch(20, 10), ["A" * 30], "limit is 100000"),
    ],
)
def test_bad_input_says_what_was_expected(kernel, X, cause):
    with pytest.raises(ValueError, match=cause):
        kernel(X)


@pytest.mark.parametrize("kernel", [Mismatch(), GappedKmer()], ids=repr)
def test_proteins_are_refused_as_dna_on_either_side(kernel):
    X, y = dna()
    model, proteins = kc.SVC(kernel=kernel).fit(X, y), ["MKVLAAGLLT"]
    for call in (kernel, model.predict, lambda P: kernel(P, X), lambda P: kernel(X, P)):
        with pytest.raises(ValueError, match=r"such as 'L', are not in the alphabet.* alphabet"):
            call(proteins)
    assert_array_equal(kernel(["N" * 20, "n-" * 10], X), 0)


def as_rna(text):
    return text.replace("T", "U")


def masked(text):
    return text[:5] + text[5:].lower()


@pytest.mark.parametrize("spelling", [as_rna, masked, str.lower])
@pytest.mark.parametrize(
    "kernel",
    [
        Mismatch(),
        Mismatch(3, alphabet="acgu"),
        Mismatch(reverse_complement=True),
        Spectrum(reverse_complement=True),
        GappedKmer(5, 3),
    ],
    ids=repr,
)
def test_a_kernel_on_dna_reads_every_spelling_of_a_sequence_alike(kernel, spelling):
    X, y = dna(12)
    others = [*map(spelling, X)]
    assert_allclose(kernel.normalized()(others, X).diagonal(), 1)
    model = kc.SVC(kernel=kernel)
    expected = model.fit(X, y).decision_function(X)
    assert_array_equal(model.decision_function(others), expected)
    assert_array_equal(model.fit(others, y).decision_function(X), expected)


def test_mismatch_tells_apart_the_letters_that_it_is_told_to():
    assert Mismatch(1, 0, "ACGTUa")(["AT"], ["aU", "AT"]).tolist() == [[0, 2]]
    assert Mismatch(1, 0, ignore_case=False)(["AT"], ["at", "AU"]).tolist() == [[0, 2]]
    proteins = Mismatch(1, 0, "ACDEFGHIKLMNPQRSTVWY")  # U is selenocysteine.
    assert proteins(["MT"], ["MU", "mt"]).tolist() == [[1, 2]]


@pytest.mark.parametrize("kind", [Spectrum, Subsequence, WeightedDegree])
@pytest.mark.parametrize("spelling", [as_rna, masked, str.lower])
def test_a_kernel_on_text_refuses_dna_in_two_spellings(kind, spelling):
    X, y = ["ACGTACGTNT", "TTGACCATGG"], [0, 1]
    others, model = [*map(spelling, X)], kc.SVC(kernel=kind()).fit(X, y)
    for call in (model.predict, lambda others: kind()(X + others)):
        with pytest.raises(ValueError, match=r"DNA with both .*ignore_case=True"):
            call(others)
    assert (kind(ignore_case=False).normalized()(others, X).diagonal() < 0.9).all()
    if spelling is not as_rna:
        assert_array_equal(kind(ignore_case=True)(others, X), kind()(X))
        lenient = kc.SVC(kernel=kind(ignore_case=True)).fit(others, y)
        assert_array_equal(lenient.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("kind", [Spectrum, Subsequence, WeightedDegree])
def test_text_keeps_its_case(kind):
    assert kind()(["CAT"], ["cat"]) == 0
    assert kind()(["GREAT CATCH"], ["great catch"]) == kind()(["AAAAA AAAAA"], ["BBBBB BBBBB"])
