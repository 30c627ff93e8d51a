"""Rows stay with their targets, although Dask may compute them in another order each time."""

import itertools

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import kernelcore as kc
from kernelcore._backends import chunks, dask_gram
from kernelcore.kernels import RBF

dd = pytest.importorskip("dask.dataframe")

a, b = np.random.default_rng(0).normal(size=(2, 120))
TABLE = pd.DataFrame({"a": a, "b": b, "y": a - b, "w": 1.0 + (a > 0)})
X, y = TABLE[["a", "b"]], TABLE["y"]
# Each fits a linear target almost exactly.
LEARNERS = [
    kc.SVR(kernel="linear", epsilon=1e-3),
    kc.SVRCV(kernel="linear", epsilon=1e-3, Cs=[1], cv=2),
    kc.KernelRidge(1e-6),
    kc.KernelRidgeCV([1e-6]),
    kc.NystroemRidge(1e-6, kernel="linear", n_components=9),
    kc.GaussianProcessRegressor(kc.kernels.Linear(), alpha=1e-6, optimizer=None),
    kc.KernelNeighborsRegressor(1),
]
_SEEDS = itertools.count()


def shuffled(rows):
    """Stands for a join: it returns the rows in a new order on every call."""
    order = np.random.default_rng(next(_SEEDS)).permutation(len(rows))
    return rows.iloc[order] if hasattr(rows, "iloc") else rows[order]


def joined():
    keyed = TABLE.assign(key=np.arange(len(TABLE)))
    left, right = keyed[["key", "a", "b"]], keyed[["key", "y", "w"]][::-1].reset_index(drop=True)
    return dd.from_pandas(left, 4).merge(dd.from_pandas(right, 3), on="key")


@pytest.mark.parametrize("form", ["arrays", "frames"])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
def test_slices_of_one_source_stay_together(learner, form):
    if form == "arrays":
        rows = da.from_array(TABLE.to_numpy(), (40, -1)).map_blocks(shuffled, dtype=float)
        samples, targets, queries = rows[:, :2], rows[:, 2], X.to_numpy()
    else:
        rows = dd.from_pandas(TABLE, 3).map_partitions(shuffled, meta=TABLE[:0])
        samples, targets, queries = rows[["a", "b"]], rows["y"], X
    model = clone(learner).fit(samples, y=targets)
    assert_allclose(model.predict(queries), y, atol=0.01)
    assert model.score(samples, targets) > 0.9999


@pytest.mark.parametrize(
    "learner",
    [
        *LEARNERS,
        kc.NuSVR(),
        kc.SVC(),
        kc.NuSVC(),
        kc.SVCCV(Cs=[1], gammas=[1], cv=2),
        kc.NearestMedoid(),
        kc.KernelNeighborsClassifier(),
        kc.KernelKMeans(2, random_state=0),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_score_takes_arrays_of_unknown_length(learner):
    table = TABLE.assign(y=np.sign(y + 0.5 * np.sin(9 * a)))
    samples, targets, weights = X.to_numpy(), table["y"].to_numpy(), table["w"].to_numpy()
    model = clone(learner).fit(samples, targets)
    expected = model.score(samples, targets, weights)
    frame = dd.from_pandas(table, 3)
    rows = frame.map_partitions(shuffled, meta=table[:0]).to_dask_array()
    assert_allclose(model.score(rows[:, :2], rows[:, 2], sample_weight=rows[:, 3]), expected)
    assert_allclose(model.score(frame[["a", "b"]].values, targets, weights), expected)
    assert_allclose(model.score(samples, column := frame["y"].values, weights), expected)
    assert np.isnan(column.shape[0])


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
@pytest.mark.parametrize(
    "learner", [kc.KernelRidge(9), kc.NystroemRidge(9, n_components=120)], ids=repr
)
def test_weights_from_a_joined_frame_stay_with_their_rows(learner, scheduler):
    expected = clone(learner).fit(X, y, TABLE["w"]).predict(X)
    with dask.config.set(scheduler=scheduler):
        frame = joined()
        from_frames = clone(learner).fit(frame[["a", "b"]], frame["y"], frame["w"])
        rows = frame[list(TABLE)].to_dask_array()
        from_arrays = clone(learner).fit(rows[:, :2], rows[:, 2], rows[:, 3])
    assert_allclose(from_frames.predict(X), expected, atol=1e-6)
    assert_allclose(from_arrays.predict(X.to_numpy()), expected, atol=1e-6)


@pytest.mark.parametrize("learner", LEARNERS[:5:2] + LEARNERS[-1:], ids=lambda m: type(m).__name__)
def test_arrays_made_apart_from_a_joined_frame_are_right_or_refused(learner):
    """Older versions of Dask let them share the join."""
    frame = joined()
    for targets in frame["y"].to_dask_array(), frame["y"]:
        try:
            outcome = clone(learner).fit(frame[["a", "b"]].to_dask_array(), targets)
        except ValueError as error:
            outcome = error
        assert "Call persist()" in str(outcome) or outcome.score(X.to_numpy(), y) > 0.9999
    frame = frame.persist()
    model = clone(learner).fit(frame[["a", "b"]].to_dask_array(), frame["y"])
    assert_allclose(model.predict(X.to_numpy()), y, atol=0.01)


def test_a_joined_frame_on_a_cluster(client):
    frame = joined()
    for targets in frame["y"].to_dask_array(), frame["y"]:
        model = clone(LEARNERS[0]).fit(frame[["a", "b"]].to_dask_array(), targets)
        assert_allclose(model.predict(X.to_numpy()), y, atol=0.01)


def test_a_lost_chunk_that_returns_in_another_order_ends_the_fit(client, monkeypatch):
    def shuffled_anew(rows):
        return np.random.default_rng().permutation(rows)

    original, restarts = chunks.KeptChunks.map, []

    def after_a_loss(self, functions, shared=None):
        if not restarts:
            restarts.append(client.restart_workers(list(client.has_what())))
        return original(self, functions, shared)

    monkeypatch.setattr(chunks.KeptChunks, "map", after_a_loss)
    rows = da.from_array(TABLE.to_numpy(), (40, -1)).map_blocks(shuffled_anew, dtype=float)
    with pytest.raises(RuntimeError, match="computed it again with other rows or in another order"):
        kc.SVR().fit(rows[:, :2], rows[:, 2])


@pytest.mark.parametrize("kernel", ["rbf", RBF().on([0, 2])], ids=str)
def test_an_array_of_objects_stays_on_the_workers(kernel, monkeypatch):
    table = X.assign(flag=a > 0)
    rows = dd.from_pandas(table, 3).to_dask_array(lengths=True)
    assert rows.dtype == object
    model, numbers = kc.SVR(kernel=kernel, tol=1e-7), table.to_numpy(float)
    expected = clone(model).fit(numbers, y).predict(numbers)
    monkeypatch.setattr(dask_gram, "_TYPICAL_TERMS", 10**9)
    monkeypatch.setattr(da.Array, "compute", None)
    assert_allclose(model.fit(rows, y).predict(rows), expected, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        kc.SVC(),
        kc.SVC(kernel=RBF().on(["b"])),
        kc.SVCCV(Cs=[1, 9], gammas=[1], cv=2),
        kc.layers.RBM(2, visible="gaussian", n_epochs=1, random_state=0),
    ],
    ids=repr,
)
def test_a_dask_frame_is_a_frame_with_names(model):
    frame, method = (
        dd.from_pandas(X, 3),
        "transform" if hasattr(model, "transform") else "decision_function",
    )
    expected = getattr(clone(model).fit(X, y > 0), method)(X)
    answer = getattr(model.fit(frame, y > 0), method)
    assert_array_equal(answer(frame), expected)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="feature names"):
        answer(frame[["b", "a"]])


def test_a_certificate_counts_errors_on_matching_rows():
    rows = dd.from_pandas(TABLE, 3).map_partitions(shuffled, meta=TABLE[:0])
    model = kc.SVC(kernel="linear", C=1e4).fit(2 * X, y > 0)
    assert (kc.bounds.margins(model, rows[["a", "b"]], rows["y"] > 0) > 0).all()
    expected = kc.bounds.certify(model, X, y > 0, held_out=True).error_bound
    found = kc.bounds.certify(model, rows[["a", "b"]], rows["y"] > 0, held_out=True)
    assert found.error_bound == expected < 0.05
