"""The kernels of csrc/gram/kernel_table_target.cpp in PyTorch: a metric, and a map of it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.linalg import vector_norm

from kernelcore._runtime.slices import slices

# Differences are taken for so many rows at a time that they have this many entries.
_TERM_ENTRIES = 2**24
# On a GPU, `torch.cdist` shares the features of each pair among 256 threads. With fewer features
# than this, most of those would be idle.
_MIN_CDIST_FEATURES = 128


def _matern(squares: Tensor, gamma: float, linear: float, square: float) -> Tensor:
    r = (squares.sqrt() * gamma).clamp(max=1e4)
    return ((1 + r * (linear + r * square)) * torch.exp(-r)).clamp(max=1)


def _periodic(squares: Tensor, gamma: float, factor: float) -> Tensor:
    periods = squares.sqrt() * gamma
    return torch.exp(-2 * (factor * torch.sin(math.pi * (periods - periods.round()))) ** 2)


def _rational_quadratic(squares: Tensor, gamma: float, alpha: float, factor: float) -> Tensor:
    """It decays so slowly that an overflow must not count as an infinite distance."""
    ratios = (squares * gamma * gamma * factor).nan_to_num(nan=math.nan, posinf=math.nan)
    return torch.exp(-alpha * torch.log1p(ratios))


def _polynomial(dot: Tensor, gamma: float, coef0: float, degree: float) -> Tensor:
    return (gamma * dot + coef0) ** degree


# Each takes the metric's values, the formula's gamma, and then its other parameters. A formula that
# is missing here runs on the processor, with a warning.
MAPS: dict[str, Callable[..., Tensor]] = {
    "linear": lambda dot, gamma: dot,
    "polynomial": _polynomial,
    "square_or_cube": _polynomial,
    "sigmoid": lambda dot, gamma, coef0: torch.tanh(gamma * dot + coef0),
    "gaussian": lambda squares, gamma: torch.exp(-gamma * squares),
    "matern12": lambda squares, gamma: _matern(squares, gamma, 0, 0),
    "matern32": lambda squares, gamma: _matern(squares, gamma, 1, 0),
    "matern52": lambda squares, gamma: _matern(squares, gamma, 1, 1 / 3),
    "rational_quadratic": _rational_quadratic,
    "periodic": _periodic,
    "laplacian": lambda distance, gamma: torch.exp(-gamma * distance),
    "chi2": lambda distance, gamma: torch.exp(-gamma * distance),
    "minus_squared": lambda squares, gamma: -gamma * gamma * squares,
    "minus_manhattan": lambda distance, gamma: -gamma * distance,
    "additive_chi2": lambda distance, gamma: -gamma * distance,
}


def metric_values(metric: str, X: Tensor, Z: Tensor, weights: Tensor | None) -> Tensor:
    """Return the metric between the rows of X and of Z. Distances come from direct differences.

    `weights` are the factors on each feature's squared difference.
    """
    if metric == "dot":
        return X @ Z.T
    if metric == "chi_squared":
        return _pairwise(X, Z, lambda x, z: ((d := x - z) / (x + z).clamp_(5e-324) * d).sum(dim=0))
    if weights is not None:
        scales = weights.sqrt()[:, None, None]
        return _pairwise(X, Z, lambda x, z: vector_norm((x - z).mul_(scales), dim=0)).square_()
    p = 1 if metric == "manhattan" else 2
    if X.shape[1] < _MIN_CDIST_FEATURES:
        return _pairwise(X, Z, lambda x, z: vector_norm(x - z, p, dim=0)).pow_(p)
    return torch.cdist(X, Z, p, compute_mode="donot_use_mm_for_euclid_dist").pow_(p)


def _pairwise(X: Tensor, Z: Tensor, metric: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """The features are the metric's first axis, so that adjacent threads read adjacent pairs."""
    x, z = X.T.contiguous()[:, :, None], Z.T.contiguous()[:, None]
    bands = slices(len(X), _TERM_ENTRIES // max(Z.numel(), 1))
    return joined([metric(x[:, down], z) for down in bands])


def joined(parts: list[Tensor]) -> Tensor:
    """Like `torch.cat`, but a single part is not copied."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)
