"""Pictures of kernels and fitted models. They need Matplotlib: pip install ".[plot]" in a clone.

A function that draws one panel takes `ax` and returns its Axes; one that draws several returns the
Figure. Classes differ by shape as well as by Okabe and Ito's colours, which colour-blind readers
can tell apart.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from kernelcore import _canvas, bounds
from kernelcore import _parameters as check
from kernelcore._labels import encode_labels
from kernelcore._samples import as_collection, as_vectors, count_of, take
from kernelcore._types import Array, Samples
from kernelcore.kernels import Kernel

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
_MOST_SAMPLES = 3000  # in a picture that needs the whole Gram matrix
_GRID = 200


def decision_boundary(
    model: Any, X: Samples, y: ArrayLike, *, ax: Any = None, legend: bool = True
) -> Any:
    """A fitted classifier's regions over samples of two features.

    An SVM's support vectors are ringed, and with two classes its margins f = -1 and 1 are dashed.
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
        vectors = np.asarray(machine.support_vectors_).reshape(-1, 2)
        handles.append(
            ax.scatter(*vectors.T, s=48, facecolors="none", edgecolors="0.25", linewidths=0.5)
        )
        texts.append("support vector")
    if legend:
        _canvas.legend(ax, handles, texts)
    return _canvas.labelled(ax, *(names or ["feature 1", "feature 2"]))


def sweep(model: Any, parameter: str, values: Sequence[Any], X: Samples, y: ArrayLike) -> Any:
    """A decision boundary for each value of one parameter, each from a fresh fit to X and y."""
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
    """The Gram matrix, with the samples ordered by class if y is given."""
    X = _few(X)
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
    """The sizes of the Gram matrix's eigenvalues, down to rounding; negative ones are marked."""
    K = kernel(_few(X))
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
    """A histogram of a fitted machine's `bounds.margins` on these samples."""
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
    """A certificate's candidate bounds, beside the errors that were observed."""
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
    """The mean test score of a fitted `SVCCV` or `SVRCV`, by C and gamma; the best is boxed."""
    if not hasattr(search, "best_index_"):
        raise ValueError(
            "score_map needs a fitted SVCCV or SVRCV that has chosen its best parameters."
        )
    params = search.cv_results_["params"]
    name = (
        search.refit
        if isinstance(search.refit, str) and f"mean_test_{search.refit}" in search.cv_results_
        else "score"
    )
    columns = len({str(each.get("gamma")) for each in params})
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
    """The weights of a layer's first `count` units, or a stack's first layer's, as images.

    Each is scaled by itself: grey is zero, white positive and black negative. The default shape is
    square.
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


def _few(X: Samples) -> Samples:
    X = as_collection(X)
    if count_of(X) > _MOST_SAMPLES:
        raise ValueError(
            f"This picture takes at most {_MOST_SAMPLES} samples; got {count_of(X)}. Draw a subset."
        )
    return X


def _short(value: float | str | Array) -> str:
    return (
        f"{float(value):.4g}" if np.ndim(value) == 0 and not isinstance(value, str) else str(value)
    )
