import os
import pickle
import re
import struct

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from saved_models import (
    CASES,
    NAMES,
    X,
    answers,
    current_fixture,
    data_of,
    file_of,
    results,
    vectors,
    y,
)
from sklearn.base import clone

import kernelcore as kc


@pytest.mark.parametrize("name", CASES)
def test_a_model_comes_back_whole_and_predicts_the_same_bits(name, tmp_path):
    model, data, targets = CASES[name]
    model = clone(model).fit(data, targets)
    kc.save(model, tmp_path / "model")
    joblib.dump(model, tmp_path / "dump")
    for copy in (
        kc.load(tmp_path / "model"),
        joblib.load(tmp_path / "dump"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert type(copy) is type(model)
        assert copy.__getstate__().keys() == model.__getstate__().keys()
        assert_array_equal(answers(copy, data), answers(model, data))
        assert_array_equal(getattr(copy, "classes_", []), getattr(model, "classes_", []))


def test_kernels_and_unfitted_models_can_be_saved(tmp_path):
    for thing in (vectors, kc.SVC(kernel=vectors, C=3)):
        kc.save(thing, tmp_path / "model")
        assert repr(kc.load(str(tmp_path / "model"))) == repr(thing)


def test_a_function_is_refused_with_advice(tmp_path):
    with pytest.raises(ValueError, match=r"SVC\.kernel is a Python function.*pickle"):
        kc.save(kc.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    kc.save(kc.SVC(C=1), tmp_path / "model")
    monkeypatch.setattr(os, "fsync", lambda file: os.close(-1))
    with pytest.raises(OSError, match="descriptor"):
        kc.save(kc.SVC(C=2), tmp_path / "model")
    assert kc.load(tmp_path / "model").C == 1
    assert len(list(tmp_path.iterdir())) == 1


def rbf_with(gamma):
    return {"model": ["RBF", {"gamma": gamma}]}


GOOD = file_of(rbf_with({"array": ["<f8", [1], "C"]}), struct.pack("<d", 0.5))


def test_the_documented_format_is_read(tmp_path):
    (tmp_path / "model").write_bytes(GOOD)
    assert repr(kc.load(tmp_path / "model")) == "RBF(gamma=[0.5])"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((GOOD[:size], "truncated") for size in (0, 5, 20, 40, -1)),
        (pickle.dumps(kc.SVC()), "not a kernelcore model"),
        (file_of({}, version=99), "newer kernelcore: it has format version 99"),
        (file_of(rbf_with(1), version=0), "no format version 0"),
        (file_of({"model": ["RBF", {}]}), "RBF lacks gamma"),
        (GOOD[:-6] + b"\x01" + GOOD[-5:], "checksum"),
        (GOOD[:12] + struct.pack("<QQ", 2**60, 2**60), "truncated"),
        (file_of(rbf_with({"array": ["<f8", [10**12], "C"]})), "larger than the file"),
        (file_of(rbf_with({"array": ["|O", [1], "C"]}), bytes(8)), "type"),
        (file_of(rbf_with({"objects": [[10**12], []]})), "0 items"),
        (file_of({"model": ["Popen", {}]}), "unknown class"),
        (file_of({"model": ["SVC", {"predict": 1}]}), "cannot have"),
        (file_of(b"[" * 100_000), "damaged"),
        (file_of(3), "no model"),
        (file_of({"tuple": {"array": ["<f8", [2**50, 0], "C"]}}), "malformed"),
        (file_of({"dict": [{"array": ["<f8", [2**50, 0], "C"]}]}), "malformed"),
        (file_of({"array": ["<M8[1s/0]", [0], "C"]}), "type"),
        (file_of({"scalar": {"array": ["<U1", [], "C"]}}, b"\xff" * 4), "outside Unicode"),
        (file_of({"model": ["Sum", {"k1": 1, "k2": rbf_with(1)}]}), "k1 should be a kernel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_says_what_is_wrong(tmp_path, content, cause):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        kc.load(tmp_path / "model")


@pytest.mark.parametrize("name", NAMES)
def test_a_model_that_lacks_part_of_an_array_is_refused_or_unaffected(name, tmp_path):
    model, (data, targets) = kc.load(current_fixture(name)), data_of(name)
    expected, refusals = results(model, data, targets), []
    attributes = vars(getattr(model, "best_estimator_", model))
    for key, value in list(attributes.items()):
        if getattr(value, "shape", (0,))[:1] > (0,):
            attributes[key] = value[:-1]
            kc.save(model, tmp_path / "model")
            attributes[key] = value
            try:
                loaded = kc.load(tmp_path / "model")
            except ValueError as error:
                refusals.append(str(error))
            else:
                # Only the training data can show that a hash is missing, so `certify` refuses.
                found = results(loaded, data, targets)
                is_hashes = key == "_row_hashes"
                refused = {k: v for k, v in found.items() if is_hashes and v == "refused"}
                assert found == expected | refused, key
    assert refusals or name == "stack"  # whose arrays are all within its layers
    assert all(re.search(r"damaged.*\w+\.\w+ should be", message) for message in refusals)


@pytest.mark.parametrize(
    "attribute", ["dual_coef_", "n_support_", "support_vectors_", "intercept_"]
)
def test_inconsistent_arrays_do_not_reach_the_core(attribute):
    model = kc.SVC().fit(X, y)
    setattr(model, attribute, getattr(model, attribute)[:-1])
    with pytest.raises(ValueError, match=r"coefficients|segments|intercept"):
        model.predict(X)


def test_a_value_that_would_not_come_back_is_refused_when_saving(tmp_path):
    table = pd.DataFrame({"a": [0.0, 1.0], "t": pd.period_range("2020", periods=2, freq="D")})
    with pytest.raises(ValueError, match="holds a Period"):
        kc.save(kc.SVC(kernel=kc.kernels.RBF().on(["a"])).fit(table, [0, 1]), tmp_path / "model")


def test_a_polars_table_keeps_the_names_of_its_columns(tmp_path):
    table = pytest.importorskip("polars").DataFrame({"a": X[:, 0], "b": X[:, 1]})
    model = kc.KernelNeighborsRegressor(kernel=kc.kernels.RBF().on(["b"])).fit(table, y)
    kc.save(model, tmp_path / "model")
    assert_array_equal(kc.load(tmp_path / "model").kneighbors(), model.kneighbors())


def test_an_error_of_the_system_names_the_users_path(tmp_path):
    path = tmp_path / "missing" / "model.kc"
    with pytest.raises(FileNotFoundError) as caught:
        kc.save(kc.SVC(), path)
    assert caught.value.filename == str(path)
