"""Saving to something that is not a regular file."""

import os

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


def test_redirected_output_keeps_what_comes_before_and_after_the_model(write, content, tmp_path):
    """The link is made as /dev/stdout is, when the shell has sent the output to a file."""
    with (tmp_path / "log").open("wb", buffering=0) as log:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before")
        write(tmp_path / "stdout")
        log.write(b"after")
    assert (tmp_path / "log").read_bytes() == b"before" + content + b"after"


def test_a_folder_is_refused(write, tmp_path):
    with pytest.raises(IsADirectoryError):
        write(tmp_path)
