"""Plots of the weights of RBMs and autoencoders."""

import math
from typing import Any

import numpy as np

from kernelcore._validation import parameters as check
from kernelcore.plot import _canvas


def filters(
    layer: Any, shape: tuple[int, int] | None = None, *, count: int = 64, ax: Any = None
) -> Any:
    """Draw the weights of a layer's hidden units as a grid of images.

    Each unit's weights are divided by their greatest absolute value. Grey is zero, white is
    positive and black is negative.

    Parameters
    ----------
    layer : RBM, Autoencoder or Stack
        A fitted layer. For a stack, the weights of its first layer are drawn, after any
        fine-tuning.
    shape : tuple of (int, int) or None, default=None
        The height and width of an image, which the features fill row by row. Their product must be
        the number of features. None means a square.
    count : int, default=64
        The greatest number of units to draw, starting with the first.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `layer` is not fitted, if `count` is not a positive integer, or if `shape` does not match
        the number of features. With `shape=None`, that number must be a square.
    ImportError
        If Matplotlib is not installed.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import load_digits
    >>> from kernelcore import plot
    >>> from kernelcore.layers import RBM
    >>> rbm = RBM(6, n_epochs=2, random_state=0).fit(load_digits().data / 16)
    >>> ax = plot.filters(rbm, shape=(8, 8))
    >>> len(ax.get_yticks()), len(ax.get_xticks())
    (2, 3)
    >>> plt.close(ax.figure)
    """
    if not hasattr(layer, "loss_curve_"):
        raise ValueError(f"filters needs a fitted RBM, Autoencoder or Stack; got {layer!r}.")
    weights = layer._encoder()[0].weights.T[: check.integer("count", count, at_least=1)]
    height, width = shape or (math.isqrt(weights.shape[1]),) * 2
    if height * width != weights.shape[1]:
        raise ValueError(f"The filters have {weights.shape[1]} weights; pass a shape of that size.")
    columns = math.ceil(math.sqrt(len(weights)))
    rows = -(-len(weights) // columns)
    tiles = np.full((rows * columns, height + 1, width + 1), np.nan)
    scaled = weights / np.abs(weights).max(axis=1, keepdims=True).clip(min=1e-30)
    tiles[: len(weights), :height, :width] = scaled.reshape(-1, height, width)
    mosaic = np.block([list(row) for row in np.split(tiles, rows)])
    ax = _canvas.panel(ax)
    ax.imshow(mosaic[:-1, :-1], cmap="gray", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_xticks(np.arange(columns) * (width + 1) + (width - 1) / 2, range(columns))
    ax.set_yticks(np.arange(rows) * (height + 1) + (height - 1) / 2, np.arange(rows) * columns)
    return _canvas.label_axes(ax, "unit within the row", "first unit of the row")
