"""`kernelcore scale`, the counterpart of svm-scale."""

import sys

import numpy as np

from kernelcore._cli.arguments import Arguments
from kernelcore._cli.files import check_output, progress_bar, read_data
from kernelcore._cli.messages import warn
from kernelcore._cli.ranges import Scaling, format_ranges, read_ranges
from kernelcore._files.lines import write_text
from kernelcore._files.rows import Rows, row_ranges
from kernelcore._native import core
from kernelcore._validation.types import Array

# The significant digits that svm-scale writes for a label and for a feature.
_DIGITS = 17, 6


def main(arguments: Arguments) -> None:
    _check_flags(arguments)
    features, targets = _stored_scalings(arguments) if arguments["-r"] else (None, None)
    rows = read_data(arguments.files[0], quiet=False)
    if features is None:
        features = Scaling((arguments["-l"], arguments["-u"]), _feature_ranges(rows))
    # svm-scale stores no range for a feature 0. It scales the values that each file lists by their
    # own range, and leaves omitted ones out.
    listed = rows.values[rows.indices == 0] if arguments["-r"] else np.empty(0)
    has_own_range = 0 not in features.indices and len(np.unique(listed)) > 1
    if has_own_range:
        warn(
            f"{arguments['-r']} has no range for feature 0, so it is scaled by its range in "
            f"{rows.path}, as svm-scale does. To scale all files alike, save the ranges with "
            "kernelcore scale -s."
        )
        ranges = np.vstack([(0, listed.min(), listed.max()), features.ranges])
        features = Scaling(features.interval, ranges)
    if targets is None and arguments["-y"]:
        known = rows.labels[np.isfinite(rows.labels)]
        if not len(known):
            raise ValueError(f"-y needs a finite target, and {rows.path} has none.")
        targets = Scaling(arguments["-y"], [(0, known.min(), known.max())])

    # Whatever can fail comes before the first line of output.
    scaled = _scale_listed_values(rows, features, targets)
    if arguments["-r"] and len(scaled.values) < len(rows.values):
        dropped = np.setdiff1d(rows.indices, features.indices)
        names = ", ".join(map(str, dropped[:10])) + ", ..." * (len(dropped) > 10)
        warn(f"features that the range file lacks are dropped: {names}.")
    scaled_zeros = features.apply(np.zeros(len(features.indices)), np.arange(len(features.indices)))
    is_omitted = np.bincount(scaled.indices, minlength=len(scaled_zeros)) < len(rows)
    is_omitted[: int(has_own_range)] = False
    filled = np.flatnonzero(is_omitted & (scaled_zeros != 0))
    if not np.isfinite(scaled_zeros[filled]).all():
        raise ValueError(f"the omitted zeros of {rows.path} overflow when they are scaled.")
    if arguments["-s"]:
        write_text(arguments["-s"], format_ranges(features, targets))

    n_written = _write_rows(scaled, features.indices, filled, scaled_zeros[filled])
    if n_written > len(rows.values):
        warn(
            f"scaling raised the number of non-zero values from {len(rows.values)} to {n_written}. "
            "Sparse data without negative values stay sparse with -l 0."
        )


def _check_flags(arguments: Arguments) -> None:
    if arguments["-l"] >= arguments["-u"]:
        raise ValueError(f"-l must be below -u; got {arguments['-l']:g} and {arguments['-u']:g}.")
    if arguments["-y"] and arguments["-y"][0] >= arguments["-y"][1]:
        raise ValueError("the first value of -y must be below the second.")
    if arguments["-s"] and arguments["-r"]:
        raise ValueError("-s and -r cannot be used together.")
    if arguments["-s"]:
        check_output(arguments["-s"], arguments.files)


def _stored_scalings(arguments: Arguments) -> tuple[Scaling, Scaling | None]:
    """Read the range file, and warn of the flags that it overrides."""
    features, targets = read_ranges(arguments["-r"])
    stored: dict[str, object] = {"-l": features.interval[0], "-u": features.interval[1]}
    if targets is not None:
        stored["-y"] = targets.interval
    for flag, value in stored.items():
        if arguments.values.get(flag, value) != value:
            warn(f"{flag} has no effect: {arguments['-r']} sets {value}.")
    return features, targets


def _feature_ranges(rows: Rows) -> Array:
    """Return a row (index, minimum, maximum) for each feature that is not constant."""
    indices, counts = np.unique(rows.indices, return_counts=True)
    positions = np.searchsorted(indices, rows.indices)
    # A feature that some row omits is zero there.
    minima = np.where(counts < len(rows), 0, np.inf)
    maxima = np.where(counts < len(rows), 0, -np.inf)
    np.minimum.at(minima, positions, rows.values)
    np.maximum.at(maxima, positions, rows.values)
    return np.c_[indices, minima, maxima][minima != maxima]


def _scale_listed_values(rows: Rows, features: Scaling, targets: Scaling | None) -> Rows:
    """Scale the labels and the listed values, and drop the features that have no range.

    The result's indices are positions in `features.indices`.
    """
    has_range = np.isin(rows.indices, features.indices)
    indptr = _compressed_indptr(rows.indptr, has_range)
    positions = np.searchsorted(features.indices, rows.indices[has_range])
    values = features.apply(rows.values[has_range], positions)
    labels = rows.leading if targets is None else targets.apply(rows.leading, 0)
    is_scaled = np.isfinite(labels[:, 0]) | ~np.isfinite(rows.labels)
    rows.require(is_scaled, "the target cannot be scaled to a finite number")
    n_overflows = np.diff(_compressed_indptr(indptr, ~np.isfinite(values)))
    rows.require(n_overflows == 0, "a value overflows when it is scaled")
    return Rows(rows.path, labels, indptr, positions, values, rows.line_numbers)


def _compressed_indptr(indptr: Array, is_kept: Array) -> Array:
    """Return the row offsets of a CSR matrix after some of its entries are removed."""
    return np.searchsorted(np.flatnonzero(is_kept), indptr)


def _write_rows(scaled: Rows, indices: Array, filled: Array, fill_values: Array) -> int:
    """Write the rows, and return the number of values. Omitted features in `filled` are added."""
    lengths, width, n_written = np.diff(scaled.indptr), max(len(indices), 1), 0
    with progress_bar("Writing", " samples", len(scaled), quiet=sys.stdout.isatty()) as bar:
        for start, stop in row_ranges(1 + lengths + len(filled)):
            # An entry's key is its place in the dense block. Of two equal keys the first is kept,
            # so a listed value takes precedence over the value of an omitted zero.
            row_keys = np.arange(stop - start + 1) * width
            entries = slice(scaled.indptr[start], scaled.indptr[stop])
            listed_keys = np.repeat(row_keys[:-1], lengths[start:stop]) + scaled.indices[entries]
            keys, first = np.unique(
                np.r_[listed_keys, (row_keys[:-1, None] + filled).ravel()], return_index=True
            )
            values = np.r_[scaled.values[entries], np.tile(fill_values, stop - start)][first]
            keys, values = keys[values != 0], values[values != 0]
            block = np.searchsorted(keys, row_keys), indices[keys % width], values
            text = core.format_rows(scaled.leading[start:stop], *block, *_DIGITS)
            sys.stdout.buffer.write(text)
            n_written += len(values)
            bar.update(stop - start)
    return n_written
