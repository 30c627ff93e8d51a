"""Plots of a classifier's decision regions in the plane."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._validation import parameters as check
from kernelcore._validation.labels import encode_labels
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.plot import _canvas

_GRID_RESOLUTION = 200
_PANELS_PER_ROW, _PANEL_INCHES = 4, 2.6
# The lines at the decision values -1, 0 and 1, and the rings around support vectors.
_CONTOUR_STYLE = {"colors": "k", "linestyles": ["--", "-", "--"], "linewidths": [0.7, 1.3, 0.7]}
_RING_STYLE = {"s": 48, "facecolors": "none", "edgecolors": "0.25", "linewidths": 0.5}


@with_aligned_arguments
def decision_boundary(
    model: Any, X: Samples, y: ArrayLike, *, ax: Any = None, legend: bool = True
) -> Any:
    """Draw a fitted classifier's decision regions, with samples of two features on top.

    The regions are the predictions on a grid of 200 by 200 points that extends a little beyond the
    samples. An SVM's support vectors are ringed. With two classes, its boundary `f(x) = 0` is a
    solid line, and its margins `f(x) = -1` and `f(x) = 1` are dashed.

    Parameters
    ----------
    model : classifier
        Any classifier that was fitted on two features, or a search with such a `best_estimator_`.
        For an SVM within a pipeline, only the regions and samples are drawn.
    X : array-like of shape (n_samples, 2)
        The samples to draw. The column names of a DataFrame label the axes.
    y : array-like of shape (n_samples,)
        Their class labels. Only the regions of classes that occur here are shaded.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.
    legend : bool, default=True
        Whether to add a legend of the classes and the support vectors.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If `X` does not have two features, or `X` or `y` is invalid.
    TypeError
        If `X` is sparse.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    sweep : One such picture for each value of a parameter.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import SVC, plot
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["even", "even", "odd", "odd"]
    >>> ax = plot.decision_boundary(SVC(C=10, gamma=1).fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['even', 'odd', 'support vector']
    >>> plt.close(ax.figure)
    """
    points, names = as_vectors(X, sparse=False), [str(name) for name in getattr(X, "columns", ())]
    if points.shape[1] != 2:
        raise ValueError(f"decision_boundary draws 2 features; X has {points.shape[1]}.")
    estimator = getattr(model, "best_estimator_", model)
    classes, labels = encode_labels(y, len(points))
    low, high = points.min(axis=0), points.max(axis=0)
    padding = 0.1 * np.where(high > low, high - low, 1)
    xs, ys = np.meshgrid(*np.linspace(low - padding, high + padding, _GRID_RESOLUTION).T)
    grid: Any = np.c_[xs.ravel(), ys.ravel()]
    grid = type(X)(grid, columns=X.columns) if names else grid
    predicted, ax = estimator.predict(grid).reshape(xs.shape), _canvas.panel(ax)

    handles = []
    colours, markers = itertools.cycle(_canvas.COLOURS), itertools.cycle(_canvas.MARKERS)
    for i, name in enumerate(classes):
        colour, members = next(colours), points[labels == i]
        ax.contourf(xs, ys, predicted == name, [0.5, 1.5], colors=[colour], alpha=0.15)
        handles.append(ax.scatter(*members.T, s=14, c=colour, marker=next(markers), linewidths=0))
    if hasattr(estimator, "support_vectors_"):
        if len(getattr(estimator, "classes_", ())) == 2:
            values = estimator.decision_function(grid).reshape(xs.shape)
            ax.contour(xs, ys, values, [-1, 0, 1], **_CONTOUR_STYLE)
        handles.append(ax.scatter(*_as_2d_points(estimator.support_vectors_).T, **_RING_STYLE))
    if legend:
        # Matplotlib hides labels that start with "_", so the texts are set afterwards.
        blanks = ["-"] * len(handles)
        box = ax.legend(handles, blanks, fontsize="x-small", loc="upper right", handletextpad=0.2)
        for drawn, text in zip(box.get_texts(), [*classes, "support vector"], strict=False):
            drawn.set(text=str(text), **_canvas.LITERAL_TEXT)
    return _canvas.label_axes(ax, *(names or ["feature 1", "feature 2"]))


@with_aligned_arguments
def sweep(model: Any, parameter: str, values: Sequence[Any], X: Samples, y: ArrayLike) -> Any:
    """Draw a classifier's decision regions for each of several values of one parameter.

    For each value, a copy of the model is fitted to `X` and `y`, and drawn by `decision_boundary`.

    Parameters
    ----------
    model : classifier
        A scikit-learn classifier, which need not be fitted and is left as it is.
    parameter : str
        The name of the parameter, as `set_params` takes it, such as "C" or "kernel__gamma".
    values : sequence
        The values of the parameter, at least one.
    X : array-like of shape (n_samples, 2)
        The training samples, which must be dense.
    y : array-like of shape (n_samples,)
        Their class labels.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure with a panel for each value, at most four in a row.

    Raises
    ------
    ValueError
        If `values` is empty, if the model has no such parameter or refuses a value, if `X` does
        not have two features, or if `X` or `y` is invalid.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    decision_boundary : The picture in each panel.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import SVC, plot
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> figure = plot.sweep(SVC(C=10), "gamma", [1, 10], X, y)
    >>> [ax.get_title() for ax in figure.axes]
    ['gamma = 1', 'gamma = 10']
    >>> plt.close(figure)
    """
    columns = min(check.integer("The number of values", len(values), at_least=1), _PANELS_PER_ROW)
    rows = -(-len(values) // columns)
    size = _PANEL_INCHES * columns, _PANEL_INCHES * rows + 0.3
    figure = _canvas.pyplot().figure(figsize=size, layout="constrained")
    ax: Any = None
    for number, value in enumerate(values, 1):
        ax = figure.add_subplot(rows, columns, number, sharex=ax, sharey=ax)
        fitted = clone(model).set_params(**{parameter: value}).fit(X, y)
        decision_boundary(fitted, X, y, ax=ax, legend=number == len(values))
        ax.set_title(f"{parameter} = {value}", fontsize="medium", **_canvas.LITERAL_TEXT)
        ax.label_outer()
    ax.get_legend().set(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _as_2d_points(rows: Samples) -> Array:
    """Return dense rows of two features. A model from a LIBSVM file omits columns of zeros."""
    if not sp.issparse(rows):
        return np.asarray(rows).reshape(-1, 2)
    if rows.shape[1] > 2:
        raise ValueError(f"decision_boundary draws 2 features; the model has {rows.shape[1]}.")
    return np.pad(rows.toarray(), [(0, 0), (0, 2 - rows.shape[1])])
