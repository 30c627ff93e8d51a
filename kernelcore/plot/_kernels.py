"""Plots of a kernel's Gram matrix and of its eigenvalues."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._validation.labels import encode_labels
from kernelcore._validation.samples import as_collection, num_samples, take
from kernelcore._validation.types import Samples
from kernelcore.kernels import Kernel
from kernelcore.plot import _canvas

# These plots store the whole Gram matrix, so they limit the number of samples.
_MAX_SAMPLES = 3000


@with_aligned_arguments
def gram_matrix(kernel: Kernel, X: Samples, y: ArrayLike | None = None, *, ax: Any = None) -> Any:
    """Draw the Gram matrix `K_ij = k(x_i, x_j)` as an image with a colour bar.

    Parameters
    ----------
    kernel : Kernel
        An object from `kernelcore.kernels`.
    X : array-like, sparse matrix or sequence of n_samples samples
        At most 3,000 samples, of a kind that the kernel takes.
    y : array-like of shape (n_samples,) or None, default=None
        Class labels, by which the samples are then ordered, with white lines between the classes.
        None keeps the order of `X`.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If there are more than 3,000 samples, or `X` or `y` is invalid.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    spectrum : The eigenvalues of the same matrix.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import plot
    >>> from kernelcore.kernels import RBF
    >>> ax = plot.gram_matrix(RBF(), [[0], [5], [1], [6]], ["low", "high", "low", "high"])
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['high', 'low']
    >>> plt.close(ax.figure)
    """
    X = _checked_samples(kernel, X)
    if y is not None:
        classes, labels = encode_labels(y, num_samples(X))
        X = take(X, np.argsort(labels, kind="stable"))
    ax = _canvas.panel(ax)
    ax.figure.colorbar(ax.imshow(kernel(X), cmap="cividis"), ax=ax, label="k(x, z)")
    if y is None:
        return _canvas.label_axes(ax, "sample", "sample")
    sizes = np.bincount(labels)
    ends = np.cumsum(sizes) - 0.5
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ends - sizes / 2, list(map(str, classes)), **_canvas.LITERAL_TEXT)
    ax.vlines(ends[:-1], -0.5, ends[-1], "w", linewidth=0.6)
    ax.hlines(ends[:-1], -0.5, ends[-1], "w", linewidth=0.6)
    return _canvas.label_axes(ax, "samples by class", "samples by class")


def spectrum(kernel: Kernel, X: Samples, *, ax: Any = None) -> Any:
    """Draw the absolute values of the Gram matrix's eigenvalues, from greatest to least.

    The scale is logarithmic. Negative eigenvalues, which show that the kernel is not positive
    definite, have their own colour and marker. Eigenvalues that could be rounding errors are left
    out: those whose absolute value is at most `1000 * eps` times the greatest, where `eps` is the
    machine epsilon of the matrix's type.

    Parameters
    ----------
    kernel : Kernel
        An object from `kernelcore.kernels`.
    X : array-like, sparse matrix or sequence of n_samples samples
        At most 3,000 samples, of a kind that the kernel takes.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If there are more than 3,000 samples, or `X` is invalid.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    gram_matrix : The matrix itself.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import plot
    >>> from kernelcore.kernels import Linear
    >>> ax = plot.spectrum(Linear(), [[1, 0], [0, 2], [0, 0]])
    >>> ax.lines[0].get_ydata().round(3).tolist()
    [4.0, 1.0]
    >>> plt.close(ax.figure)
    """
    X = _checked_samples(kernel, X)
    K = kernel(X)
    values = np.linalg.eigvalsh(K)
    values = values[np.argsort(-np.abs(values))]
    ranks, ax = np.arange(1, len(values) + 1), _canvas.panel(ax)
    noise_floor = 1e3 * np.finfo(K.dtype).eps * abs(values[0])
    for i, (name, sizes) in enumerate({"positive": values, "negative": -values}.items()):
        if (shown := sizes > noise_floor).any():
            colour, marker = _canvas.COLOURS[i], _canvas.MARKERS[i]
            ax.semilogy(ranks[shown], sizes[shown], marker, color=colour, markersize=3, label=name)
            ax.legend()
    return _canvas.label_axes(ax, "rank", "size of eigenvalue")


def _checked_samples(kernel: Kernel, X: Samples) -> Samples:
    """Return the samples, if the kernel's Gram matrix on them can be drawn."""
    if not callable(kernel):
        raise ValueError(f"kernel must be a kernel object, such as RBF(); got {kernel!r}.")
    X = as_collection(X)
    if (count := num_samples(X)) > _MAX_SAMPLES:
        raise ValueError(
            f"This picture takes at most {_MAX_SAMPLES} samples; got {count}. Draw a subset."
        )
    return X
