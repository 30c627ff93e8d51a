"""Each row of docs/limits.md, just past its limit."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import kernelcore as kc
from kernelcore import kernels as k


def rows(count, features=1):
    return np.random.default_rng(0).normal(size=(count, features))


def classify(classes, count, kind=kc.SVC):
    return kind().fit(rows(count), np.arange(count) % classes)


def distinct_nodes(count):
    return [(sp.csr_array((count, count)), np.arange(count))]


COMPLETE = [(1 - np.eye(5), None)]
# Each entry has calls that go past a limit, and how the error must state that limit.
REFUSALS = {
    "samples in an SVM": [
        (lambda: kc.OneClassSVM().fit(np.broadcast_to(1.0, (2**31, 1))), r"2\^31 - 1")
    ],
    "classes in `SVC` and `NuSVC`": [
        (lambda: classify(1001, 3000), "at most 1000 classes"),
        (lambda: classify(1000, 1_002_000), r"at most 1e\+09"),
    ],
    "classes in `KernelLogisticRegression`": [
        (lambda: classify(1001, 3000, kc.KernelLogisticRegression), "at most 1000 classes"),
        (lambda: classify(1000, 20_001, kc.KernelLogisticRegression), r"at most 2e\+07"),
        (lambda: classify(1001, 3000, kc.TabularClassifier), "at most 1000 classes"),
    ],
    "columns of a table": [
        (lambda: kc.TabularRegressor().fit(rows(2, 10_001), [0, 1]), "limit is 10,000")
    ],
    "a density's bandwidth": [
        (lambda: kc.KernelDensity(bandwidth=9e-101).fit(rows(2)), ">= 1e-100"),
        (lambda: kc.KernelDensity(bandwidth=[2e100]).fit(rows(2)), r"<= 1e\+100"),
    ],
    "`Polynomial.features`": [
        (lambda: k.Polynomial(4).features(rows(100, 100)), r"2e\+08 entries"),
        (lambda: k.Polynomial(201).features(rows(1)), "degree 200"),
    ],
    "`Mismatch`": [
        (lambda: k.Mismatch(20, 4)(["A" * 20]), "100000 for a word"),
        (lambda: k.Mismatch(12, 3)(["A" * 40_000]), r"2e\+08 in all"),
        (lambda: k.Mismatch(32, 0)(["A" * 32]), r"2\^62"),
    ],
    "`Subsequence`": [(lambda: k.Subsequence(101)(["A"]), "at most 100")],
    "`WeightedDegree`": [(lambda: k.WeightedDegree(1001)(["A"]), "at most 1000")],
    "`GappedKmer`": [(lambda: k.GappedKmer(33)(["A"]), "at most 32")],
    "`GlobalAlignment`": [
        (lambda: k.GlobalAlignment()([np.ones(100_001)]), "at most 100000 steps")
    ],
    "`WeisfeilerLehman`": [(lambda: k.WeisfeilerLehman(1001)(COMPLETE), "at most 1000")],
    "`ShortestPath`": [(lambda: k.ShortestPath()(distinct_nodes(1_700_000)), r"2\^62")],
    "`RandomWalk`": [(lambda: k.RandomWalk(0.0625)(COMPLETE), "below 0.998")],
    "ridge with an indefinite K + alpha I": [
        (
            lambda: kc.KernelRidge(kernel="sigmoid", coef0=-1).fit(rows(6001), np.ones(6001)),
            "at most 6000 samples",
        )
    ],
    "`KernelPCA` with a fifth or more of all components": [
        (lambda: kc.KernelPCA(kernel="rbf").fit(rows(6001, 30)), "6000 samples")
    ],
    "`SpectralClustering` with a fifth or more of all components": [
        (lambda: kc.SpectralClustering(n_components=1200).fit(rows(6001)), "6000 samples")
    ],
    "`GaussianProcessRegressor`": [
        (
            lambda: kc.GaussianProcessRegressor(solver="cholesky").fit(rows(24_001), rows(24_001)),
            "at most 24000 samples",
        ),
        (lambda: kc.GaussianProcessRegressor().predict(rows(10_001), return_cov=True), r"1e\+08"),
        (lambda: kc.GaussianProcessRegressor().sample_y(rows(6001)), "at most 6000 queries"),
    ],
    "`mmd_test`, `hsic_test`": [
        (lambda: kc.stats.hsic_test(rows(3), rows(3), n_permutations=100_001), "at most 100000"),
        (lambda: kc.stats.mmd_test(rows(100_000), rows(1), n_permutations=100_000), r"1e\+10"),
    ],
    "`compress`": [(lambda: kc.compress(classify(2, 10), 10_001), "at most 10000")],
    "`prediction_interval`": [
        (
            lambda: kc.bounds.prediction_interval(
                kc.KernelRidge().fit(rows(12_001), rows(12_001)), rows(1)
            ),
            "at most 12000 training samples",
        )
    ],
    "landmarks": [(lambda: kc.Nystroem(n_components=10_001).fit(rows(10_001)), "at most 10000")],
    "clusters times samples": [
        (lambda: kc.KernelKMeans(30_000).fit(rows(40_000)), r"1e\+09"),
        (lambda: kc.SpectralClustering(30_000).fit(rows(40_000)), r"1e\+09"),
        (lambda: kc.KernelKMedoids(30_000).fit(rows(40_000)), r"1e\+09"),
    ],
    "`empirical_rademacher`": [
        (lambda: kc.bounds.empirical_rademacher(k.RBF(), rows(1001), n_draws=300_000), r"3e\+08")
    ],
    "`plot.gram_matrix`, `plot.spectrum`": [
        (lambda: kc.plot.gram_matrix(k.RBF(), rows(3001)), "3000"),
        (lambda: kc.plot.spectrum(k.RBF(), rows(3001)), "3000"),
    ],
    "kernel values": [
        (lambda: k.Linear()(np.float32([[1e20]])), "overflow float32"),
        (lambda: kc.SVC(kernel="linear").fit([[1e200], [0]], [0, 1]), "overflow float64"),
    ],
}


def numbers_in(text):
    """The values of numbers written as 6,000, 0.998, 2e+08, 2^62 or 2^31 - 1."""
    found = re.findall(r"(\d+(?:\.\d+)?(?:e\+?\d+)?)(?:\^(\d+)( - 1)?)?", text.replace(",", ""))
    return {
        int(base) ** int(power) - bool(less) if power else float(base)
        for base, power, less in found
    }


def test_the_manual_states_the_limits_that_are_tried_here_and_no_others():
    """Only the numbers are compared, so the table's words and order are free to change."""
    lines = (Path(__file__).parents[1] / "docs" / "limits.md").read_text().splitlines()
    cells = [line.split("|")[2] for line in lines if line.startswith("|")]
    documented = [numbers_in(re.sub(r"float\d+", "", cell)) for cell in cells]
    tried = [
        numbers_in(" ".join(re.sub(r"\\|float\d+", "", limit) for _, limit in refusals))
        for refusals in REFUSALS.values()
    ]
    assert sorted(map(sorted, filter(None, documented))) == sorted(map(sorted, filter(None, tried)))


@pytest.mark.parametrize("subject", REFUSALS)
def test_input_past_a_limit_is_refused_with_that_limit(subject):
    for call, limit in REFUSALS[subject]:
        with pytest.raises(ValueError, match=limit):
            call()
