"""A checksum of samples in float64, which SVMs in the formats 1 and 3 hold. No fit computes it."""

import math
import zlib
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.tables import is_pandas
from kernelcore._validation.types import Samples

# The sum of squares of larger values could overflow. Such a value contributes 1 to the sum, and so
# does a missing value.
_MAX_MAGNITUDE = 1e140


def checksum(X: Samples) -> float:
    """Return a cheap checksum that depends on neither the samples' order nor their container.

    For numeric data it is the sum of squares. Saved models hold it, so it must never change. Series
    and graphs with three items add nothing to it: the KKT conditions alone recognise those.
    """
    if is_pandas(X) or getattr(X, "dtype", None) == np.dtype(object):
        return sum(checksum(column.tolist()) for column in np.asarray(X).reshape(len(X), -1).T)
    if isinstance(X, list) or X.dtype.kind not in "biuf":
        return math.fsum(map(_item_checksum, X))
    values = X.data if sp.issparse(X) else X.reshape(-1)
    total = float(np.einsum("i,i", values, values, dtype=np.float64))
    return total if total < _MAX_MAGNITUDE**2 else math.fsum(map(_item_checksum, values.tolist()))


def _item_checksum(item: Any) -> float:
    """Return the contribution of one string, number or graph to the checksum."""
    if isinstance(item, str):
        return zlib.crc32(item.encode(errors="surrogatepass"))
    if isinstance(item, np.timedelta64):  # It counts as a Real, but most units have no float.
        item = item.item()
    if isinstance(item, Real):
        return float(item) ** 2 if abs(float(item)) < _MAX_MAGNITUDE else 1.0
    if isinstance(item, tuple | list) and len(item) == 2 and np.ndim(item[0]) == 2:
        return float(np.shape(item[0])[0] ** 2)
    return float(len(item) ** 2) if hasattr(item, "adj") else 0.0
