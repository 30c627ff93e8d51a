"""Pictures of kernels and fitted models.

They need Matplotlib, which `pip install ".[plot]"` installs in a clone. A function that draws one
panel takes `ax` and returns its Axes; one that draws several returns the Figure. To see a picture,
call `matplotlib.pyplot.show()` or the figure's `savefig`. Classes differ by shape as well as by
Okabe and Ito's colours, which colour-blind readers can tell apart.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone

from kernelcore import bounds
from kernelcore._validation import parameters as check
from kernelcore._validation.labels import encode_labels
from kernelcore._validation.samples import as_collection, as_vectors, count_of, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.plot import _canvas

__all__ = [
    "certificate",
    "decision_boundary",
    "filters",
    "gram_matrix",
    "margins",
    "score_map",
    "spectrum",
    "sweep",
]

_COLOURS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"
_MARKERS = "o^sDvP*"
_MAX_SAMPLES = 3000  # in a picture that needs the whole Gram matrix
_GRID = 200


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
    machine, labels = getattr(model, "best_estimator_", model), encode_labels(y, len(points))
    padding = 0.1 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    xs, ys = np.meshgrid(
        *np.linspace(points.min(axis=0) - padding, points.max(axis=0) + padding, _GRID).T
    )
    grid: Any = np.c_[xs.ravel(), ys.ravel()]
    grid = type(X)(grid, columns=X.columns) if names else grid
    predicted, ax = machine.predict(grid).reshape(xs.shape), _canvas.panel(ax)

    handles, texts = [], []
    for i, (name, colour, marker) in enumerate(
        zip(labels[0], itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    ):
        ax.contourf(xs, ys, predicted == name, [0.5, 1.5], colors=[colour], alpha=0.15)
        handles.append(
            ax.scatter(*points[labels[1] == i].T, s=14, c=colour, marker=marker, linewidths=0)
        )
        texts.append(str(name))
    if hasattr(machine, "support_vectors_"):
        if len(getattr(machine, "classes_", ())) == 2:
            values = machine.decision_function(grid).reshape(xs.shape)
            ax.contour(
                xs,
                ys,
                values,
                [-1, 0, 1],
                colors="k",
                linestyles=["--", "-", "--"],
                linewidths=[0.7, 1.3, 0.7],
            )
        vectors = _as_points(machine.support_vectors_)
        handles.append(
            ax.scatter(*vectors.T, s=48, facecolors="none", edgecolors="0.25", linewidths=0.5)
        )
        texts.append("support vector")
    if legend:
        _canvas.legend(ax, handles, texts)
    return _canvas.labelled(ax, *(names or ["feature 1", "feature 2"]))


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
    figure, axes = _canvas.panels(len(values), columns=4, inches=2.6, sharex=True, sharey=True)
    for value, ax in zip(values, axes, strict=True):
        decision_boundary(
            clone(model).set_params(**{parameter: value}).fit(X, y),
            X,
            y,
            ax=ax,
            legend=ax is axes[-1],
        )
        ax.set_title(f"{parameter} = {value}", fontsize="medium", **_canvas.PLAIN)
        ax.label_outer()
    axes[-1].get_legend().set_loc("upper left")
    axes[-1].get_legend().set_bbox_to_anchor((1, 1))
    return figure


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
    kernel, X = _checked_kernel(kernel), _few(X)
    classes, labels = (
        (np.empty(0), np.zeros(count_of(X), int)) if y is None else encode_labels(y, count_of(X))
    )
    ax = _canvas.panel(ax)
    image = ax.imshow(kernel(take(X, np.argsort(labels, kind="stable"))), cmap="cividis")
    ax.figure.colorbar(image, ax=ax, label="k(x, z)")
    if y is None:
        return _canvas.labelled(ax, "sample", "sample")
    ends = np.cumsum(np.bincount(labels)) - 0.5
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ends - np.bincount(labels) / 2, list(map(str, classes)), **_canvas.PLAIN)
    ax.vlines(ends[:-1], -0.5, ends[-1], "w", linewidth=0.6)
    ax.hlines(ends[:-1], -0.5, ends[-1], "w", linewidth=0.6)
    return _canvas.labelled(ax, "samples by class", "samples by class")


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
    K = _checked_kernel(kernel)(_few(X))
    values = np.linalg.eigvalsh(K)
    values = values[np.argsort(-np.abs(values))]
    ranks, ax = np.arange(1, len(values) + 1), _canvas.panel(ax)
    floor = 1e3 * np.finfo(K.dtype).eps * abs(values[0])
    for sign, name, colour, marker in zip(
        (1, -1), ("positive", "negative"), _COLOURS, _MARKERS, strict=False
    ):
        if (shown := sign * values > floor).any():
            ax.semilogy(
                ranks[shown], sign * values[shown], marker, color=colour, markersize=3, label=name
            )
            ax.legend()
    return _canvas.labelled(ax, "rank", "size of eigenvalue")


def margins(model: Any, X: Samples, y: ArrayLike | None = None, *, ax: Any = None) -> Any:
    """Draw a histogram of the samples' functional margins under a fitted SVM.

    For two classes, a sample's margin is `y f(x)`, with `y` of -1 or 1;
    `kernelcore.bounds.margins` defines it for the other SVMs. A solid line marks 0, and samples to
    its left are on the wrong side of a boundary or outside a regressor's tube. For a classifier, a
    dashed line marks the margin of 1.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        A fitted SVM of this library, or a fitted search whose `best_estimator_` is one.
    X : array-like, sparse matrix or sequence of n_samples samples
        Samples of the kind that the model takes. They need not be its training samples.
    y : array-like of shape (n_samples,) or None, default=None
        Their class labels or targets. Only a `OneClassSVM` does not need them, and ignores them.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model is not one of this library's SVMs, if `X` or `y` is invalid or missing, or if
        `y` has a label that the model does not know.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    kernelcore.bounds.margins : The margins as an array.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import SVC, plot
    >>> X, y = [[-3], [-1], [1], [2]], [0, 0, 1, 1]
    >>> ax = plot.margins(SVC(kernel="linear").fit(X, y), X, y)
    >>> int(sum(bar.get_height() for bar in ax.patches))
    4
    >>> plt.close(ax.figure)
    """
    values, ax = bounds.margins(model, X, y), _canvas.panel(ax)
    ax.hist(values, bins=40, color=_COLOURS[0])
    ax.axvline(0, color="k", label="boundary")
    if hasattr(model, "classes_"):
        ax.axvline(1, color="k", linestyle="--", label="margin")
    ax.margins(y=0.3)
    ax.legend(loc="upper right", fontsize="small", framealpha=1)
    return _canvas.labelled(ax, "margin of a sample", "samples")


def certificate(
    result: bounds.Certificate, test_error: float | None = None, *, ax: Any = None
) -> Any:
    """Draw a certificate's bounds as bars, beside the errors that were observed.

    The observed errors are hatched. A bound of 1 or more is cut at 1, and labelled "over 1".

    Parameters
    ----------
    result : Certificate
        What `kernelcore.bounds.certify` returned. Its training or held-out error is always drawn.
    test_error : float or None, default=None
        An error that you measured on test data, in [0, 1], which gets a bar of its own.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `test_error` is not a number in [0, 1].
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    kernelcore.bounds.certify : Computes a certificate.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import SVC, bounds, plot
    >>> X, y = [[-3], [-1], [1], [2]], [0, 0, 1, 1]
    >>> ax = plot.certificate(bounds.certify(SVC(gamma=1).fit(X, y), X, y))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['training error', 'sample compression', 'PAC-Bayes', 'margin, radius form']
    >>> plt.close(ax.figure)
    """
    observed = {"held-out error" if result.held_out else "training error": result.training_error}
    if test_error is not None:
        observed["test error"] = check.real("test_error", test_error, at_least=0, at_most=1)
    ax, proven = _canvas.panel(ax), {bound.name: bound.value for bound in result.bounds}
    for values, colour, hatch in ((observed, _COLOURS[1], "//"), (proven, _COLOURS[0], None)):
        bars = ax.barh(
            list(values),
            np.minimum(list(values.values()), 1),
            color=colour,
            hatch=hatch,
        )
        ax.bar_label(
            bars,
            [f"{value:.1%}" if value < 1 else "over 1" for value in values.values()],
            padding=3,
        )
    ax.set(
        xlim=(0, 1.2), xticks=np.linspace(0, 1, 5), ylim=(len(observed) + len(proven) - 0.4, -0.6)
    )
    return _canvas.labelled(ax, f"error ({100 * (1 - result.delta):g}% bounds)", "measure")


def score_map(search: Any, *, ax: Any = None) -> Any:
    """Draw a search's mean cross-validation scores as a heat map over `C` and `gamma`.

    There is a row for each `C` and a column for each `gamma`, or a single column if `gamma` was
    not searched. The best candidate is boxed. With at most 64 candidates, each cell shows its
    score.

    Parameters
    ----------
    search : SVCCV or SVRCV
        A fitted search. If it has several scorers, the one that `refit` names is drawn.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If the search has not been fitted, or has several scorers and `refit` named none of them.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    kernelcore.svm.SVCCV : The search for a classifier.
    kernelcore.svm.SVRCV : The search for a regressor.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.datasets import load_iris
    >>> from kernelcore import SVCCV, plot
    >>> search = SVCCV(Cs=[1, 10], gammas=[0.01, 0.1, 1]).fit(*load_iris(return_X_y=True))
    >>> ax = plot.score_map(search)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['0.01', '0.1', '1']
    >>> plt.close(ax.figure)
    """
    if not hasattr(search, "best_index_"):
        raise ValueError(
            "score_map needs a fitted SVCCV or SVRCV that has chosen its best parameters."
        )
    params = search.cv_results_["params"]
    name = "score" if "mean_test_score" in search.cv_results_ else search.refit
    name = getattr(search, "_metric", name)  # That of the fit, whatever `refit` is by now.
    if f"mean_test_{name}" not in search.cv_results_:
        raise ValueError("With several scorers, score_map needs refit to name the one to draw.")
    # Each C is listed once for every gamma, and either list may repeat a value.
    runs = itertools.groupby(each["C"] for each in params)
    columns = math.gcd(*(len(list(run)) for _, run in runs))
    scores, ax = search.cv_results_[f"mean_test_{name}"].reshape(-1, columns), _canvas.panel(ax)
    image = ax.imshow(scores, cmap="cividis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="mean test score")
    ax.set_xticks(range(columns), [_short(each.get("gamma", "fixed")) for each in params[:columns]])
    ax.set_yticks(range(len(scores)), [_short(each["C"]) for each in params[::columns]])
    row, column = divmod(search.best_index_, columns)
    ax.add_patch(
        _canvas.pyplot().Rectangle((column - 0.46, row - 0.46), 0.92, 0.92, fill=False, linewidth=2)
    )
    for (i, j), score in np.ndenumerate(scores) if scores.size <= 64 else ():
        ax.text(
            j,
            i,
            f"{score:.2f}",
            ha="center",
            va="center",
            size="small",
            color="k" if image.norm(score) > 0.5 else "w",
        )
    return _canvas.labelled(ax, "gamma", "C")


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
    weights = layer._encoder()[0].weights.T[: check.whole("count", count, at_least=1)]
    height, width = shape or (math.isqrt(weights.shape[1]),) * 2
    if height * width != weights.shape[1]:
        raise ValueError(f"The filters have {weights.shape[1]} weights; pass a shape of that size.")
    columns = math.ceil(math.sqrt(len(weights)))
    rows = -(-len(weights) // columns)
    tiles = np.full((rows * columns, height + 1, width + 1), np.nan)
    scaled = weights / np.abs(weights).max(axis=1, keepdims=True).clip(min=1e-30)
    tiles[: len(weights), :height, :width] = scaled.reshape(-1, height, width)
    mosaic = (
        tiles.reshape(rows, columns, height + 1, -1)
        .transpose(0, 2, 1, 3)
        .reshape(rows * (height + 1), -1)
    )
    ax = _canvas.panel(ax)
    ax.imshow(mosaic[:-1, :-1], cmap="gray", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_xticks(np.arange(columns) * (width + 1) + (width - 1) / 2, range(columns))
    ax.set_yticks(
        np.arange(rows) * (height + 1) + (height - 1) / 2, range(0, rows * columns, columns)
    )
    return _canvas.labelled(ax, "unit within the row", "first unit of the row")


def _as_points(rows: Samples) -> Array:
    """Return dense rows of two features. A model from a LIBSVM file omits columns of zeros."""
    if not sp.issparse(rows):
        return np.asarray(rows).reshape(-1, 2)
    if rows.shape[1] > 2:
        raise ValueError(f"decision_boundary draws 2 features; the model has {rows.shape[1]}.")
    return np.pad(rows.toarray(), [(0, 0), (0, 2 - rows.shape[1])])


def _checked_kernel(kernel: Kernel) -> Kernel:
    if not callable(kernel):
        raise ValueError(f"kernel must be a kernel object, such as RBF(); got {kernel!r}.")
    return kernel


def _few(X: Samples) -> Samples:
    X = as_collection(X)
    if count_of(X) > _MAX_SAMPLES:
        raise ValueError(
            f"This picture takes at most {_MAX_SAMPLES} samples; got {count_of(X)}. Draw a subset."
        )
    return X


def _short(value: float | str | Array) -> str:
    return (
        f"{float(value):.4g}" if np.ndim(value) == 0 and not isinstance(value, str) else str(value)
    )
