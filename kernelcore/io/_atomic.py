"""Writing a file all or nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], pieces: Iterable[bytes | memoryview]) -> None:
    """Whatever goes wrong, a regular file holds either its old content or all of the new.

    A pipe, a device or an open file descriptor must not be replaced, so it is written to directly.
    """
    path = Path(path)
    if path.exists() and (descriptor := _descriptor(path)) is not None:
        # Opening the path again would truncate a file that the shell has opened for appending.
        with open(descriptor, "wb", closefd=False) as stream:
            stream.writelines(pieces)
    elif path.exists() and not path.is_file():
        with path.open("wb") as stream:
            stream.writelines(pieces)
    else:
        _replace(path.resolve(), pieces)


def _descriptor(path: Path) -> int | None:
    """The file descriptor that an existing path stands for, as /dev/stdout stands for 1."""
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)


def _replace(target: Path, pieces: Iterable[bytes | memoryview]) -> None:
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename != str(draft):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        draft.unlink(missing_ok=True)
