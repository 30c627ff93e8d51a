"""Plots of what a table model has learned of each column."""

import math
from typing import Any

import numpy as np

from kernelcore._validation import parameters as check
from kernelcore.kernels._tabular.encoding import PARTS, TableEncoding
from kernelcore.kernels._tabular.survey import positions_of
from kernelcore.kernels._tabular.warped import WarpedKernel
from kernelcore.plot import _canvas
from kernelcore.tabular._base import TabularModel

_TERMS = "rough term", "smooth term"
_MAX_LEVELS, _MAX_LETTERS = 12, 24


def warps(model: Any, columns: Any = None, *, count: int = 12) -> Any:
    """Draw the learned warp of each column of a table model.

    A number's warp is steep where small changes matter, and flat where they do not. It says how far
    apart two values are for the kernel, and not whether the target rises or falls. A category has a
    bar for each of its heaviest levels, which says how far that level lies from the others. A date
    has a panel for each of its parts. The rough and the smooth term of the kernel each have a warp.

    Parameters
    ----------
    model : TabularRegressor or TabularClassifier
        A fitted model.
    columns : list of str or int, default=None
        The columns to draw, by name or position. None means the most important ones.
    count : int, default=12
        The greatest number of columns to draw if `columns` is None.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure, with the most important column first. Each title gives that importance.

    Raises
    ------
    ValueError
        If `model` is no fitted table model, if it has no such column, or if none of the columns
        carries anything.
    ImportError
        If Matplotlib is not installed.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import kernelcore as kc
    >>> rows = [[age, plan] for age in range(18, 70) for plan in ("basic", "full")]
    >>> fees = [10 * (age > 40) + (plan == "full") for age, plan in rows]
    >>> figure = kc.plot.warps(kc.TabularRegressor(random_state=0).fit(rows, fees))
    >>> [ax.get_title() for ax in figure.axes]
    ['0 (99%)', '1 (1%)']
    >>> plt.close(figure)
    """
    if not isinstance(model, TabularModel):
        raise ValueError(f"warps needs a TabularRegressor or a TabularClassifier; got {model!r}.")
    encoding, count = model._encoding(), check.integer("count", count, at_least=1)
    labels, importances = encoding.labels(), model.feature_importances_
    order = [j for j in np.argsort(-importances, kind="stable").tolist() if encoding.is_used()[j]]
    wanted = set(order[:count]) if columns is None else positions_of(columns, labels, "columns")
    # A panel shows a coordinate, or else the levels of a category.
    owners = encoding.owners_of_values()
    panels = [(j, k) for j in order if j in wanted for k in np.flatnonzero(owners == j).tolist()]
    if not panels:
        raise ValueError("None of these columns carries anything, so there is no warp to draw.")
    across = min(len(panels), 4)
    down = math.ceil(len(panels) / across)
    figure = _canvas.pyplot().figure(figsize=(3.4 * across, 2.6 * down), layout="constrained")
    for place, (j, k) in enumerate(panels, 1):
        ax = figure.add_subplot(down, across, place)
        if j in encoding.levels:
            _draw_levels(ax, encoding, model._warps(), j)
        else:
            _draw_coordinate(ax, encoding, model._warps(), k)
        ax.set_title(f"{labels[j]} ({importances[j]:.0%})", **_canvas.LITERAL_TEXT)
    figure.axes[0].legend()
    return figure


def _draw_coordinate(ax: Any, encoding: TableEncoding, kernel: WarpedKernel, k: int) -> None:
    parts, knots = encoding.parts(), encoding.knots[k][np.isfinite(encoding.knots[k])]
    is_gap, source = divmod(int(encoding.sources[k]), len(parts))
    column, part = parts[source]
    label = "is a gap" if is_gap else PARTS[part]
    if label == "value" and encoding.kinds[column] == "date":
        knots, label = (1000 * knots).astype("M8[ms]"), "date"
        ax.tick_params(axis="x", labelrotation=30)
    elif label == "value" and encoding.kinds[column] == "duration":
        label = "seconds"
    rises = kernel.distances()[:, k * kernel.shape[1] :][:, : len(knots) - 1]
    for term, rise, colour, marker in zip(
        _TERMS, rises, _canvas.COLOURS, _canvas.MARKERS, strict=False
    ):
        ax.plot(knots, np.r_[0, rise.cumsum()], color=colour, marker=marker, ms=3, label=term)
    _canvas.label_axes(ax, label, "distance")


def _draw_levels(ax: Any, encoding: TableEncoding, kernel: WarpedKernel, j: int) -> None:
    names = ["(gap)" if level is None else str(level) for level in encoding.levels[j]] + [
        "(rare or new)"
    ]
    last = encoding.other_codes[list(encoding.levels).index(j)] + math.prod(kernel.shape)
    weights = kernel.distances()[:, last + 1 - len(names) : last + 1]
    shown = np.argsort(weights.sum(axis=0))[-_MAX_LEVELS:]
    places = np.arange(len(shown))
    for term, weight, colour, shift in zip(
        _TERMS, weights, _canvas.COLOURS, (0.2, -0.2), strict=False
    ):
        ax.barh(places + shift, weight[shown], 0.4, color=colour, label=term)
    texts = [names[i][:_MAX_LETTERS] + "…" * (len(names[i]) > _MAX_LETTERS) for i in shown]
    ax.set_yticks(places, texts, fontsize="small", **_canvas.LITERAL_TEXT)
    _canvas.label_axes(ax, "distance", "level")
