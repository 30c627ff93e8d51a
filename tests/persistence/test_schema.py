"""The declared schema: frozen files and pickles load whole, and nothing is left undeclared."""

import copy
import dataclasses
import io
import json
import pickle
import struct
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import (
    CASES,
    FIXTURES,
    NAMES,
    NOT_PICKLED,
    Unpickler,
    X,
    answers,
    current_fixture,
    data_of,
    file_of,
    fresh,
    load,
    results,
    y,
)
from sklearn.base import BaseEstimator, clone

import kernelcore as kc
from kernelcore._persistence import migrations
from kernelcore._persistence.names import saved_classes, saved_name
from kernelcore._persistence.state import DeclaredState, declared_attributes, state_of
from kernelcore._validation.tables import NamedArray
from kernelcore.bounds import certify
from kernelcore.gaussian_process._foreign import Foreign
from kernelcore.kernels import RBF, Kernel
from kernelcore.kernels._distances import _WithEmptyAxis
from kernelcore.kernels._tabular.encoding import TableEncoding
from kernelcore.tabular._cells import Cells

FROZEN = sorted([*FIXTURES.glob("*.kc"), *FIXTURES.glob("*.pickle")])


def name_of(path):
    return path.stem.split("_", 1)[1]


def attribute_names(model):
    """Those of the models within it too."""
    inner = [getattr(model, name, None) for name in ("kernel_", "best_estimator_")]
    inner += getattr(model, "layers_", [])
    # Only old models have the first, and only new ones the second.
    state = state_of(type(model), vars(model)) if isinstance(model, DeclaredState) else vars(model)
    names = state.keys() - {"_reads_ticks", "_unit"}
    return [names, *(attribute_names(each) for each in inner if hasattr(each, "__dict__"))]


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.name)
def test_a_frozen_model_loads_whole(path):
    model, (data, targets) = load(path), data_of(name_of(path))
    found = results(model, data, targets)
    for key, recorded in json.loads(path.with_suffix(".json").read_text()).items():
        if np.asarray(recorded).dtype.kind == "f":
            # The PAC-Bayes bound takes far margins from float32, less their error bound.
            assert_allclose(
                found[key], recorded, rtol=1e-4 if key == "bounds" else 1e-6, atol=1e-6, err_msg=key
            )
        else:
            assert found[key] == recorded, key
    if path.with_suffix(".npy").exists():
        assert_allclose(answers(model, data), np.load(path.with_suffix(".npy")), 1e-6, 1e-6)
    assert attribute_names(model) == attribute_names(fresh(name_of(path)))
    assert results(model.fit(data, targets), data, targets).keys() == found.keys()


def test_every_case_is_frozen_in_its_present_form_and_every_estimator_in_the_first():
    assert {path.name for path in FROZEN} >= {
        f"{current_fixture(name).stem}.{suffix}"
        for name in NAMES
        for suffix in (["kc"] if name in NOT_PICKLED else ["kc", "pickle"])
    }
    for suffix in ("kc", "pickle"):
        assert len({type(load(path)) for path in FIXTURES.glob(f"v1_*.{suffix}")}) == 20


@pytest.mark.parametrize(
    "name", ["svc", "nusvc_sparse", "svc_networkx", "svc_table", "svc_precomputed", "svrcv"]
)
def test_frozen_hashes_still_recognise_training_samples(name):
    data, targets = data_of(name)
    with pytest.raises(ValueError, match="are the model's training data"):
        certify(kc.load(FIXTURES / f"v3_{name}.kc"), data, targets, held_out=True)


@pytest.mark.parametrize("suffix", ["kc", "pickle"])
def test_models_of_version_1_keep_their_guards_and_remember_their_search(suffix):
    model = load(FIXTURES / f"v1_svr.{suffix}")
    with pytest.raises(ValueError, match="training data"):
        certify(model, X, y, held_out=True)
    before = certify(model, X, y)
    assert certify(model.set_params(epsilon=0.01, tol=1e-9, C=1), X, y) == before

    search = load(FIXTURES / f"v1_svccv_default_gammas.{suffix}")
    certificate = certify(search.best_estimator_, X, y == 0)
    assert certificate.n_candidates == 5
    assert 'gamma="scale"' in str(certificate)


def package_classes(base):
    for child in base.__subclasses__():
        if child.__module__.startswith("kernelcore."):
            yield child
            yield from package_classes(child)


def test_every_concrete_class_can_be_saved():
    classes = {*package_classes(BaseEstimator), *package_classes(Kernel)}
    leaves = {kind for kind in classes if not any(package_classes(kind))}
    exported = {getattr(kc.kernels, name) for name in kc.kernels.__all__} & classes - {Kernel}
    leaves, exported = leaves - {kc.kernels.BlockKernel}, exported - {kc.kernels.BlockKernel}
    leaves -= {Foreign}  # Translations of scikit-learn's kernels are never saved.
    leaves -= {_WithEmptyAxis}  # It lives for one computation of distances.
    saved = {kind for kind in saved_classes().values() if issubclass(kind, DeclaredState)}
    saved -= {Cells, TableEncoding}  # They are parts of the table models.
    assert leaves | exported == saved, "Export each class from its package."


def test_a_new_pickle_names_no_module_of_ours():
    model = kc.SVC().fit(X, y == 0)
    things = [kc.load(current_fixture(name)) for name in NAMES]
    things += [certify(model, X, y == 0), RBF(1).hyperparameters, NamedArray.of(X, "abc")]
    for protocol in (0, 2, 5):
        content = pickle.dumps(things, protocol)
        assert b"kernelcore." not in content
    *_, certificate, hyperparameters, table = pickle.loads(content)
    assert [certificate, hyperparameters] == things[-3:-1]
    assert table.column_names == ("a", "b", "c")


def test_the_unreleased_format_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(file_of({"model": ["RBF", {"gamma": 1}]}, version=2))
    with pytest.raises(ValueError, match="no format version 2"):
        kc.load(tmp_path / "model")


def test_every_attribute_that_a_fit_sets_is_declared():
    models = [fresh(name) for name in NAMES]
    frame = pd.DataFrame(abs(X), columns=list("abc"))
    on_rows = [model for model, data, _ in CASES.values() if data is X]
    for model in on_rows:
        if not isinstance(getattr(model, "kernel", None), Kernel):
            with warnings.catch_warnings(action="ignore"):
                models.append(clone(model).fit(frame, y == 0))
    models += [model.kernel_ for model in models if isinstance(vars(model).get("kernel_"), Kernel)]
    found = {}
    for model in models:
        keys = found.setdefault(saved_name(type(model)), set())
        keys.update(vars(model).keys() - {"_prediction_cache"})
    for name, keys in found.items():
        assert keys <= declared_attributes(saved_classes()[name]), name
    assert found.keys() >= {
        name for name, kind in saved_classes().items() if getattr(kind, "_saved_fields", None)
    }


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.kc")), ids=lambda path: path.stem)
def test_a_file_with_a_renamed_key_is_refused(path, tmp_path):
    content = path.read_bytes()
    version, size = struct.unpack_from("<IQ", content, 8)
    kind, state = json.loads(content[28 : 28 + size])["model"]
    # Without the first the model is not fitted. A fit sets the others only for some input.
    unneeded = {next(iter(saved_classes()[kind]._saved_fields)), "feature_names_in_"}
    if kind == "KernelPCA":
        unneeded.add("dual_coef_")
    if kind in ("SVCCV", "SVRCV"):
        unneeded |= {"best_score_", "n_features_in_", *["best_estimator_"] * (version == 1)}
    for key in state.keys() - unneeded:
        renamed = {name + "x" * (name == key): value for name, value in state.items()}
        file = file_of({"model": [kind, renamed]}, content[28 + size : -4], version)
        (tmp_path / "model").write_bytes(file)
        with pytest.raises(ValueError, match=f"{kind} lacks .*{key}"):
            kc.load(tmp_path / "model")


def test_a_pickle_that_lacks_a_key_is_refused():
    content = (FIXTURES / "v1_svr.pickle").read_bytes().replace(b"_fingerprint", b"_fingermarks")
    with pytest.raises(ValueError, match="SVR lacks _fingerprint"):
        Unpickler(io.BytesIO(content)).load()


@pytest.mark.parametrize("thing", [kc.SVC(), RBF(), kc.SVRCV(), kc.layers.RBM()], ids=repr)
def test_a_pickle_from_a_newer_version_says_so(thing, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("kernelcore._persistence.state.VERSION", migrations.VERSION + 1)
        content = pickle.dumps(thing)
    with pytest.raises(ValueError, match=r"newer kernelcore.*Upgrade"):
        pickle.loads(content)


@pytest.mark.parametrize("suffix", ["kc", "pickle"])
def test_an_attribute_can_be_renamed_without_changing_the_format(suffix, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        declared = dict(kc.SVR._saved_fields)
        declared["_has_weights"] = dataclasses.replace(declared.pop("_weighted"), key="_weighted")
        patch.setattr(kc.SVR, "_saved_fields", declared)
        model = load(FIXTURES / f"v1_svr.{suffix}")
        assert vars(model).keys() & {"_weighted", "_has_weights"} == {"_has_weights"}
        kc.save(model, tmp_path / "model.kc")
        (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    assert load(tmp_path / f"model.{suffix}")._weighted is False


def copies(thing, folder):
    joblib.dump(thing, folder / "dump")
    yield joblib.load(folder / "dump")
    yield pickle.loads(pickle.dumps(thing))
    yield copy.copy(thing)
    yield copy.deepcopy(thing)


def test_attributes_that_a_user_added_come_back(tmp_path):
    model = kc.SVC(kernel=RBF()).fit(X, y)
    model.note, model.kernel_._scale = {"owner": "me"}, "cm"
    kc.save(model, tmp_path / "model")
    for other in [kc.load(tmp_path / "model"), *copies(model, tmp_path)]:
        assert (other.note, other.kernel_._scale) == ({"owner": "me"}, "cm")
        assert attribute_names(other) == attribute_names(model)


def test_an_imported_precomputed_model_needs_no_tie_order(tmp_path):
    (tmp_path / "text").write_text(
        "svm_type c_svc\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 0 1\n"
        "nr_sv 1 1\nSV\n1 0:2\n-1 0:1\n"
    )
    model = kc.io.read_libsvm_model(tmp_path / "text", n_features=2)
    kc.save(model, tmp_path / "model")
    for other in [kc.load(tmp_path / "model"), *copies(model, tmp_path)]:
        assert other.predict(np.eye(2)).tolist() == [1, 0]


def test_a_model_whose_refit_failed_can_be_copied(tmp_path):
    model = kc.SVC().fit(X, y)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * y)
    for other in copies(model, tmp_path):
        assert_array_equal(other.fit(X, y).predict(X), kc.SVC().fit(X, y).predict(X))


class Narrow(RBF):
    __slots__ = ("width",)

    def __init__(self, width=1.0):
        self.width = width

    @property
    def gamma(self):
        return self.width**-2


class Tuned(kc.SVC):
    def __init__(self, width=1.0):
        super().__init__(kernel=Narrow(width))
        self.width = width


def test_a_users_subclasses_can_be_pickled_and_copied_but_not_saved(tmp_path):
    model = Tuned(2.0).fit(X, y)
    expected = kc.SVC(gamma=0.25).fit(X, y).decision_function(X)
    for other in copies(model, tmp_path):
        assert (type(other), other.width, other.kernel_.width) == (Tuned, 2, 2)
        assert_allclose(other.decision_function(X), expected)
    with pytest.raises(ValueError, match="pickle"):
        kc.save(model, tmp_path / "model")


def test_a_users_subclass_may_have_private_names_of_its_own():
    class Flagged(kc.SVC):
        _fitted, _fields = False, ("a", "b")

    model = copy.deepcopy(Flagged().fit(X, y))
    assert (model._fitted, model._fields) == (False, ("a", "b"))
    assert_array_equal(model.predict(X), kc.SVC().fit(X, y).predict(X))


def test_an_old_pickle_of_a_users_subclass_is_migrated():
    class Renaming(Unpickler):
        def find_class(self, module, name):
            return Tuned if name == "SVC" else super().find_class(module, name)

    path = FIXTURES / "v1_svc_binary.pickle"
    with path.open("rb") as file:
        model = Renaming(file).load()
    assert type(model) is Tuned
    assert certify(model, X, y == 0) == certify(load(path), X, y == 0)
