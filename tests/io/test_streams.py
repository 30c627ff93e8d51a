"""Saving to something that is not a regular file."""

import os
import tempfile

import pytest

import kernelcore as kc

pytestmark = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@pytest.fixture(params=[kc.save, kc.io.write_libsvm_model])
def write(request):
    model = kc.SVC().fit([[0], [1]], [0, 1])
    return lambda path: request.param(model, path)


@pytest.fixture
def content(write, tmp_path):
    write(tmp_path / "regular")
    return (tmp_path / "regular").read_bytes()


@pytest.mark.parametrize("name", ["pipe", "link"])
def test_a_named_pipe_gets_the_model_and_stays_a_pipe(write, content, tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / name)
        assert reader.read() == content
    assert (tmp_path / "pipe").is_fifo()
    assert (tmp_path / "link").is_symlink()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_redirected_output_keeps_what_surrounds_the_model(write, content, capfdbinary, name):
    os.write(1, b"before")
    write(name)
    os.write(1, b"after")
    assert capfdbinary.readouterr().out == b"before" + content + b"after"


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")
def test_an_open_file_without_a_name_gets_the_model(write, content):
    with tempfile.TemporaryFile() as file:
        write(f"/dev/fd/{file.fileno()}")
        assert file.read() == content


def test_a_folder_is_refused(write, tmp_path):
    with pytest.raises(IsADirectoryError):
        write(tmp_path)
