"""The samples of a test, and its kernels.

Everything here sees the samples pooled and shuffled. So no choice can depend on which sample a row
is from, or on how the rows of two variables are paired, and that keeps the level of a test exact.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from kernelcore._base.digits import require_significant_digits
from kernelcore._base.offsets import recentred
from kernelcore._validation.raw_columns import RawTable, split_columns
from kernelcore._validation.samples import as_collection, as_vectors, num_samples, take
from kernelcore._validation.tables import NamedArray, column_names, is_pandas, is_table, on_host
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import RBF, Kernel, Tabular
from kernelcore.kernels._data_defaults import fix_defaults
from kernelcore.kernels._owned import take_owned
from kernelcore.kernels._rows import Formula, bind_rows
from kernelcore.kernels._tabular.encoding import TableEncoding
from kernelcore.kernels._tabular.survey import survey
from kernelcore.kernels._tabular.warped import WarpedKernel

Reader = Callable[[Samples], Samples]
# The distances between this many rows set the bandwidths.
_PROBES = 500


class Pool(NamedTuple):
    """Shuffled rows, and the kernels that take them.

    `order` has the original position of each row, and `read` gives new samples the rows' form.
    `public` has the same kernels as they take the user's samples. `ignored` names the columns of
    text that they leave out.
    """

    rows: Samples
    order: Array
    sizes: list[int]
    read: Reader
    kernels: list[Kernel]
    public: list[Kernel]
    ignored: list[Any]


def pooled(samples: Sequence[Samples], kernel: Any, count: int, rng: np.random.Generator) -> Pool:
    """Join some samples. With no `kernel`, choose `count` of them, of different bandwidths."""
    if kernel is not None:
        return _with_kernels(samples, kernel, rng)
    samples = list(map(_with_columns, samples))
    if not all(map(_is_numeric, samples)):
        return _of_tables(samples, count, rng)
    parts = [as_vectors(each, name) for each, name in zip(samples, "XY", strict=False)]
    rows, order, sizes = _shuffled(parts, rng)
    kernels = _gaussians(rows := rows.astype(float, copy=False), count)
    return Pool(rows, order, sizes, _with_columns, kernels, kernels, [])


def _with_kernels(samples: Sequence[Samples], kernel: Any, rng: np.random.Generator) -> Pool:
    given = list(kernel) if isinstance(kernel, list | tuple) else [kernel]
    if not given or not all(isinstance(each, Kernel) for each in given):
        raise ValueError(
            f"A kernel must be an object such as RBF(), a list of those, or None; got {kernel!r}."
        )
    read = _with_columns if all(each._traits.takes_vectors for each in given) else as_collection
    check = as_vectors if read is _with_columns else as_collection
    read = partial(_with_names, next(filter(None, map(column_names, samples)), []), read)
    parts = [check(read(each), name) for each, name in zip(samples, "XY", strict=False)]
    rows, order, sizes = _shuffled(parts, rng)
    kernels, ones = [], np.ones(len(order))
    for each in map(clone, given):
        fix_defaults(each, rows)
        # Neither statistic changes if all samples move alike in feature space.
        kernels.append(recentred(each, rows, ones))
        require_significant_digits(kernels[-1], rows, ones)
    return Pool(rows, order, sizes, read, kernels, kernels, [])


def _with_names(names: list[Any], read: Reader, X: Samples) -> Samples:
    if names and column_names(X) not in ([], names):
        raise ValueError(f"Expected the columns {names}, in that order; got {column_names(X)}.")
    return read(X)


def _encoded(encoding: TableEncoding, X: Samples) -> Array:
    return encoding(_with_columns(X))


def _with_columns(X: Samples) -> Samples:
    """Make a sequence of single values a table of one column."""
    if is_table(X := on_host(X)) or sp.issparse(X):
        return X
    if is_pandas(X):
        return X.to_frame()
    rows = X if isinstance(X, np.ndarray) and X.dtype.kind in "mM" else as_collection(X)
    if isinstance(rows, list):
        return rows if isinstance(rows[0], list | tuple | np.ndarray) else [[row] for row in rows]
    return rows[:, None] if rows.ndim == 1 else rows


def _is_numeric(X: Samples) -> bool:
    return sp.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc")


def _shuffled(parts: list[Samples], rng: np.random.Generator) -> tuple[Samples, Array, list[int]]:
    sizes = list(map(num_samples, parts))
    order = rng.permutation(sum(sizes))
    return take_owned(_joined(parts), order), order, sizes


def _joined(parts: list[Samples]) -> Samples:
    first = parts[0]
    if any(isinstance(part, list) or np.ndim(part) > 2 for part in parts):
        return [sample for part in parts for sample in part]
    if len({part.shape[1:] for part in parts}) > 1:
        raise ValueError(f"X has the shape {first.shape}, but Y has {parts[1].shape}.")
    if any(map(sp.issparse, parts)):
        return sp.vstack(list(map(sp.csr_array, parts)), "csr")
    if all(map(is_pandas, parts)):
        return sys.modules["pandas"].concat(parts, ignore_index=True)
    rows = np.concatenate(list(map(np.asarray, parts)))
    return NamedArray.of(rows, names) if (names := column_names(first)) else rows


def _gaussians(rows: Samples, count: int) -> list[Kernel]:
    """Their bandwidths run from the distances of near neighbours to beyond the median distance."""
    scales = np.ones(rows.shape[1]) if sp.issparse(rows) else _inverse_spreads(rows)
    probes = take(rows, np.arange(min(_PROBES, rows.shape[0])))
    probes = probes if sp.issparse(rows) else probes * scales
    squares = -bind_rows(Formula("minus_squared"), probes, probes).block()
    squares = squares[squares > 1e-12 * np.median(squares)]
    least, median = np.quantile(squares, [0.02, 0.5]) if len(squares) else (1, 1)
    # The last is twice the usual bandwidth, and sees a shift almost as the linear kernel does.
    widths = np.geomspace(least / 4, 2 * median, count)
    return [RBF(1 / width if sp.issparse(rows) else scales**2 / width) for width in widths]


def _inverse_spreads(rows: Array) -> Array:
    """Unlike the standard deviation, the range of the middle rows ignores a few wild values."""
    spreads = np.ptp(np.quantile(rows, [0.05, 0.95], axis=0), axis=0)
    spreads = np.where(spreads > 0, spreads, np.ptp(rows, axis=0))
    if spreads.any() and not 1e-150 < spreads[spreads > 0].min() <= spreads.max() < 1e150:
        raise ValueError("The spread of a column is outside 1e-150 to 1e150. Scale the data.")
    return np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)


def _of_tables(samples: Sequence[Samples], count: int, rng: np.random.Generator) -> Pool:
    tables = [split_columns(each, with_types=True) for each in samples]
    table = tables[0] if len(tables) == 1 else _stacked(*tables)
    encoding, columns = survey(table, None, np.ones(table.n_rows))
    ignored = [
        encoding.labels()[j]
        for j, levels in encoding.levels.items()
        if encoding.kinds[j] == "text" and not levels.keys() - {None}
    ]
    if ignored and not encoding.is_used().any():
        raise ValueError(
            "These samples are texts or other objects that hardly ever repeat, so they are no "
            "categories. Pass a kernel for them, such as Spectrum(3).normalized()."
        )
    order, first = rng.permutation(table.n_rows), WarpedKernel.unlearned(encoding)
    weights = first.weights.copy()
    weights[:, math.prod(first.shape) :] *= 2  # A category then spreads about as far as a number.
    kernels = [
        clone(first).set_params(weights=each * weights) for each in np.geomspace(8, 0.25, count)
    ]
    public: list[Kernel] = [Tabular(encoding=encoding, warps=each) for each in kernels]
    rows, sizes = encoding.encode(columns, table.n_rows)[order], [each.n_rows for each in tables]
    return Pool(rows, order, sizes, partial(_encoded, encoding), kernels, public, ignored)


def _stacked(first: RawTable, second: RawTable) -> RawTable:
    places: Sequence[int] = range(len(second.columns))
    if first.names and second.names and len(first.names) + len(second.names) > 2:
        if alone := set(first.names) ^ set(second.names):
            raise ValueError(f"Only one of X and Y has the columns {sorted(alone, key=str)}.")
        places = list(map(second.names.index, first.names))
    if len(first.columns) != len(places):
        raise ValueError(f"X has {len(first.columns)} columns, but Y has {len(places)}.")
    columns: list[Any] = []
    for upper, j in zip(first.columns, places, strict=True):
        lower = second.columns[j]
        kinds = {
            part.dtype.kind if isinstance(part, np.ndarray) else "O" for part in (upper, lower)
        }
        are_alike = kinds <= set("iuf") or kinds in ({"M"}, {"m"})
        columns.append(np.concatenate([upper, lower]) if are_alike else [*upper, *lower])
    categorical = {
        *first.categorical,
        *(k for k, j in enumerate(places) if j in second.categorical),
    }
    return RawTable(first.names, columns, first.n_rows + second.n_rows, categorical)
