"""`held_out=True` refuses training rows in any disguise, and accepts natural duplicates."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.tree import DecisionTreeClassifier

import kernelcore as kc
from kernelcore.bounds import certify, holdout_bound
from kernelcore.kernels import RBF, Custom, Spectrum, WeisfeilerLehman

RNG = np.random.default_rng(0)
# Coin flips. The first half is for training.
X, y = RNG.normal(3, 1, size=(400, 6)), RNG.integers(2, size=400)
STRINGS = ["".join(letters) for letters in RNG.choice(list("ACGT"), (400, 20))]
GRAPHS = [nx.gnp_random_graph(9, 0.4, seed) for seed in range(400)]
TRAINING, FRESH = np.arange(200), np.arange(200, 400)
LEAKS = {
    "all": TRAINING,
    "shuffled": RNG.permutation(200),
    "some": TRAINING[::10],
    "twice": np.r_[TRAINING, TRAINING],
    "mixed": np.r_[TRAINING[:30], FRESH[30:]],
}


def pick(data, positions):
    if isinstance(data, list):
        return [data[i] for i in positions]
    return data.iloc[positions] if hasattr(data, "iloc") else data[positions]


def assert_guarded(model, data):
    """For a model that was fitted to the training half."""
    for positions in LEAKS.values():
        with pytest.raises(ValueError, match="training data"):
            certify(model, pick(data, positions), y[positions], held_out=True)
    errors = (model.predict(pick(data, FRESH)) != y[FRESH]).sum()
    certificate = certify(model, pick(data, FRESH), y[FRESH], held_out=True)
    assert certificate.error_bound == holdout_bound(errors, 200)
    # A medoid keeps no record of its training rows.
    assert certificate.overlap_unchecked == isinstance(model, VotingClassifier)


@pytest.mark.parametrize(
    "model",
    [
        kc.SVC(),
        kc.NuSVC(),
        kc.SVCCV(Cs=[1], gammas=[1], cv=2),
        kc.KernelNeighborsClassifier(1),
        make_pipeline(StandardScaler(), kc.SVC()),
        make_pipeline(PCA(4), "passthrough", make_pipeline(kc.KernelNeighborsClassifier(1))),
        GridSearchCV(kc.SVC(), {"C": [1]}, cv=2),
        GridSearchCV(make_pipeline(StandardScaler(), kc.SVC()), {"svc__C": [1]}, cv=2),
        make_pipeline(StandardScaler(), GridSearchCV(kc.SVC(), {"C": [1]}, cv=2)),
        OneVsRestClassifier(kc.SVC()),
        OneVsOneClassifier(kc.SVC()),
        VotingClassifier([("a", kc.NearestMedoid()), ("b", kc.SVC())]),
        CalibratedClassifierCV(kc.SVC(), cv=2, ensemble=False),
        FrozenEstimator(kc.SVC().fit(X[:200], y[:200])),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("dtypes", ["f8 f8", "f8 f4", "f4 f8"])
def test_training_rows_are_found_through_wrappers_and_in_either_precision(model, dtypes):
    trained, given = dtypes.split()
    assert_guarded(model.fit(X[:200].astype(trained), y[:200]), X.astype(given))


SPARSE = sp.csr_array(X * (X > 2.5))
TABLE = pd.DataFrame({"text": STRINGS, "a": X[:, 0], "missing": np.nan})
GRAM = RBF()(X, X[:200])


@pytest.mark.parametrize(
    ("kernel", "trained", "given"),
    [
        ("rbf", SPARSE, SPARSE.toarray()),
        ("rbf", SPARSE.toarray(), SPARSE.astype("f4")),
        ("rbf", sp.hstack([sp.csr_array((400, 10**5)), SPARSE], "csr"), None),
        ("rbf", np.c_[X, np.full(400, 1.7e9)], None),
        ("rbf", normalize(X), None),
        ("precomputed", GRAM, GRAM.astype("f4")),
        (Spectrum(), STRINGS, np.array(STRINGS)),
        (Spectrum().on("text") + RBF().on(["a"]), TABLE, None),
        (WeisfeilerLehman(1), GRAPHS, [(nx.to_numpy_array(graph), None) for graph in GRAPHS]),
    ],
    ids=["dense", "sparse", "wide", "offset", "unit", "gram", "strings", "table", "graphs"],
)
def test_training_samples_of_every_kind_are_found(kernel, trained, given, tmp_path):
    kc.save(kc.SVC(kernel=kernel).fit(pick(trained, TRAINING), y[:200]), tmp_path / "model")
    assert_guarded(kc.load(tmp_path / "model"), trained if given is None else given)


def test_a_regressor_is_guarded_too():
    model = kc.SVR().fit(X[:200], y[:200])
    with pytest.raises(ValueError, match="training data"):
        certify(model, X[150:], y[150:], held_out=True)


@pytest.mark.parametrize(("n", "m"), [(300, 300), (2000, 100), (100, 2000), (6000, 3000)])
@pytest.mark.parametrize("exponent", [1.1, 1.3, 2])
def test_the_duplicates_of_independent_draws_are_accepted(exponent, n, m):
    rng = np.random.default_rng(n)
    for _ in range(3):
        values = rng.zipf(exponent, n + m) % 10**6
        rows, labels = np.c_[values % 1000, values // 1000] / 1000, values > 1
        model = kc.SVC(kernel="linear").fit(rows[:n], labels[:n])
        assert np.isin(values[n:], values[:n]).mean() > 0.2
        assert certify(model, rows[n:], labels[n:], held_out=True).n_samples == m
    with pytest.raises(ValueError, match="training data"):
        certify(model, rows[:n], labels[:n], held_out=True)
    if exponent < 2:
        with pytest.raises(ValueError, match="rate of duplicates"):
            certify(model, rows[: n + n // 2], labels[: n + n // 2], held_out=True)


def test_a_model_of_many_rows_keeps_one_number_for_each_and_finds_a_few_of_them(tmp_path):
    rows = np.random.default_rng(0).normal(size=(41_000, 2))
    labels = rows[:, 0] > 0
    rows[:, 0] += 4 * labels
    model = kc.SVC(kernel="linear").fit(rows[:40_000], labels[:40_000])
    kc.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 8 * 40_000 + 2000
    with pytest.raises(ValueError, match="10 of the 1010 are among them"):
        certify(model, rows[-1010:], labels[-1010:], held_out=True)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("model", [kc.SVC(), BaggingClassifier(kc.SVC(), 2, random_state=0)])
def test_the_certificate_counts_the_rows_that_the_training_set_has_too(model, form):
    rows = np.random.default_rng(0).integers(4, size=(900, 6)).astype(float)
    model.fit(rows[:600], rows[:600, 0] > 1)
    seen = set(map(tuple, rows[:600]))
    expected = sum(tuple(row) in seen for row in rows[600:])
    certificate = certify(model, form(rows[600:]), rows[600:, 0] > 1, held_out=True)
    if isinstance(model, BaggingClassifier):  # Each member saw only some of the rows.
        assert expected / 2 < certificate.n_shared < expected
    else:
        assert certificate.n_shared == expected > 20
    assert f"{certificate.n_shared} of them match the model's record" in str(certificate)


def test_many_graphs_are_recognised_from_the_few_that_are_recorded():
    model = kc.SVC(kernel=WeisfeilerLehman(1)).fit(GRAPHS[:300], y[:300])
    assert certify(model, GRAPHS[:300], y[:300]).n_samples == 300
    assert certify(model, GRAPHS[300:], y[300:], held_out=True).n_shared == 0
    with pytest.raises(ValueError, match="training data"):
        certify(model, GRAPHS[260:], y[260:], held_out=True)


def test_a_huge_row_in_both_sets_does_not_make_the_others_equal():
    rows = X.copy()
    rows[[0, 200]] = 1e30
    model = kc.SVC(gamma=0.1).fit(rows[:200], y[:200])
    assert certify(model, rows[200:], y[200:], held_out=True).n_shared == 1


def test_rows_of_weight_zero_were_not_trained_on():
    model = kc.SVC().fit(X, y, np.arange(400) < 200)
    assert_guarded(model, X)


def test_objects_that_cannot_be_told_apart_are_accepted():
    items = [{"value": value} for value in X[:, 0]]
    kernel = Custom(lambda A, B: np.outer([a["value"] for a in A], [b["value"] for b in B]))
    model = kc.SVC(kernel=kernel).fit(items[:20], y[:20])
    assert certify(model, items[20:40], y[20:40], held_out=True).overlap_unchecked


@pytest.mark.parametrize(
    "make",
    [
        lambda: DecisionTreeClassifier().fit(X[200:], y[200:]),
        lambda: make_pipeline(PCA(), DecisionTreeClassifier()).fit(X[200:], y[200:]),
        lambda: kc.NearestMedoid().fit(X[200:], y[200:]),
        lambda: kc.io.from_sklearn(svm.SVC().fit(X[:199:-1], y[:199:-1])),
        lambda: CalibratedClassifierCV(FrozenEstimator(kc.SVC().fit(X[:200], y[:200]))).fit(
            X[200:], y[200:]
        ),
        lambda: StackingClassifier([("a", kc.SVC().fit(X[:200], y[:200]))], cv="prefit").fit(
            X[200:], y[200:]
        ),
    ],
)
def test_a_certificate_says_first_that_it_could_not_check_the_rows(make):
    certificate = certify(make(), X[200:], y[200:], held_out=True)
    assert str(certificate).startswith("These rows could not be checked")
    assert certificate._repr_html_().startswith("<p>These rows could not be checked")


@pytest.mark.parametrize("wrapper", [FixedThresholdClassifier, BaggingClassifier])
def test_training_rows_are_found_through_thresholds_and_bagging(wrapper):
    model = wrapper(kc.SVC(gamma=100)).fit(X[TRAINING], y[TRAINING])
    assert certify(model, X[FRESH], y[FRESH], held_out=True).error_bound > 0.4
    with pytest.raises(ValueError, match="training data"):
        certify(model, X[TRAINING], y[TRAINING], held_out=True)


@pytest.mark.parametrize("features", [6, 10, 12, 14])
def test_a_training_set_without_its_duplicates_does_not_make_valid_data_suspect(features):
    rows = np.random.default_rng(features).integers(2, size=(1500, features))
    training = np.unique(rows[:1000], axis=0)
    model = kc.SVC().fit(training, training[:, 0])
    assert certify(model, rows[1000:], rows[1000:, 0], held_out=True).error_bound < 0.01
    with pytest.raises(ValueError, match="training data"):
        certify(model, training[::2], training[::2, 0], held_out=True)


def test_one_duplicate_does_not_excuse_training_rows():
    rows = np.r_[TRAINING[::2], FRESH, FRESH[0]]
    with pytest.raises(ValueError, match="training data"):
        certify(kc.SVC().fit(X[TRAINING], y[TRAINING]), X[rows], y[rows], held_out=True)


def test_equal_counts_of_a_few_values_are_not_taken_for_the_training_set():
    training = np.arange(50)[:, None] % 2
    fresh = np.random.default_rng(0).permutation(training)
    model = kc.SVC().fit(training, training[:, 0])
    assert certify(model, fresh, fresh[:, 0], held_out=True).training_error == 0
    with pytest.raises(ValueError, match="training data"):
        certify(model, training, training[:, 0], held_out=True)
