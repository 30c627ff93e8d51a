"""A table is read alike from every library, and whatever does not fit is refused by name."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import orders

import kernelcore as kc

FRAME, MEAN = orders()
QUERIES = orders(50, seed=1)[0]
CONTAINERS = {
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "record batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "categorical": lambda frame: frame.astype({"town": "category"}),
    "dictionary": lambda frame: pa.table(frame.astype({"town": "category"})).select(list(frame)),
    "iso text": lambda frame: frame.assign(day=frame["day"].dt.strftime("%Y-%m-%d")),
    "dates": lambda frame: frame.assign(day=frame["day"].dt.date),
    "time zone": lambda frame: frame.assign(
        day=frame["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "spaces": lambda frame: frame.assign(town=" " + frame["town"].fillna("") + " "),
}


def quick(X, y=MEAN, **settings):
    return kc.TabularRegressor(effort=0.01, random_state=0, **settings).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return quick(FRAME)


def test_the_model_lists_how_it_read_each_column_and_which_carry_nothing(model):
    kinds = "number category date duration boolean number category number empty"
    assert model.column_kinds_ == dict(zip(FRAME, kinds.split(), strict=True))
    assert model.ignored_columns_ == ["id", "constant", "empty"]
    assert not model.feature_importances_[-3:].any()


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_model_and_the_same_predictions(model, container):
    convert, expected = CONTAINERS[container], model.predict(QUERIES)
    assert_array_equal(quick(convert(FRAME)).predict(QUERIES), expected)
    assert_array_equal(model.predict(convert(QUERIES)), expected)
    for i in (0, *np.flatnonzero(QUERIES[["size", "town"]].isna().any(axis=1))[:4]):
        assert_array_equal(model.predict(convert(QUERIES.iloc[[i]])), expected[[i]])


def test_arrays_and_lists_are_read_by_position(model):
    expected = model.predict(QUERIES)
    assert_array_equal(model.predict(QUERIES.to_numpy().tolist()), expected)
    assert_array_equal(quick(FRAME.to_numpy()).predict(QUERIES.to_numpy()), expected)


def test_named_columns_may_come_in_any_order_and_beside_others(model):
    assert_array_equal(model.predict(QUERIES.assign(y=1).iloc[:, ::-1]), model.predict(QUERIES))


def test_a_single_row_of_a_file_has_the_kinds_of_the_whole_file():
    text = "n,town,flag,day\n" + "1,Ayr,True,2020-01-01\n2,Bath,False,2020-03-01T10:00\n,,,\n" * 4
    whole = pd.read_csv(io.StringIO(text))
    fitted = quick(whole, [1, 2, 5] * 4)
    assert list(fitted.column_kinds_.values()) == ["number", "category", "boolean", "date"]
    lines = text.splitlines()
    for i in range(3):
        for read in (pd.read_csv, pl.read_csv):
            row = read(io.StringIO(f"{lines[0]}\n{lines[1 + i]}\n"))
            assert_array_equal(fitted.predict(row), fitted.predict(whole)[[i]])


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(("gap", "padding"), [("?", ""), (" ", ""), ("NA", ""), ("", " ")])
def test_a_stray_cell_does_not_turn_numbers_or_dates_into_text(read, gap, padding):
    def table(gap, padding, rows=slice(None)):
        lines = [f"{padding}{3 * i},{padding}2020-01-{i + 1:02}" for i in range(30)] + [
            f"{gap},{gap}"
        ]
        return read(io.StringIO("\r\n".join(["n,day", *lines[rows]])))

    clean, messy = quick(table("", ""), MEAN[:31]), quick(table(gap, padding), MEAN[:31])
    assert messy.column_kinds_ == {"n": "number", "day": "date"}
    for rows in (slice(None), slice(1), slice(-1, None)):
        assert_array_equal(
            messy.predict(table(gap, padding, rows)), clean.predict(table("", "", rows))
        )


def test_a_single_code_may_look_like_a_number():
    fitted = quick(pd.DataFrame({"code": ["10", "A7"] * 5}), [1, 2] * 5)
    assert fitted.predict(pd.DataFrame({"code": [10]})) == fitted.predict(
        pd.DataFrame({"code": ["10"]})
    )


def test_a_date_gives_its_weekday_its_day_of_the_year_and_its_hour():
    times = pd.Series(pd.to_datetime(["1969-12-28 23:30", "2024-02-29 06:00", "2024-12-31 00:00"]))
    encoding = kc.kernels.Tabular()._survey(times.to_frame())
    for knots, part in zip(
        encoding.knots[1:],
        (times.dt.day_of_week, times.dt.day_of_year, times.dt.hour + times.dt.minute / 60),
        strict=True,
    ):
        assert_allclose(knots, np.sort(part))


def test_wild_values_new_gaps_and_unseen_levels_have_plain_answers(model):
    def answer(**values):
        return model.predict(QUERIES.assign(**values), return_std=True)

    for wild in (1e300, np.inf):
        assert_array_equal(answer(size=wild), answer(size=FRAME["size"].max()))
    assert_array_equal(answer(noise=None), answer(noise=np.sort(FRAME["noise"])[199]))
    assert_array_equal(answer(town="Zug"), answer(town="Ys"))
    assert_array_equal(answer(empty="text"), answer())
    mean, deviation = answer(town="Zug", day=datetime.date(9999, 1, 1), member=None)
    assert MEAN.min() - 1 < mean.min() < mean.max() < MEAN.max() + 1
    assert np.isfinite(deviation).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": "large"}, "'size' holds text, but it held numbers"),
        ({"town": 3}, "'town' holds numbers, but it held text"),
        ({"day": "yesterday"}, "'day' holds text, but it held dates"),
        ({"day": 1.7e9}, "'day' holds numbers"),
        ({"wait": pd.Timestamp("2020")}, "'wait' holds dates, but it held durations"),
        ({"size": [[1, 2]] * 50}, "'size' holds nested values"),
        ({"town": [("a", "b")] * 50}, "'town' holds nested values"),
        ({"noise": 1j}, "'noise' cannot be read. Complex"),
    ],
)
def test_a_column_of_another_kind_is_refused_by_name(model, change, message):
    for rows in (50, 1):
        with pytest.raises(ValueError, match=message):
            model.predict(QUERIES.assign(**change)[:rows])


def test_a_missing_column_is_refused_by_name(model):
    with pytest.raises(ValueError, match="lacks the columns 'town', 'wait'"):
        model.predict(QUERIES.drop(columns=["town", "wait"]))


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table, pd.DataFrame])
@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}])
def test_nested_values_are_refused_by_name_at_the_fit(library, cell):
    with pytest.raises(ValueError, match="'tags' holds nested values"):
        quick(library({"x": [1, 2], "tags": [cell, cell]}), [0, 1])


def test_numeric_codes_can_be_marked_as_categories():
    codes = np.arange(400) % 5
    as_text = quick(FRAME.assign(shop=codes.astype(str)))
    expected = as_text.predict(QUERIES.assign(shop=["3", "9"] * 25))
    for marked in (
        quick(FRAME.assign(shop=codes), categorical=["shop"]),
        quick(FRAME.assign(shop=codes), categorical=[-1]),
        quick(FRAME.assign(shop=pd.Categorical(codes))),
    ):
        assert marked.column_kinds_["shop"] == "category"
        assert_array_equal(marked.predict(QUERIES.assign(shop=[3.0, 9.0] * 25)), expected)
    with pytest.raises(ValueError, match="no column 'shoe'"):
        quick(FRAME, categorical=["shoe"])


def test_the_table_is_left_unchanged():
    frame = FRAME.copy(deep=True)
    quick(frame).predict(frame)
    pd.testing.assert_frame_equal(frame, FRAME)
