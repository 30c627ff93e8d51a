"""The parser and the formatter of "label index:value" lines, against Python's own conversions."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelcore._files import rows as module
from kernelcore._files.rows import Rows, format_rows, read_data_chunks
from kernelcore._native import core

FINITE = st.floats(allow_nan=False, allow_infinity=False)
NUMBER = r"[-+]?([0-9]{1,18}\.?[0-9]{0,18}|\.[0-9]{1,25})([eE][-+]?[0-9]{1,2})?"


def parse(text):
    return Rows.parse(Path("data"), text, 1, 1, "a label")


@given(st.from_regex(NUMBER, fullmatch=True) | FINITE.map(repr))
def test_numbers_are_read_as_python_reads_them(number):
    rows = parse(f"{number} 3:{number}")
    assert rows.labels.tolist() == rows.values.tolist() == [float(number)]


@given(FINITE | st.integers(-2 * 10**6, 2 * 10**6).map(float))
def test_numbers_are_written_as_printf_writes_them_or_exactly(value):
    value += 0.0  # The sign of zero is not written.
    row = np.array([[value]]), np.array([0, 1]), np.array([2**31 - 1]), np.array([value])
    assert core.format_rows(*row, 17, 6) == b"%.17g 2147483647:%g \n" % (value, value)
    assert parse(b"".join(format_rows(*row)).decode()).values.tolist() == [value]


@given(st.text("0123:. \t\n#-+ex\0é", max_size=30))
def test_any_text_is_parsed_as_a_regular_expression_would(text):
    number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
    expected = []
    for line_number, line in enumerate(text.split("\n"), 1):
        if not (line := line.partition("#")[0].strip(" \t")):
            continue
        if is_valid := re.fullmatch(rf"{number}(\s+\d+\s*:\s*{number})*", line):
            fields = [float(field) for field in line.replace(":", " ").split()]
            is_valid = np.isfinite(fields).all() and (np.diff([*fields[1::2], 2**31]) > 0).all()
        if not is_valid:
            with pytest.raises(ValueError, match=f"^data, line {line_number}: "):
                parse(text)
            return
        expected.append(fields)
    rows = parse(text)
    pairs = np.split(np.column_stack([rows.indices, rows.values]), rows.indptr[1:])
    assert [[y, *row.ravel()] for y, row in zip(rows.labels, pairs, strict=False)] == expected


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1:2 3:4", "expected a label"),
        ("1,2 3:4", "expected a label"),
        ("nano 1:2", "expected a label"),
        ("--inf 1:2", "expected a label"),
        ("1e999 1:2", "expected a label"),
        ("1 1:nan", "feature 1 is not a finite number"),
        ("1 qid:3 1:2", "expected index:value after a label"),
        ("1 1:2 7", "expected index:value after feature 1"),
        ("1 -1:2", "expected index:value"),
        ("1 2:1 2:1", "indices must rise, but 2 follows 2"),
        ("1 2147483648:1", "a feature index must be below 2^31"),
        ("1 1: 2:3", "feature 1 is not a finite number"),
        ("1 1:1e999", "feature 1 is not a finite number"),
        ("1 1:0,5", "feature 1 is not a finite number"),
    ],
)
def test_the_error_says_what_is_wrong(line, problem):
    with pytest.raises(ValueError, match=re.escape(f"data, line 2: {problem}")):
        parse(f"1 1:1\n{line}\n")


@pytest.mark.parametrize("label", ["nan", "NaN", "-nan", "+inf", "-Infinity"])
def test_a_label_need_not_be_finite(label):
    rows = parse(f"{label} 3:4\n{label}\n{label}#")
    np.testing.assert_array_equal(rows.labels, [float(label)] * 3)
    assert rows.values.tolist() == [4]


def test_chunks_join_up_and_keep_their_line_numbers(tmp_path, monkeypatch):
    text = "".join(f"{i} {i}:0.5 99:{i} \n" + "\n" * (i % 3) for i in range(40))
    (tmp_path / "data").write_text(text, "utf-8")
    monkeypatch.setattr(module, "_CHUNK_CHARACTERS", 25)
    monkeypatch.setattr(module, "_CHUNK_FIELDS", 7)
    rows = Rows.concatenate(list(read_data_chunks(tmp_path / "data")))
    assert rows.line_numbers.tolist() == [i for i, line in enumerate(text.split("\n"), 1) if line]
    written = b"".join(format_rows(rows.leading, rows.indptr, rows.indices, rows.values))
    assert written.decode() == re.sub("\n+", "\n", text)
