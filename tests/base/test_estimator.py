"""Every estimator changes its state in one step, and owns its data."""

import copy
import pickle
import sys
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import CASES, X, answers, data_of, fresh, results
from sklearn.base import clone
from sklearn.utils import get_tags

import kernelcore as kc
from kernelcore._persistence.names import saved_classes, saved_name

# One case of each estimator, on dense rows.
ESTIMATORS = list({type(model): n for n, (model, data, _) in CASES.items() if data is X}.values())
ESTIMATORS = [
    *((CASES[name][0], CASES[name][2]) for name in ESTIMATORS),
    *((model, CASES["svr"][2]) for model in (kc.NuSVC(), kc.NuSVR(), kc.Nystroem(n_components=5))),
    (kc.KernelKMedoids(2), None),
    (kc.KernelNeighborsClassifier(), CASES["svr"][2]),
]
every_estimator = pytest.mark.parametrize(
    ("estimator", "y"), ESTIMATORS, ids=[type(model).__name__ for model, _ in ESTIMATORS]
)


def test_the_list_has_every_estimator():
    listed = {saved_name(type(model)) for model, _ in ESTIMATORS}
    assert listed == {
        name for name, kind in saved_classes().items() if getattr(kind, "_saved_fields", None)
    }


def interrupted(call, after):
    """Raise KeyboardInterrupt at this call within the package. Return the number of calls."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        # An exception in a generator that is being finalised would not propagate.
        if "kernelcore" in frame.f_code.co_filename and not frame.f_code.co_flags & 0x20:
            count += 1
            if count == after:
                raise KeyboardInterrupt

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(before)
    return count


def with_nan(model, y):
    """A table model takes gaps in X, but not in y."""
    return (X, np.full(len(X), np.nan)) if get_tags(model).input_tags.allow_nan else (X * np.nan, y)


@every_estimator
def test_a_refit_that_is_refused_or_interrupted_leaves_the_model_whole(estimator, y):
    model = clone(estimator).fit(X, y)
    state, expected, other = dict(vars(model)), results(model, X, y), X[::-1] * 0.7
    with pytest.raises(ValueError, match="NaN"):
        model.fit(*with_nan(model, y))
    twin = copy.deepcopy(model).fit(other, y)
    n_calls = interrupted(lambda: twin.fit(other, y), after=None)
    for share in (0.1, 0.3, 0.6, 0.9):
        with pytest.raises(KeyboardInterrupt):
            interrupted(lambda: model.fit(other, y), after=int(share * n_calls))
        assert vars(model).keys() == state.keys()
        assert all(vars(model)[name] is value for name, value in state.items())
    assert results(model, X, y) == expected


@every_estimator
def test_a_failed_first_fit_leaves_no_attribute(estimator, y):
    model = clone(estimator)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(*with_nan(model, y))
    assert vars(model).keys() == vars(clone(estimator)).keys()


@every_estimator
def test_a_refit_in_another_thread_does_not_reach_a_prediction_that_has_begun(estimator, y):
    if isinstance(estimator, kc.SpectralClustering):
        pytest.skip("It takes no queries.")
    model = clone(estimator).fit(X, y)
    expected, refits = answers(model, X), []

    class Queries:
        """Reading these refits the model, on other features."""

        shape = X.shape

        def __array__(self, dtype=None, copy=None):
            if not refits:
                refits.append(threading.Thread(target=model.fit, args=(X[::-1, [0, 1, 1]], y)))
                refits[0].start()
                refits[0].join()
            return X

    assert_array_equal(answers(model, Queries()), expected)
    assert not np.array_equal(answers(model, X), expected)


def fitted_arrays(model):
    for name, value in vars(model).items():
        if name.endswith("_") and (isinstance(value, np.ndarray) or sp.issparse(value)):
            yield value.data if sp.issparse(value) else value


@pytest.mark.parametrize("name", CASES)
def test_fitted_arrays_are_read_only_however_the_model_came_about(name, tmp_path):
    model = fresh(name)
    kc.save(model, tmp_path / "model")
    for each in (model, kc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert not any(array.flags.writeable for array in fitted_arrays(each))
        assert answers(each, data_of(name)[0]).flags.writeable


@every_estimator
def test_the_training_data_stay_the_users(estimator, y):
    rows, targets = X.copy(), copy.copy(y)
    model = clone(estimator).fit(rows, targets)
    expected = results(model, X, y)
    rows += 1
    if y is not None:
        targets[:] = targets[::-1].copy()
    assert results(model, X, y) == results(copy.deepcopy(model), X, y) == expected


@pytest.mark.parametrize("model", [kc.KernelKMeans(2), kc.KernelKMedoids(2)], ids=repr)
def test_the_result_of_fit_predict_may_be_changed(model):
    model.fit_predict(X)[:] = -1
    assert_array_equal(model.labels_, model.predict(X))


def test_an_array_that_was_assigned_becomes_the_models_own():
    model = kc.SVR(kernel=kc.kernels.RBF(np.ones(3))).fit(X, X[:, 0])
    model.dual_coef_ = coefficients = 2 * model.dual_coef_
    expected = coefficients[0] @ model.kernel_(model.support_vectors_, X) + model.intercept_
    assert_allclose(model.predict(X), expected)
    coefficients += 1
    assert_allclose(copy.deepcopy(model).predict(X), expected)
    with pytest.raises(ValueError, match="read-only"):
        model.kernel_.gamma[0] = 2


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        each
        for each in ESTIMATORS
        # SpectralClustering predicts nothing, so its samples could change no answer.
        if hasattr(each[0], "_samples_attribute") and type(each[0]) is not kc.SpectralClustering
    ],
)
def test_an_edit_of_the_stored_samples_does_not_reach_the_model(estimator, y):
    series, kernel = [row[: 2 + i % 2] for i, row in enumerate(X)], kc.kernels.GlobalAlignment(2)
    model = type(estimator)(kernel=kernel.normalized())
    if "n_components" in model.get_params():
        model.set_params(n_components=4)
    expected = answers(model.fit(series, y), series)
    for sample in getattr(model, model._samples_attribute):
        sample *= 10
    for each in (model, copy.deepcopy(model)):
        assert_array_equal(answers(each, series), expected)


def test_a_list_or_table_of_support_vectors_is_a_copy():
    strings, table = fresh("nusvr_strings"), fresh("svc_table")
    before = [pickle.dumps(model) for model in (strings, table)]
    strings.support_vectors_[0] = "AAAA"
    vectors = table.support_vectors_
    vectors.iloc[0, 1] = 5
    assert [pickle.dumps(model) for model in (strings, table)] == before
