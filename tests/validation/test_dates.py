"""Dates and durations are seconds, whatever their container, unit and time zone."""

import datetime
import json
import pickle

import dask.array as da
import dated_models
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import saved_models
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.gaussian_process import kernels as sklearn_kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelcore as kc
from kernelcore.kernels import RBF, BlockKernel, Custom, Linear, Outer

SECONDS = 1_700_000_000 + 3600.25 * np.arange(20)
DATES = (SECONDS * 1000).astype("M8[ms]")
SIZES = np.arange(20)
y = np.sin(SIZES / 3)


def zoned(times):
    column = pd.Series(times)
    return (
        column.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        if times.dtype.kind == "M"
        else column
    )


def python_objects(times):
    return times.astype(f"{times.dtype.char}8[us]").tolist()


# Each makes a table with the times in its first column, and numbers in its second.
TABLES = {
    "pandas": lambda t: pd.DataFrame({"t": t, "n": SIZES}),
    "zoned": lambda t: pd.DataFrame({"t": zoned(t), "n": SIZES}),
    "timestamps": lambda t: pd.DataFrame({"t": zoned(t).astype(object), "n": SIZES}),
    "categorical": lambda t: pd.DataFrame({"t": pd.Categorical(t), "n": SIZES}),
    "pandas on arrow": lambda t: pa.table({"t": zoned(t), "n": SIZES}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": lambda t: pl.from_pandas(pd.DataFrame({"t": zoned(t), "n": SIZES})),
    "arrow": lambda t: pa.table({"t": zoned(t), "n": SIZES}),
    "dictionary": lambda t: pa.table({"t": pa.array(t).dictionary_encode(), "n": SIZES}),
    "list": lambda t: [[time, n] for time, n in zip(t, range(20), strict=True)],
    "python": lambda t: [[time, n] for time, n in zip(python_objects(t), range(20), strict=True)],
}


def first_column(table, columns=None):
    """Read the numbers that a kernel sees, as their products with a unit vector."""
    if columns is None:
        return Linear()(table, np.eye(1, np.shape(table)[1]))[:, 0]
    return Linear().on(columns)(table, np.eye(1, 2))[:, 0]


@pytest.mark.parametrize("dtype", ["M8[ms]", "M8[ns]", "m8[ms]", "m8[us]"])
@pytest.mark.parametrize("table", TABLES)
def test_times_beside_numbers_are_seconds(table, dtype):
    times = DATES.view(f"{dtype[:2]}[ms]").astype(dtype)
    for columns in None, 0, [0], slice(None):
        assert_array_equal(first_column(TABLES[table](times), columns), SECONDS)
    times[0] = "NaT"
    for columns in None, 0, [0]:
        with pytest.raises(ValueError, match=r"missing value in column ('t'|0), in 1 of 20 rows"):
            first_column(TABLES[table](times), columns)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (np.array([["1970-02"]], "M8[M]"), 31 * 86400),
        (np.array([["1969-12-31T23:59:59.75"]], "M8[ns]"), -0.25),
        (np.array([[2]], "m8[W]"), 14 * 86400),
        (np.array([[3]], "m8[250ms]"), 0.75),
        (list(np.array([[10**9]], "M8[ns]")), 1),
        (da.from_array(np.array([[2]], "M8[m]")), 120),
        ([[datetime.date(1970, 1, 3)]], 2 * 86400),
        ([[datetime.datetime.fromisoformat("1970-01-01T09:00:05+09:00")]], 5),
        (pl.DataFrame({"t": [datetime.date(1970, 1, 3)]}), 2 * 86400),
        (pl.DataFrame({"t": [datetime.time(1, 0, 5)]}), 3605),
        (pa.table({"t": [datetime.date(1970, 1, 3)]}), 2 * 86400),
    ],
)
def test_every_unit_is_converted(rows, expected):
    assert Linear()(rows, [[1]]) == expected


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (np.array([1, 2], "m8[M]"), "no fixed length"),
        ([DATES[0], 5.0], "values such as 5.0"),
        ([DATES[0], datetime.timedelta(1)], "dates with durations"),
    ],
)
def test_times_without_a_number_of_seconds_are_refused(column, cause):
    with pytest.raises(ValueError, match=f"Column 0 of X.*{cause}"):
        Linear()([[item] for item in column])


@pytest.mark.parametrize(
    "model",
    [
        kc.SVR(),
        kc.SVRCV(Cs=[1], gammas=[1e-8], cv=2),
        kc.KernelRidge(kernel=Linear().on("t"), fit_intercept=True),
        kc.NystroemRidge(kernel=RBF(1e-8).on("t") * RBF(0.1).on("n"), n_components=20),
        kc.GaussianProcessRegressor(RBF(1e-8), alpha=0.01, optimizer=None),
        kc.KernelNeighborsRegressor(1),
        kc.layers.RBM(2, visible="gaussian", n_epochs=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_queries_may_have_another_unit_and_zone_than_the_fit(model, tmp_path):
    numbers = pd.DataFrame({"t": SECONDS, "n": SIZES})
    expected = dated_models.answers(clone(model).fit(numbers, y), numbers)
    kc.save(clone(model).fit(TABLES["zoned"](DATES), y), tmp_path / "model")
    queries = TABLES["pandas"](DATES.astype("M8[ns]"))
    assert_allclose(dated_models.answers(kc.load(tmp_path / "model"), queries), expected, atol=1e-9)


def test_durations_weigh_as_seconds_and_are_no_targets():
    X, hours = SIZES[:, None], pd.Series(SIZES.astype("m8[h]").astype("m8[ms]"))
    expected = kc.KernelRidge(1e7).fit(X, y, SIZES * 3600).predict(X)
    assert_allclose(kc.KernelRidge(1e7).fit(X, y, hours).predict(X), expected)
    with pytest.raises(ValueError, match="y holds dates or durations"):
        kc.SVR().fit(X, hours)


STORED = sorted(path.name for path in dated_models.FOLDER.iterdir() if path.suffix != ".json")


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_reads_ticks_until_it_is_fitted_again(name):
    path = dated_models.FOLDER / name
    model = saved_models.load(path)
    fresh, X = dated_models.CASES[path.stem]
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(dated_models.answers(each, X), expected, rtol=1e-7, atol=1e-9)
    refitted, new = (each.fit(X, dated_models.y) for each in (model, clone(fresh)))
    assert_array_equal(dated_models.answers(refitted, X), dated_models.answers(new, X))


def test_a_model_from_scikit_learn_reads_ticks_as_it_did_there():
    theirs = svm.SVR().fit(DATES[:, None], y)
    assert_allclose(
        kc.io.from_sklearn(theirs).predict(DATES[:, None]),
        theirs.predict(DATES[:, None]),
        atol=1e-6,
    )


def test_a_stored_model_refuses_nat():
    with pytest.raises(ValueError, match="missing value"):
        kc.load(dated_models.FOLDER / "plain.kc").predict(np.array([["NaT"]], "M8[ms]"))


def counts(table):
    """The raw counts in the first column, in whatever unit they arrive."""
    column = table.iloc[:, 0] if hasattr(table, "iloc") else [row[0] for row in table]
    return np.array([getattr(time, "asm8", time).astype(np.int64) for time in column], float)


def column_of_counts(table):
    return counts(table)[:, None]


def products(A, B):
    return np.outer(counts(A), counts(B))


class Products(BlockKernel):
    def block(self, X, Y):
        return products(X, Y)


FUNCTIONS = {
    "custom": Custom(products),
    "block": Products(),
    "outer": Outer(counts),
    "composed": Linear().compose(column_of_counts),
}
TIMES_ALONE = {"array": lambda t: t[:, None], "dask": lambda t: da.from_array(t[:, None])}


@pytest.mark.parametrize("kind", "Mm")
@pytest.mark.parametrize("table", [*TIMES_ALONE, *(name for name in TABLES if name != "python")])
def test_a_function_receives_microseconds(table, kind):
    make, times = (TABLES | TIMES_ALONE)[table], DATES.view(f"{kind}8[ms]")
    for kernel in FUNCTIONS.values():
        found = kernel(make(times), make(times.astype(f"{kind}8[ns]")))
        assert_allclose(found, np.outer(SECONDS, SECONDS) * 1e12, rtol=1e-14)


def test_a_function_keeps_its_integers_time_zones_and_distant_dates():
    seen, table = [], TABLES["zoned"](DATES)
    Outer(lambda X: seen.append(X) or np.ones(len(X)))(table)
    assert_array_equal(seen[0]["t"].dt.hour, table["t"].dt.hour)
    assert (seen[0]["n"].dtype, table["t"].dt.unit) == (SIZES.dtype, "ms")
    days = Custom(lambda A, B: (A - B.T) / np.timedelta64(1, "D"))
    assert days(np.array([["2400"]], "M8[Y]"), np.array([["1600"]], "M8[D]")) == 2 * 146097


@pytest.mark.parametrize("table", ["array", "pandas", "timestamps", "polars", "list"])
def test_a_function_is_refused_durations_that_it_would_get_rounded(table):
    with pytest.raises(ValueError, match="Round them to microseconds"):
        Outer(counts)((TABLES | TIMES_ALONE)[table](SIZES.astype("m8[ns]")))


def bell(A, B):
    return np.exp(-((np.subtract.outer(counts(A), counts(B)) / 1e10) ** 2))


class Bell(sklearn_kernels.GenericKernelMixin, sklearn_kernels.RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        return bell(X, X if Y is None else Y)


@pytest.mark.parametrize(
    "model",
    [
        kc.SVR(kernel=bell, C=100, epsilon=1e-3),
        kc.KernelRidge(1e-6, kernel=lambda x, z: bell([x], [z]).item()),
        kc.GaussianProcessRegressor(Bell(), alpha=1e-6, optimizer=None),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_with_a_function_takes_queries_in_another_unit(model):
    dates = DATES.astype("M8[s]")[:, None]
    assert_allclose(clone(model).fit(dates, y).predict(dates.astype("M8[ms]")), y, atol=0.01)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_pickled_function_of_an_older_release_receives_the_unit_given(name):
    old = object.__new__(type(FUNCTIONS[name]))
    old.__setstate__(FUNCTIONS[name].__getstate__() | {"_kernelcore_format": 3})
    assert_allclose(old(DATES[:, None]), np.outer(SECONDS, SECONDS) * 1e6)


def test_a_function_from_scikit_learn_receives_the_unit_given():
    dates = (10**7 * SIZES).astype("M8[ms]")[:, None]
    theirs = svm.SVR(kernel=lambda A, B: products(A, B) / 1e16).fit(dates, y)
    assert_allclose(kc.io.from_sklearn(theirs).predict(dates), theirs.predict(dates), atol=1e-9)


EXPORTED = [
    kc.SVR(),
    kc.SVR(kernel=lambda A, B: np.ones((len(A), len(B)))),
    kc.SVRCV(Cs=[1], gammas=[1e-8], cv=2),
    kc.KernelRidge(kernel="rbf", gamma=1e-8),
    kc.KernelRidgeCV([1], kernel="rbf", gamma=1e-8),
    kc.NystroemRidge(kernel="rbf", gamma=1e-8, n_components=5),
    kc.GaussianProcessRegressor(RBF(1e-8), alpha=0.01, optimizer=None),
    kc.KernelPCA(2, kernel="rbf", gamma=1e-8),
    kc.Nystroem(gamma=1e-8, n_components=5),
]
CONTAINERS = {
    **TABLES,
    **TIMES_ALONE,
    "dask objects": lambda t: da.from_array(np.array(TABLES["python"](t), object), (7, 2)),
}


@pytest.mark.parametrize("model", EXPORTED, ids=lambda model: type(model).__name__)
def test_a_model_that_was_fitted_on_times_is_not_exported(model):
    """scikit-learn would read the same times as counts of milliseconds, and not of seconds."""
    model, durations = clone(model), DATES - DATES[0]
    for make in CONTAINERS.values():
        with pytest.raises(ValueError, match="was fitted on dates or durations"):
            kc.io.to_sklearn(model.fit(make(durations), y))
    numbers = durations[:, None] / np.timedelta64(1, "s")
    exported = kc.io.to_sklearn(model.fit(numbers, y))
    expected = dated_models.answers(model, numbers)
    assert_allclose(dated_models.answers(exported, numbers), expected, atol=1e-9)


def test_a_saved_or_compressed_model_remembers_that_it_was_fitted_on_times(tmp_path):
    kc.save(model := kc.SVR().fit(DATES[:, None], y), tmp_path / "model")
    for each in kc.load(tmp_path / "model"), kc.compress(model, 5, random_state=0):
        with pytest.raises(ValueError, match="was fitted on dates or durations"):
            kc.io.to_sklearn(each)


def test_models_that_read_ticks_are_exported():
    X = dated_models.DATES[:, None]
    scaled = make_pipeline(StandardScaler(), kc.SVR()).fit(X, dated_models.y)
    for model in scaled, kc.load(dated_models.FOLDER / "plain.kc"):
        assert_allclose(kc.io.to_sklearn(model).predict(X), model.predict(X), atol=1e-6)
