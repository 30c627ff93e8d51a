"""Missing values are missing in every container, and an error names the column at fault."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import kernelcore as kc
from kernelcore.kernels import RBF, Spectrum

X, y = np.arange(8.0).reshape(4, 2), np.array([0, 1, 0, 1])
GAPS = {
    "dictionary": pa.chunked_array([pa.array([5, None, 7, 5]).dictionary_encode()]),
    "arrow": pa.array([True, None, False, True]),
    "polars": pl.Series([5, None, 7, 5]),
    "enum": pl.Series(["5", None, "7", "5"], dtype=pl.Enum(["5", "7"])),
    "categorical": pd.Series([5, None, 7, 5], dtype="category"),
    "nullable": pd.Series([5, None, 7, 5], dtype="Int64"),
    "boolean": pd.Series([True, None, False, True], dtype="boolean"),
    "string": pd.Series(["5", None, "7", "5"], dtype="string"),
    "masked": np.ma.masked_equal([5, 6, 7, 5], 6),
    "list": ["5", np.nan, "7", "5"],
}
LEARNERS = [
    kc.SVC(),
    kc.SVCCV(cv=2),
    kc.KernelRidge(),
    kc.NystroemRidge(n_components=2),
    kc.GaussianProcessRegressor(),
    kc.KernelPCA(),
    kc.KernelKMeans(2),
    kc.KernelNeighborsRegressor(1),
    kc.layers.Autoencoder(2),
]


def beside_numbers(column):
    if isinstance(column, np.ma.MaskedArray):
        return np.ma.column_stack([y, column])
    if isinstance(column, list):
        return list(zip(y.tolist(), column, strict=True))
    library = type(column).__module__.partition(".")[0]
    table = {"pyarrow": pa.table, "polars": pl.DataFrame, "pandas": pd.DataFrame}[library]
    return table({"n": y, "age": column})


@pytest.mark.parametrize("kernel", ["rbf", RBF().on(1), RBF().on([1]) + RBF().on(0)], ids=str)
@pytest.mark.parametrize("kind", GAPS)
def test_a_gap_in_a_column_is_refused_by_name(kind, kernel):
    with pytest.raises(ValueError, match=r"in column ('age'|1), in 1 of 4 rows. Drop those"):
        kc.SVC(kernel=kernel).fit(beside_numbers(GAPS[kind]), y)


@pytest.mark.parametrize("kind", GAPS)
def test_a_gap_in_the_targets_or_weights_is_refused(kind):
    for model in kc.SVC(), kc.SVR():
        with pytest.raises(ValueError, match="y contains NaN"):
            model.fit(X, GAPS[kind])
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        kc.SVR().fit(X, y, GAPS[kind])


def test_nat_is_no_class():
    with pytest.raises(ValueError, match="missing label, first at position 2"):
        kc.SVC().fit(X, np.array([1, 2, "NaT", 1], "M8[D]"))


def test_a_null_in_a_dictionary_of_strings_is_no_string():
    table = pa.table({"dna": pa.array(["ACG", None, "CGT"]).dictionary_encode()})
    assert_array_equal(Spectrum(3).on("dna")(table.take([0, 2])), np.eye(2))
    with pytest.raises(ValueError, match="None"):
        Spectrum(3).on("dna")(table)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
def test_every_learner_names_the_column_that_it_refuses(learner, table):
    for column, message in [
        (list("abab"), r"Column 'city' of X.*'a'.*OneHotEncoder.*on\('city'\)"),
        ([0, None, 1, None], "missing value in column 'city', in 2 of 4 rows.*SimpleImputer"),
        ([0.0, 1.0, 1.0, np.inf], "infinity in column 'city', in 1 of 4 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner.fit(table({"n": y, "city": column}), y)


def test_a_data_array_is_its_values():
    xr = pytest.importorskip("xarray")
    for model in kc.SVC(), kc.KernelRidge(kernel=RBF().on(0)), kc.NystroemRidge(n_components=4):
        expected = model.fit(X, y, y + 1).predict(X)
        for chunks in None, 3:
            data = [xr.DataArray(values) for values in (X, y, y + 1)]
            data = [values.chunk(chunks) if chunks else values for values in data]
            np.testing.assert_allclose(model.fit(*data).predict(data[0]), expected, atol=1e-9)
