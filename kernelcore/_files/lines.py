"""Text files, which are compressed if their suffix says so, and errors that give a line number."""

import importlib
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from kernelcore._files.atomic import write_atomically

# The modules are imported on demand, because Python can be built without bz2 and lzma.
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ENCODING = "utf-8-sig"


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    def error(self, problem: str) -> ValueError:
        place = f"{self.path}, line {self.number}"
        # UTF-16 without a byte order mark is valid UTF-8, in which every other character is null.
        if "\0" in self.text:
            return _encoding_error(place, 0)
        return ValueError(f"{place}: {problem}; the line is {self.text[:60]!r}.")


def _encoding_error(place: object, byte: int) -> ValueError:
    return ValueError(
        f"{place}: expected UTF-8 text, but found the byte {byte:#04x}. Save the file as UTF-8 or, "
        f"if it is compressed, give it the right suffix ({', '.join(_COMPRESSORS)})."
    )


def _compressor(path: Path) -> Any:
    name = _COMPRESSORS.get(path.suffix.lower())
    return name and importlib.import_module(name)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, which may have a byte order mark and any line ends."""
    compressor = _compressor(path)
    errors = OSError, EOFError, zlib.error, getattr(compressor, "LZMAError", OSError)
    damage = errors if compressor else ()
    with path.open("rb") as file:
        try:
            with io.TextIOWrapper(compressor.open(file) if compressor else file, _ENCODING) as text:
                yield text
        except UnicodeDecodeError as error:
            raise _encoding_error(path, error.object[error.start]) from None
        except damage as error:
            raise ValueError(f"{path} is damaged, or is no {path.suffix} file: {error}.") from None


def write_text(path: Path, chunks: Iterable[bytes]) -> None:
    """Write encoded text atomically, in the form in which `open_text` expects it."""
    compressor = _compressor(path)
    write_atomically(path, [compressor.compress(b"".join(chunks))] if compressor else chunks)


def read_lines(path: Path, *, comments: bool = False, terminated: bool = False) -> list[Line]:
    """Return the lines that are not blank, stripped of surrounding white space.

    With `comments`, a line ends at its first "#". With `terminated`, the last line must have its
    end too, since nothing else shows that its last number is whole.
    """
    lines = []
    with open_text(path) as file:
        for number, whole in enumerate(file, 1):
            content, comment, _ = whole.partition("#") if comments else (whole, "", "")
            if text := content.strip():
                lines.append(Line(path, number, text))
                if terminated and not (comment or whole.endswith("\n")):
                    raise lines[-1].error(
                        "the file ends inside this line, so it may be cut short (if it is whole, "
                        "add a line end)"
                    )
    return lines
