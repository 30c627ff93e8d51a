"""No writer replaces a file that its user may not write."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import kernelcore as kc
from kernelcore._cli import main

NOBODY = 65534


@contextmanager
def ordinary_user():
    """Root may write any file."""
    is_root = os.name == "posix" and os.geteuid() == 0
    if is_root:
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)


@pytest.fixture
def protected(monkeypatch):
    """A read-only file in a folder where anyone may rename files, which tmp_path is not."""
    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as patch:
        patch.chdir(folder)
        Path().chmod(0o777)
        Path("data").write_bytes(b"1 1:1\n-1 1:2\n" * 5)
        Path("protected").write_bytes(b"precious")
        Path("protected").chmod(0o444)
        yield Path("protected")


@pytest.mark.parametrize("write", [kc.save, kc.io.write_libsvm_model])
def test_a_model_is_not_saved_over_a_read_only_file(protected, write):
    model = kc.SVC().fit([[0], [1]], [0, 1])
    write(model, "first")  # Only root may be able to read the modules that this imports.
    with ordinary_user():
        write(model, "second")
        with pytest.raises(PermissionError, match="protected"):
            write(model, protected)
    assert protected.read_bytes() == b"precious"


@pytest.mark.parametrize(
    "line",
    ["train data {}", "predict data data.model {}", "scale -s {} data", "grid -out {} data"],
)
def test_a_command_does_not_write_over_a_read_only_file(protected, capsys, line):
    assert main(["train", "data"]) == main(line.format("first").split()) == 0
    capsys.readouterr()
    with ordinary_user():
        assert main(line.format(protected).split()) == 1
    assert capsys.readouterr() == (
        "",
        f"kernelcore {line.split()[0]}: protected: Permission denied.\n",
    )
    assert protected.read_bytes() == b"precious"
