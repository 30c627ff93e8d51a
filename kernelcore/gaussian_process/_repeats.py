"""Repeated measurements of a sample, which the search for hyperparameters merges.

Their likelihood is that of their weighted mean, times a factor for their scatter that does not
depend on the kernel. With little noise, the rounding errors of that factor would hide the rest.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.samples import take
from kernelcore._validation.types import Samples
from kernelcore.gaussian_process._foreign import Foreign
from kernelcore.gaussian_process._likelihood import Observations
from kernelcore.kernels import Constant, Kernel, White


def merge_repeats(kernel: Kernel, data: Observations) -> Observations:
    """Return the samples that the kernel can tell apart, their mean targets and the noise."""
    X, y, noise = data
    if not noise.all() or (keys := _keys(kernel, X, len(y))) is None:
        return data
    positions: dict[Any, int] = {}
    firsts = [positions.setdefault(key, i) for i, key in enumerate(keys)]
    if len(positions) == len(y):
        return data
    kept, groups = np.unique(firsts, return_inverse=True)
    weights = noise.min() / noise
    totals = np.bincount(groups, weights)
    means = np.zeros((len(kept), y.shape[1]))
    np.add.at(means, groups, y * (weights / totals[groups])[:, None])
    return Observations(take(X, kept), means, noise.min() / totals)


def _keys(kernel: Any, X: Samples, size: int) -> list[Any] | None:
    """Return what the kernel sees of each sample, or None if it may tell equal samples apart."""
    if isinstance(kernel, White):
        return None
    if isinstance(kernel, Constant):
        return [None] * size
    if kernel._operands:
        X, parts = kernel._map_arguments(X, None)[0], []
        for child in reversed(kernel._children()):  # The noise usually comes last.
            if (keys := _keys(child, X, size)) is None:
                return None
            parts.append(keys)
        return list(zip(*parts, strict=True))
    if sp.issparse(X):
        rows = X.tolil()
        keys = list(zip(map(tuple, rows.rows), map(tuple, rows.data), strict=True))
    elif getattr(X, "ndim", 0) == 2 and (rows := np.asarray(X)).dtype.kind in "biuf":
        keys = [row.tobytes() for row in rows + 0]  # Adding turns -0.0 into 0.0.
    else:
        is_text = isinstance(X, list) and all(isinstance(sample, str) for sample in X)
        keys = X if is_text else list(range(size))
    if isinstance(kernel, Foreign) and len(set(keys)) < size and kernel.has_noise(X):
        return None
    return keys
