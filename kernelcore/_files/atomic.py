"""Atomic replacement of files."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

# Opening these by name would truncate a file to which the shell has redirected them.
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}


def write_atomically(path: str | os.PathLike[str], chunks: Iterable[bytes | memoryview]) -> None:
    """Write the chunks so that a regular file holds either its old content or all of the new.

    Anything else, such as a pipe or a device, must not be replaced, so it is written to directly.
    """
    descriptor, target = _STANDARD_STREAMS.get(os.fspath(path)), Path(path).resolve()
    if descriptor or (Path(path).exists() and not target.is_file()):
        with open(descriptor or path, "wb", closefd=not descriptor) as stream:
            stream.writelines(chunks)
    else:
        require_permission(target)
        _write_and_rename(target, chunks)


def require_permission(path: Path) -> None:
    """Raise an OSError for a file that may not be written. A rename would replace it regardless."""
    if path.is_file():
        os.close(os.open(path, os.O_WRONLY))


def _write_and_rename(target: Path, chunks: Iterable[bytes | memoryview]) -> None:
    """Write a temporary file beside `target`, and rename it. Errors name the target."""
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, temporary)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.filename != str(temporary):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        temporary.unlink(missing_ok=True)
