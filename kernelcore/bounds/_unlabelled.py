"""The check that the unlabelled samples of `certified_fit` are not among its training samples."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._base.row_hashes import row_hashes
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import as_collection, as_objects, take
from kernelcore._validation.tables import column_names, is_pandas
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._overlap import count_shared
from kernelcore.kernels._columns import pick_columns

# If neither set has duplicates of its own, independent draws share this many samples with a
# probability below 1 in 1,000, whatever their rate of duplicates.
_MIN_SHARED_WITHOUT_DUPLICATES = 8
_OVERLAP_MESSAGE = (
    "Some of the unlabelled samples are training samples too. That overlap is more than the data's "
    "own rate of duplicates explains, and the bound needs samples that no fit has seen."
)


def find_labelled_samples(labelled: Samples, unlabelled: Samples) -> Array:
    """Raise if the unlabelled samples are not new, and flag any few that seem to be labelled ones.

    Duplicates that the data have by nature are not flagged.
    """
    collections = _in_one_form(as_collection(labelled), as_collection(unlabelled, "unlabelled"))
    old, new = map(row_hashes, collections)
    if not old.any() and all(isinstance(samples, list) for samples in collections):
        # Hashes cannot tell such objects apart, but the same object is the same sample.
        old, new = (np.array([id(sample) for sample in samples], float) for samples in collections)
        old, new = np.split(np.unique(np.r_[old, new], return_inverse=True)[1] + 1.0, [len(old)])
    try:
        count_shared(old, new)
    except ValueError:
        raise ValueError(_OVERLAP_MESSAGE) from None

    is_shared = np.zeros(len(new), bool)
    if all(len(np.unique(each)) == len(each) for each in (old, new)):
        _, in_old, in_new = np.intersect1d(old, new, assume_unique=True, return_indices=True)
        is_shared[in_new] = [
            not _differ(_sample(collections[0], i), _sample(collections[1], j))
            for i, j in zip(in_old, in_new, strict=True)
        ]
    if (n_shared := int(is_shared.sum())) >= min(_MIN_SHARED_WITHOUT_DUPLICATES, len(new)):
        raise ValueError(_OVERLAP_MESSAGE)
    if n_shared:
        warn_at_caller(
            f"{n_shared} of the unlabelled samples are training samples too, so they count as "
            "errors. Pass only samples that no fit has seen.",
            UserWarning,
        )
    return is_shared


def _in_one_form(*collections: Samples) -> list[Samples]:
    """Convert two collections, so that a sample has the same hash in either."""
    if any(isinstance(samples, list) for samples in collections):
        # Ragged series may meet padded ones, whose NaN count as zeros in a hash.
        return [[_by_value(item) for item in as_objects(samples)] for samples in collections]
    # A pipeline may pick a table's columns by name, so only the shared ones identify a sample.
    first, second = map(column_names, collections)
    if names := [n for n in first if isinstance(n, str) and first.count(n) == second.count(n) == 1]:
        return [pick_columns(table, names, None) for table in collections]
    return list(collections)


def _by_value(item: Any) -> Any:
    """Turn a container that would have no hash into an array or a text with its contents."""
    if isinstance(item, Mapping):
        return repr(sorted((repr(key), repr(_plain(value))) for key, value in item.items()))
    if sp.issparse(item):
        return item.toarray()
    if is_pandas(item):
        item = item.to_numpy()
    if isinstance(item, list | tuple) and all(isinstance(value, str) for value in item):
        return repr(list(map(str, item)))
    if isinstance(item, list | tuple) and all(map(_is_step, item)):
        return np.array([value for step in item for value in np.ravel(step)], float)
    return item


def _plain(value: Any) -> Any:
    """Return a value whose `repr` is complete, and the same for equal numbers of any type."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return float(value) if isinstance(value, Real) else value


def _is_step(item: Any) -> bool:
    """Tell whether the item is a number or a row of numbers, as a step of a series is."""
    is_row = isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim == 1)
    return all(isinstance(value, Real) for value in (item if is_row else [item]))


def _sample(samples: Samples, position: int) -> Any:
    chosen = take(samples, np.array([position]))
    if isinstance(chosen, list):
        return chosen[0]
    return chosen if sp.issparse(chosen) else np.asarray(chosen)


def _differ(first: Any, second: Any) -> bool:
    """Tell whether two samples differ although their hashes, which are rounded, are equal.

    A float32 sample may be a rounded copy, so only its hash counts.
    """
    if isinstance(first, str) and isinstance(second, str):
        return first != second
    arrays = [np.asarray(each) for each in (first, second) if isinstance(each, np.ndarray | Real)]
    if len(arrays) < 2 or not all(a.dtype.kind in "iu" or a.dtype == np.float64 for a in arrays):
        return False
    return not np.array_equal(*(np.trim_zeros(np.nan_to_num(a.ravel()), "b") for a in arrays))
