"""Plots of Shapley values."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.explain import ShapleyValues
from kernelcore.plot import _canvas

_MAX_LETTERS = 20


def contributions(
    result: ShapleyValues,
    row: int = 0,
    *,
    output: int | None = None,
    count: int = 10,
    ax: Any = None,
) -> Any:
    """Draw how the columns lead from the base value to the output for one query.

    Each column has a bar that begins where the one below it ends. A sampled value has whiskers of
    two standard errors.

    Parameters
    ----------
    result : ShapleyValues
        The result of `kernelcore.explain.shapley_values`.
    row : int, default=0
        The position of the query.
    output : int or None, default=None
        The position of the output among `result.output_names`, if there are several.
    count : int, default=10
        The greatest number of columns to draw. The others share one bar.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `result` has no such row or output.
    ImportError
        If Matplotlib is not installed.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import kernelcore as kc
    >>> model = kc.SVC(kernel="linear").fit([[-1, 0], [1, 0]], ["no", "yes"])
    >>> ax = kc.plot.contributions(kc.explain.shapley_values(model, [[3, 5]], [[0, 0]]))
    >>> ax.get_title()
    'from 0 on average to 3'
    >>> plt.close(ax.figure)
    """
    (values, errors, bases), label = _of_output(result, output)
    row = check.integer("row", row, at_least=0, at_most=len(values) - 1)
    shown = _largest(np.abs(values[row]), count)
    labels = [f"{_name(result, j)} = {_as_text(result.data[row, j])}" for j in shown]
    steps, errors = values[row, shown], errors[row, shown]
    if rest := values.shape[1] - len(shown):
        labels = [f"{rest} other columns", *labels]
        steps, errors = np.r_[values[row].sum() - steps.sum(), steps], np.r_[0, errors]
    ends, ax = bases[row] + steps.cumsum(), _canvas.panel(ax)
    colours = [_canvas.COLOURS[int(step > 0)] for step in steps]
    whiskers = 2 * errors if errors.any() else None
    ax.barh(range(len(steps)), steps, left=ends - steps, color=colours, xerr=whiskers)
    for value, style in (bases[row], ":"), (ends[-1], "-"):
        ax.axvline(value, color="black", linestyle=style, linewidth=1)
    ax.use_sticky_edges = False
    ax.autoscale_view()
    # The title has enough digits to show the steps.
    digits = 4 + int(np.log10(np.clip(abs(bases[row]) / (np.abs(steps).max() or 1), 1, 1e10)))
    ax.set_yticks(range(len(steps)), labels, **_canvas.LITERAL_TEXT)
    ax.set_title(f"from {bases[row] + 0:.{digits}g} on average to {ends[-1]:.{digits}g}")
    return _canvas.label_axes(ax, label, "column")


def shapley_summary(
    result: ShapleyValues, *, output: int | None = None, count: int = 10, ax: Any = None
) -> Any:
    """Draw the Shapley values of all queries, for the columns whose values are largest.

    Each query is a point in each column's row. A number's colour gives its rank among the queries.
    Categories and gaps are grey.

    Parameters
    ----------
    result : ShapleyValues
        The result of `kernelcore.explain.shapley_values`.
    output : int or None, default=None
        The position of the output among `result.output_names`, if there are several.
    count : int, default=10
        The greatest number of columns to draw.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `result` has no such output.
    ImportError
        If Matplotlib is not installed.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import kernelcore as kc
    >>> model = kc.SVC(kernel="linear").fit([[-1, 0], [1, 0]], ["no", "yes"])
    >>> ax = kc.plot.shapley_summary(kc.explain.shapley_values(model, [[3, 5], [1, 2]], [[0, 0]]))
    >>> [text.get_text() for text in ax.get_yticklabels()]
    ['x1', 'x0']
    >>> plt.close(ax.figure)
    """
    (values, _, _), label = _of_output(result, output)
    shown, ax = _largest(np.abs(values).mean(axis=0), count), _canvas.panel(ax)
    colours = _canvas.pyplot().get_cmap("viridis").with_extremes(bad="grey")
    heights = np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
    for place, j in enumerate(shown):
        column = (
            result.data[:, [j]].toarray()[:, 0] if sp.issparse(result.data) else result.data[:, j]
        )
        numbers = np.array([float(x) if _is_number(x) else np.nan for x in column])
        ranks = (rankdata(numbers, nan_policy="omit") - 0.5) / max(1, np.sum(~np.isnan(numbers)))
        style = {"cmap": colours, "vmin": 0, "vmax": 1, "plotnonfinite": True}
        points = ax.scatter(values[:, j], place + heights, 12, ranks, **style)
    ax.axvline(0, color="black", linewidth=1)
    ax.set_yticks(range(len(shown)), [_name(result, j) for j in shown], **_canvas.LITERAL_TEXT)
    ax.figure.colorbar(points, ax=ax, label="rank of the column's value")
    return _canvas.label_axes(ax, f"contribution to the {label}", "column")


def _of_output(result: ShapleyValues, output: int | None) -> tuple[list[Array], str]:
    """Return the values, the standard errors and the base values of one output, and its name."""
    if not isinstance(result, ShapleyValues):
        raise ValueError(f"Expected the result of shapley_values; got a {type(result).__name__}.")
    arrays, names = [result.values, result.standard_errors, result.base_values], result.output_names
    if names and len(names) > 1 and output is None:
        raise ValueError(f"Pass the position of one of these outputs as `output`: {names}.")
    output = check.integer("output", output or 0, at_least=0, at_most=len(names or "y") - 1)
    if not names:
        return arrays, "model's output"
    return [each[..., output] for each in arrays], f"output for {names[output]}"


def _name(result: ShapleyValues, j: int) -> str:
    return result.feature_names[j] if result.feature_names else f"x{j}"


def _largest(sizes: Array, count: int) -> Array:
    """Return the positions of the largest sizes, in rising order."""
    return np.argsort(sizes, kind="stable")[-check.integer("count", count, at_least=1) :]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and not isinstance(value, np.timedelta64)


def _as_text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)[:_MAX_LETTERS]
