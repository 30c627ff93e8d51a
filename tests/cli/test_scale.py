"""`kernelcore scale`, against svm-scale."""

import re
from pathlib import Path

import pytest

DATA = "1 1:0 2:5 3:2\n-1 1:10 2:5 3:4\n1 1:5 2:5\n"
RANGES = "x\n-1 1\n1 0 10\n3 0 4\n"


def write(name, text):
    Path(name).write_text(text, "utf-8", newline="")


def test_constant_features_are_dropped_and_omitted_ones_are_zero(ours):
    write("data", DATA)
    assert ours("scale -s ranges data").out == "1 1:-1 \n-1 1:1 3:1 \n1 3:-1 \n"
    assert Path("ranges").read_text("utf-8") == RANGES


@pytest.mark.parametrize("ranges", [RANGES, "\ufeff# saved\n" + RANGES.replace("\n", " \r\n\r\n")])
def test_restored_ranges_are_not_clipped_and_unknown_features_are_named(ours, ranges):
    write("ranges", ranges)
    write("data", "1 1:20 2:9 4:1\n")
    result = ours("scale -l 0 -r ranges data")
    assert result.out == "1 1:3 3:-1 \n"
    assert "-l has no effect" in result.err
    assert "dropped: 2, 4." in result.err


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0", "-l 1 -u 1e7 -y -0.5 2"])
def test_output_and_range_files_are_svm_scales(ours, theirs, write_problem, flags):
    write_problem(None)
    assert ours(f"scale {flags} -s a train").out == theirs(f"scale {flags} -s b train")
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert ours("scale -r b test").out == theirs("scale -r a test")


def test_long_files_are_written_in_chunks_that_fit_together(ours, theirs):
    write("data", "".join(f"{i} {i % 300 + 1}:{i % 7 - 2} 400:{i}\n" for i in range(1500)))
    result = ours("scale data")
    assert result.out == theirs("scale data")
    assert "stay sparse with -l 0" in result.err


def test_the_extreme_indices_are_scaled_like_any_other(ours):
    write("data", "1 0:4 2147483647:3\n2 0:2\n")
    assert ours("scale -l 0 -s ranges data").out == "1 0:1 2147483647:1 \n2 \n"
    assert ours("scale -r ranges data").out == "1 0:1 2147483647:1 \n2 \n"


def test_a_feature_zero_that_the_range_file_lacks_is_scaled_as_by_svm_scale(ours):
    """The range file and the output are those of svm-scale 3.24 and 3.37."""
    write("ranges", "x\n-1 1\n1 2 4\n2 0 5\n")
    write("data", "1 0:2 1:2 2:5\n-1 0:7 1:4\n1 1:3 2:1\n1 0:3\n")
    result = ours("scale -r ranges data")
    assert result.out == "1 0:-1 1:-1 2:1 \n-1 0:1 1:1 2:-1 \n1 2:-0.6 \n1 0:-0.6 1:-3 2:-1 \n"
    assert "ranges has no range for feature 0" in result.err


@pytest.mark.parametrize("zeros", [("0:2", "0:7", "0:3"), ("0:2", "", "0:5"), ("0:1", "", "0:1")])
def test_svm_scales_ranges_for_features_from_zero_give_its_output(ours, theirs, zeros):
    write("data", "".join(f"1 {zero} 1:{i}\n" for i, zero in enumerate(zeros)))
    theirs("scale -s ranges data")
    assert ours("scale -r ranges data").out == theirs("scale -r ranges data")


def test_an_unknown_target_stays_unknown(ours):
    write("data", "nan 1:0\n2 1:1\n4 1:2\n")
    assert ours("scale data").out == "nan 1:-1 \n2 \n4 1:1 \n"
    assert ours("scale -y 0 1 data").out == "nan 1:-1 \n0 \n1 1:1 \n"


def test_data_without_a_varying_feature_keep_their_labels(ours):
    write("data", "1 1:4\n2 1:4\n")
    assert ours("scale -s ranges data").out == ours("scale -r ranges data").out == "1 \n2 \n"


@pytest.mark.parametrize(
    ("flags", "ranges", "cause"),
    [
        ("-l 1", "", "-l must be below -u"),
        ("-y 1 1", "", "-y must be below"),
        ("-s a -r ranges", RANGES, "-s and -r"),
        ("-s data", "", "also an input"),
        ("-l -1e308 -u 1e308 -s a", "", "data, line 1: a value overflows"),
        ("-r ranges", "", "ranges, line 1: the file ends"),
        ("-r ranges", DATA, "ranges, line 1: expected the line 'x'"),
        ("-r ranges", RANGES + "4 0\n", "ranges, line 5: expected the numbers"),
        ("-r ranges", RANGES + "4 0 1", "ranges, line 5: the file ends inside this line"),
        ("-r ranges", RANGES + "3 0 1\n", "ranges, line 5: .* no earlier line"),
        ("-r ranges", RANGES + "4 2 1\n", "ranges, line 5: the lower end exceeds"),
        ("-r ranges", "y\n0 1\n1 1\n" + RANGES, "data, line 2: the target cannot be scaled"),
    ],
)
def test_bad_input_is_refused_before_any_output(refused, flags, ranges, cause):
    write("data", DATA)
    write("ranges", ranges)
    assert re.search(cause, refused(f"scale {flags} data"))
