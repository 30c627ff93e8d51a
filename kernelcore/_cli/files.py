"""The subcommands' data files and output files, and the progress of long work on them."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from kernelcore._files.atomic import require_permission
from kernelcore._files.rows import Rows, read_data_chunks

_SECONDS_BEFORE_A_BAR = 0.5


def shows_progress(quiet: bool) -> bool:
    return not quiet and sys.stderr.isatty()


def progress_bar(title: str, unit: str, total: int | None, *, quiet: bool) -> tqdm:
    """Return a bar that appears only on a terminal, and only while the work is taking long."""
    hidden = not shows_progress(quiet)
    return tqdm(
        desc=title, unit=unit, total=total, disable=hidden, delay=_SECONDS_BEFORE_A_BAR, leave=False
    )


def data_chunks(path: Path, title: str, *, quiet: bool) -> Iterator[Rows]:
    with progress_bar(title, " samples", None, quiet=quiet) as bar:
        for chunk in read_data_chunks(path):
            yield chunk
            bar.update(len(chunk))


def read_data(path: Path, *, quiet: bool) -> Rows:
    return Rows.concatenate(list(data_chunks(path, "Reading", quiet=quiet)))


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a path that cannot be written or that would destroy input."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder, so the output cannot be written there.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written, because there is no folder {path.parent}.")
    if path.is_file() and any(path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is also an input, which the output would replace.")
    require_permission(path)
