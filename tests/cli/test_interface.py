"""What all subcommands share: arguments, data files, progress and the process's behaviour."""

import bz2
import gzip
import lzma
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kernelcore as kc

DATA = b"+1 1:0.5 3:-2\n-1 2:1e-3\n+1 1:1 2:.25\n"
SAVED_FORMS = {
    "Windows": b"\xef\xbb\xbf" + DATA.replace(b"\n", b"\r\n"),
    "old Mac": DATA.replace(b"\n", b"\r"),
    "blank lines": b"\n" + DATA.replace(b"\n", b"\n \n\n"),
    "stray spaces": DATA.replace(b" ", b" \t ").replace(b"\n", b" \n ").replace(b":", b": "),
    "comments": "# café 1:2\n".encode() + DATA.replace(b"\n", b"# a: b\n"),
    "no last newline": DATA.rstrip(),
}
COMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".GZ": gzip}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_data_file_reads_the_same_however_it_was_saved(ours, form):
    Path("clean").write_bytes(DATA)
    Path("saved").write_bytes(SAVED_FORMS[form])
    assert ours("scale saved") == ours("scale clean")
    assert ours("train saved") == ours("train clean")
    assert Path("saved.model").read_bytes() == Path("clean.model").read_bytes()
    assert ours("predict saved clean.model a") == ours("predict clean clean.model b")


def test_a_model_may_have_comments(ours):
    Path("data").write_bytes(DATA)
    ours("train data model")
    Path("edited").write_bytes(Path("model").read_bytes().replace(b"\n", b"# note\r\n\r\n").strip())
    assert ours("predict data edited a") == ours("predict data model b")


@pytest.mark.parametrize(("suffix", "module"), COMPRESSORS.items())
def test_every_file_is_compressed_as_its_suffix_says(ours, suffix, module):
    Path("data").write_bytes(DATA * 3)
    Path(f"data{suffix}").write_bytes(module.compress(DATA * 3))
    for line in [
        "scale -s ranges{0} data{0}",
        "scale -r ranges{0} data{0}",
        "train data{0} model{0}",
        "predict data{0} model{0} out{0}",
        "grid -v 2 -log2c 0,0,1 -out rates{0} data{0}",
    ]:
        assert ours(line.format(suffix)) == ours(line.format(""))
    for name in ("ranges", "model", "out", "rates"):
        assert module.decompress(Path(name + suffix).read_bytes()) == Path(name).read_bytes()


@pytest.mark.parametrize(("suffix", "module"), COMPRESSORS.items())
def test_a_file_that_its_suffix_does_not_describe_is_refused(refused, suffix, module):
    whole = module.compress(DATA)
    for content in (DATA, whole[:-9], whole[:12] + bytes(8) + whole[20:]):
        Path(f"bad{suffix}").write_bytes(content)
        assert f"bad{suffix} is damaged, or is no {suffix} file" in refused(f"train bad{suffix}")
    Path("bad").write_bytes(whole)
    assert "give it the right suffix" in refused("train bad")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line", ["train bad", "predict data bad out", "scale -r bad data"])
def test_another_encoding_is_refused_by_naming_the_right_one(refused, line, encoding):
    Path("data").write_bytes(DATA)
    Path("bad").write_bytes(DATA.decode().encode(encoding))
    assert re.search(r"bad(, line \d)?: expected UTF-8 text", refused(line))


@pytest.mark.parametrize(
    "line", ["train bad out", "predict bad data.model out", "scale -s out bad", "grid bad"]
)
def test_a_bad_line_is_named_and_nothing_is_written(ours, refused, line):
    Path("data").write_bytes(DATA)
    ours("train data")
    Path("out").write_bytes(b"precious")
    Path("bad").write_bytes(DATA + b"\n# comment\n1 1:2 3:x\n")
    assert "bad, line 6: feature 3 is not a finite number" in refused(line)
    Path("bad").write_bytes(b"\n# comment\n")
    assert "bad has no samples" in refused(line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit data", "no such command"),
        ("train -z 1 data", "unknown option -z"),
        ("train -s 5 data", "-s needs an integer from 0 to 4; got '5'"),
        ("train -c 0 data", "-c needs a finite number above 0"),
        ("train -t 1 -d 2.5 data", "-d needs an integer"),
        ("train -w1.5 2 data", "-w1.5 must end with an integer label"),
        ("train -s 1 -c data", "-c needs a number; got 'data'"),
        ("train -g nan data", "-g needs a finite number"),
        ("train -v 1 data", "-v needs an integer of at least 2"),
        ("train data -c", "-c needs"),
        ("train -w 2 data", "-w must end with an integer label"),
        ("train -w1 -2 data", "-w1 needs a finite number of at least 0"),
        ("train a b c", r"expected the file names training_file \[model_file\]; got a b c"),
        ("predict a b", "expected the file names"),
        ("scale -y 0 data", "-y needs a finite number; got 'data'"),
    ],
)
def test_a_bad_argument_is_named(refused, line, cause):
    assert re.search(cause, refused(line))


@pytest.mark.parametrize(
    ("flags", "plain"),
    [
        ("-s 0.0 -t 1. -d 2.0 -b 1.0", "-t 1 -d 2 -b 1"),
        ("-w1.0 2 -w-1.00 3", "-w1 2 -w-1 3"),
        ("-c 0 -s 1 -p -1 -w1 -2", "-s 1"),
        ("-n 0 -g -1 -d -1 -t 0", "-t 0"),
        ("-c 0 -c 2", "-c 2"),
    ],
)
def test_flags_that_svm_train_accepts_are_accepted(ours, flags, plain):
    Path("data").write_bytes(DATA * 3)
    ours(f"train {flags} data a")
    ours(f"train {plain} data b")
    assert Path("a").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize("line", ["train data", "train -v 3 data", "grid -v 3 data"])
def test_progress_is_shown_on_a_terminal_only(ours, monkeypatch, line):
    monkeypatch.setattr("kernelcore._cli.files._SECONDS_BEFORE_A_BAR", 0)
    Path("data").write_bytes(DATA * 3)
    assert ours(line).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "%|" in ours(line).err
    assert ours(line.replace("data", "-q data")).err == ""


def test_help_and_version(ours):
    assert ours("--version").out == f"kernelcore {kc.__version__}\n"
    assert ours("", status=1).out == ours("--help").out
    assert ours("train", status=1).out == ours("train -c 1 --help").out
    assert "-wi weight" in ours("train --help").out


def process(*words, **options):
    command = [sys.executable, "-X", "importtime", "-m", "kernelcore", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("words", [["--help"], ["grid", "--help"]])
def test_help_does_not_wait_for_numpy(words):
    with process(*words) as child:
        usage, imports = child.communicate()
    assert child.returncode == 0
    assert usage.startswith(b"Usage: kernelcore")
    assert b"kernelcore._cli" in imports
    assert b"numpy" not in imports


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_scale_works_in_a_pipeline_that_stops_reading(tmp_path):
    (tmp_path / "data").write_bytes(DATA * 20_000)
    with (tmp_path / "errors").open("wb") as errors, (tmp_path / "data").open("rb") as data:
        command = [sys.executable, "-X", "importtime", "-m", "kernelcore", "scale", "/dev/stdin"]
        with subprocess.Popen(command, stdin=data, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.stdout.readline() == b"1 2:-1 3:-1 \n"
            child.stdout.close()
    assert child.returncode == 141
    imports = (tmp_path / "errors").read_text("utf-8").splitlines()
    assert all(line.startswith("import time") and "sklearn" not in line for line in imports)


@pytest.mark.parametrize(
    "line",
    [
        "train -b 1 data other",
        "train -v 2 data",
        "predict data model labels",
        "grid -v 2 -log2c 0,1,1 -log2g 0,1,1 data",
        "grid -v 2 -log2c 0,1,1 -log2g 0,1,1 -s 3 data",
        "grid -v 2 -log2c 0,1,1 -log2g 0,1,1 -s 1 data",
    ],
)
@pytest.mark.slow
def test_a_process_of_its_own_prints_the_same(ours, line):
    """Only there does a command take its shortcuts in importing."""
    Path("data").write_bytes(DATA * 5)
    ours("train data model")
    with process(*line.split()) as child:
        printed, errors = child.communicate()
    assert child.returncode == 0, errors[-2000:]
    assert printed.decode().splitlines() == ours(line).out.splitlines()
