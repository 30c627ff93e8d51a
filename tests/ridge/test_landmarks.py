import os
import time
import weakref

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram, wave
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import kernelcore as kc
from kernelcore.kernels import RBF


def test_the_features_are_scikit_learns():
    X = wave(300, 6)[0]
    ours, theirs = (
        kind(n_components=40, random_state=0).fit(X) for kind in (kc.Nystroem, Nystroem)
    )
    assert_array_equal(ours.component_indices_, theirs.component_indices_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)
    K = plain_gram(RBF(), X)
    assert_allclose(
        kc.Nystroem("precomputed", n_components=40, random_state=0).fit_transform(K),
        ours.transform(X),
        atol=1e-9,
    )


def test_a_bad_n_jobs_is_named():
    with pytest.raises(ValueError, match="n_jobs"):
        kc.Nystroem(n_jobs="all").fit(wave()[0])


def test_pivoted_landmarks_find_small_distant_groups():
    rng = np.random.default_rng(0)
    X = np.r_[0.1 * rng.normal(size=(1000, 2)), 10 * np.arange(1, 21).reshape(10, 2)]
    errors = {}
    for landmarks in ("uniform", "pivoted"):
        features = kc.Nystroem(n_components=30, landmarks=landmarks, random_state=0).fit_transform(
            X
        )
        errors[landmarks] = np.abs(features @ features.T - plain_gram(RBF(), X)).max()
    assert errors["pivoted"] < 0.01 < 0.9 < errors["uniform"]


@pytest.mark.parametrize(
    ("n", "d", "count", "alpha"), [(500, 6, 50, 0.1), (64_000, 6, 400, 1), (64_000, 3, 400, 1e-6)]
)
def test_the_ridge_equals_nystroem_and_then_ridge(n, d, count, alpha):
    X, y = wave(n, d)
    y, weights = np.c_[y, 1000 - y], np.random.default_rng(0).random(n)
    ours = kc.NystroemRidge(alpha, n_components=count, random_state=0).fit(X, y, weights)
    theirs = make_pipeline(kc.Nystroem(n_components=count, random_state=0), Ridge(alpha))
    assert_allclose(
        ours.predict(X[:200]),
        theirs.fit(X, y, ridge__sample_weight=weights).predict(X[:200]),
        atol=1e-5,
    )


@pytest.mark.parametrize("landmarks", ["uniform", "pivoted"])
def test_a_cluster_gives_the_local_model(client, landmarks):
    X, y = wave(3000)
    y, weights = np.c_[y, -y], np.arange(3000) // 700
    local, remote = (kc.NystroemRidge(landmarks=landmarks, random_state=0) for _ in range(2))
    chunked = da.from_array(X, (700, 2))
    local.fit(X, y, weights)
    remote.fit(chunked[chunked[:, 0] < 99], da.from_array(y, 1100), weights)
    assert_allclose(remote.predict(chunked).compute(), local.predict(X), atol=1e-8)


@pytest.mark.parametrize("layout", [sp.csr_matrix, sp.csr_array, sp.csc_array, sp.coo_matrix])
@pytest.mark.parametrize("weight", [None, 2.5])
@pytest.mark.parametrize("columns", [3, 2])
def test_sparse_chunks_and_a_scalar_weight_give_the_local_model(layout, weight, columns):
    X, y = wave(400)
    X[X < -0.5] = 0
    chunked = da.from_array(X, ((150, 0, 250), columns)).map_blocks(layout)
    local, remote = (kc.NystroemRidge(n_components=20, random_state=0) for _ in range(2))
    local.fit(X, y, weight)
    with dask.config.set(scheduler="sync"):
        predicted = remote.fit(chunked, y, weight).predict(chunked).compute()
    assert_allclose(predicted, local.predict(X), atol=1e-8)


@pytest.mark.parametrize(
    ("weight", "cause"), [(-1, "negative"), (0, "zero"), (np.ones((120, 2)), "shape")]
)
def test_bad_weights_beside_a_dask_array_are_refused(weight, cause):
    X, y = wave()
    with pytest.raises(ValueError, match=cause):
        kc.NystroemRidge().fit(da.from_array(X), y, weight)


def test_a_dask_array_is_read_twice_and_never_held_whole():
    (X, y), reads, counts = wave(2000), [], []

    def read(chunk):
        reads.append(weakref.ref(copy := chunk.copy()))
        counts.append(sum(each() is not None for each in reads))
        return copy

    rows = da.from_array(np.c_[X, y], (100, -1)).map_blocks(read, meta=np.empty((0, 0)))
    with dask.config.set(scheduler="sync"):
        kc.NystroemRidge(n_components=5, random_state=0).fit(rows[:, :-1], rows[:, -1])
    assert len(reads) <= 20 + 5  # The first pass reads only the landmarks' chunks.
    assert max(counts) < 10


@pytest.mark.parametrize("form", [np.asarray, lambda K: da.from_array(K, 50)])
def test_a_precomputed_matrix_gives_the_kernels_model(form):
    (X, y), model = wave(), kc.NystroemRidge(n_components=20, landmarks="pivoted", random_state=0)
    expected, K = model.fit(X, y).predict(X), plain_gram(RBF(), X)
    model.set_params(kernel="precomputed").fit(form(K), y)
    assert_allclose(model.predict(form(K)), expected, atol=1e-8)
    with pytest.raises(ValueError, match="square matrix"):
        model.fit(form(K[:, :-1]), y)


def test_a_worker_that_dies_during_the_fit_changes_nothing(client, tmp_path):
    X, y = wave(3000)
    marker, before = tmp_path / "died", set(client.run(os.getpid).values())

    def die_once(chunk, block_id=None):
        if block_id == (6,) and not marker.exists():
            marker.touch()
            os._exit(1)
        return chunk

    targets = da.from_array(y, 300).map_blocks(die_once, meta=np.empty(0))
    remote = kc.NystroemRidge(random_state=0).fit(da.from_array(X, (300, 3)), targets)
    assert marker.exists()
    assert_allclose(
        remote.predict(da.from_array(X)).compute(),
        kc.NystroemRidge(random_state=0).fit(X, y).predict(X),
        atol=1e-8,
    )
    deadline = time.monotonic() + 60
    while not set(client.run(os.getpid, on_error="ignore").values()) - before:
        assert time.monotonic() < deadline, "the worker was not restarted"
        time.sleep(0.1)


def test_bad_data_on_a_worker_names_its_cause(client):
    X, y = wave(500)
    y[400] = np.nan
    with pytest.raises(ValueError, match="y contains NaN"):
        kc.NystroemRidge().fit(da.from_array(X, 100), da.from_array(y))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        kc.NystroemRidge().fit(da.from_array(X, 100), da.from_array(y[1:]))


@pytest.mark.parametrize("landmarks", ["uniform", "pivoted"])
@pytest.mark.parametrize("form", [np.asarray, lambda rows: da.from_array(rows, 70)])
def test_a_weight_of_zero_equals_dropping_the_row(landmarks, form):
    X, y = wave(300)
    weights = np.random.default_rng(0).integers(3, size=300) * (np.arange(300) >= 70)
    kept = weights > 0
    X[~kept], y[~kept] = 1e3, 1e15
    model = kc.NystroemRidge(gamma="scale", n_components=20, landmarks=landmarks, random_state=0)
    expected = model.fit(X[kept], y[kept], weights[kept]).predict(X[kept])
    with dask.config.set(scheduler="sync"):
        model.fit(form(X), form(y), form(weights))
    assert_allclose(model.predict(X[kept]), expected, atol=1e-9)
    assert kept[model.component_indices_].all()


def test_gamma_and_pivoted_landmarks_follow_the_weights():
    X = np.r_[wave(100)[0], 30 * wave(100)[0]]
    weights = np.repeat([1, 1e-12], 100)
    model = kc.NystroemRidge(gamma="scale", n_components=10, landmarks="pivoted", random_state=0)
    model.fit(X, X[:, 0], weights)
    assert model.kernel_.gamma == pytest.approx(1 / (X.shape[1] * X[:100].var()))
    assert model.component_indices_.max() < 100


def test_an_offset_of_the_target_moves_only_the_intercept():
    X, y = wave(3000)
    model = kc.NystroemRidge(1e-6, random_state=0)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, y + 1.7e9).predict(X) - 1.7e9, expected, rtol=0, atol=1e-6)
