"""Each field's kernel works in every learner, in the searches and in the bounds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import rings_and_paths
from sklearn.model_selection import GridSearchCV

import kernelcore as kc
from kernelcore import kernels as k

RANDOM = np.random.default_rng(0)
y = np.arange(60) % 2
BITS = (RANDOM.random((60, 100)) < 0.2 + 0.2 * y[:, None]).astype(np.uint8)
STRINGS = ["".join(RANDOM.choice([*"ACGT"], 20, p=[0.1, 0.4, 0.4, 0.1] if c else None)) for c in y]
SERIES = [RANDOM.normal(c, 1, RANDOM.integers(4, 9)) for c in y]
FIELDS = {
    "bits": (k.Tanimoto(), BITS),
    "counts": (k.Tanimoto(), BITS * RANDOM.integers(1, 4, BITS.shape)),
    "aligned": (k.WeightedDegree().normalized(), STRINGS),
    "gapped": (k.GappedKmer(5, 3, 2).normalized(), STRINGS),
    "strands": (k.Spectrum(reverse_complement=True, ignore_case=True).normalized(), STRINGS),
    "ragged": (k.GlobalAlignment(3).normalized(), SERIES),
    "series": (k.GlobalAlignment(3).normalized(), np.array([x[:4] for x in SERIES])),
    "graphs": (k.WeisfeilerLehman(optimal_assignment=True).normalized(), rings_and_paths(60)[0]),
}
every_field = pytest.mark.parametrize(("kernel", "X"), FIELDS.values(), ids=FIELDS)
LEARNERS = [
    lambda kernel: kc.SVC(kernel=kernel, tol=1e-9),
    lambda kernel: kc.SVR(kernel=kernel, tol=1e-9),
    lambda kernel: kc.SVCCV(kernel=kernel, Cs=[1, 9], cv=2, tol=1e-9),
    lambda kernel: kc.KernelRidge(kernel=kernel),
    lambda kernel: kc.NystroemRidge(kernel=kernel, n_components=9, random_state=0),
    lambda kernel: kc.KernelPCA(1, kernel=kernel),
    lambda kernel: kc.KernelKMeans(2, kernel=kernel, random_state=0),
    lambda kernel: GridSearchCV(kc.KernelRidge(kernel=kernel), {"alpha": [1, 2]}, cv=2),
]


def output(model, X):
    names = ("decision_function", "predict", "transform")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


@every_field
@pytest.mark.parametrize("make", LEARNERS)
def test_a_learner_gives_the_results_of_the_precomputed_matrix(make, kernel, X, tmp_path):
    kernel = 2 * kernel**2 + 1
    K, model = kernel(X), make(kernel).fit(X[:50], y[:50])
    expected = output(make("precomputed").fit(K[:50, :50], y[:50]), K[50:, :50])
    assert_allclose(output(model, X[50:]), expected, atol=1e-6)
    kc.save(getattr(model, "best_estimator_", model), tmp_path / "model")
    assert_allclose(output(kc.load(tmp_path / "model"), X[50:51]), expected[:1], atol=1e-6)


@every_field
def test_neighbours_processes_and_bounds(kernel, X):
    K = kernel(X)
    distances = (
        kc.KernelNeighborsClassifier(kernel=kernel).fit(X[:50], y[:50]).kneighbors(X[50:])[0]
    )
    assert_allclose(distances[:, 0] ** 2, 2 - 2 * K[50:, :50].max(axis=1), atol=1e-9)

    process = kc.GaussianProcessRegressor(1.0 * kernel + k.Bounded(k.White(0.1))).fit(
        X[:50], y[:50]
    )
    K = process.kernel_(X)
    explained = K[50:, :50] @ np.linalg.solve(K[:50, :50], K[:50, 50:])
    assert_allclose(
        process.predict(X[50:], return_std=True)[1] ** 2, (K[50:, 50:] - explained).diagonal()
    )

    svm = kc.SVC(kernel=kernel).fit(X, y)
    assert kc.bounds.certify(svm, X, y).training_error == pytest.approx(1 - svm.score(X, y))
    with pytest.raises(ValueError, match="training data"):
        kc.bounds.certify(svm, X, y, held_out=True)
    assert kc.bounds.certified_fit(svm, X, y, method="holdout").error_bound < 1
    low, high = kc.bounds.prediction_interval(kc.KernelRidge(kernel=kernel).fit(X, y), X[:3])
    assert (low < high).all()


@pytest.mark.parametrize(
    "X", [[range(4), range(4)], np.array([["0101"], ["0011"]], object), [object(), object()]]
)
def test_tanimoto_refuses_objects_and_text(X):
    with pytest.raises(ValueError, match=r"rows of numbers.*AsNumPy"):
        kc.kernels.Tanimoto()(X)


@pytest.mark.parametrize("kind", [kc.kernels.Spectrum, kc.kernels.Mismatch])
def test_both_strands_of_rna_match(kind):
    kernel = kind(3, reverse_complement=True).normalized()
    assert_allclose(kernel(["AAACCGU", "ACGGUUU"], ["AAACCGT"]), 1)


def test_a_series_of_weight_zero_does_not_move_sigma_and_a_masked_one_is_refused():
    series = [*np.random.default_rng(0).normal(size=(6, 5)), np.zeros(50)]
    model = kc.SVR(kernel=kc.kernels.GlobalAlignment().normalized())
    sigma = model.fit(series[:6], range(6)).kernel_.kernel.sigma
    assert model.fit(series, range(7), [1] * 6 + [0]).kernel_.kernel.sigma == sigma
    with pytest.raises(ValueError, match="masked"):
        model.kernel(np.ma.masked_equal([[1, 2, 9], [1, 2, 3]], 9))


def test_edge_labels_of_another_type_are_refused():
    graphs = [([[0, 1], [1, 0]], None, {(0, 1): label}) for label in (1, 2, "1")]
    kernel = kc.kernels.WeisfeilerLehman(1, edge_label="label")
    for call in (
        kc.SVC(kernel=kernel).fit(graphs[:2], [0, 1]).predict,
        lambda X: kernel(X, graphs[:2]),
    ):
        with pytest.raises(ValueError, match="edge labels of the queries are strings"):
            call(graphs[2:])


WEIGHTED = [(np.array([[0, 2.5], [2.5, 0]]), None)]


@pytest.mark.parametrize(
    ("kind", "state", "X", "expected"),
    [
        (k.Matern, {"length_scale": [5], "nu": 0.5}, [[0, 0], [3, 4]], np.exp(-1)),
        (k.WeightedDegree, {"degree": 1}, ["ACGT", "ACgt"], 2),
        (k.Subsequence, {"length": 1, "decay": 1}, ["ACGT", "ACgt"], 2),
        (k.ShortestPath, {"node_label": "label"}, WEIGHTED, 4),
        (k.RandomWalk, {"decay": 0.5}, WEIGHTED, 8),
    ],
)
def test_a_kernel_of_format_3_reads_what_a_new_one_refuses(kind, state, X, expected):
    stored = kind.__new__(kind)
    stored.__setstate__(state | {"_kernelcore_format": 3})
    assert stored(X)[0, -1] == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"1 values|ignore_case|strict"):
        kind(**state)(X)
