"""Plots of the cross-validation scores of a parameter search."""

import itertools
import math
from numbers import Real
from typing import Any

import numpy as np

from kernelcore.plot import _canvas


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
    # Prefer the metric that the fit used, since `refit` may have been changed afterwards.
    name = getattr(search, "_metric", name)
    if f"mean_test_{name}" not in search.cv_results_:
        raise ValueError("With several scorers, score_map needs refit to name the one to draw.")
    # Each C is listed once for every gamma, and either list may repeat a value.
    runs = itertools.groupby(each["C"] for each in params)
    columns = math.gcd(*(len(list(run)) for _, run in runs))
    scores, ax = search.cv_results_[f"mean_test_{name}"].reshape(-1, columns), _canvas.panel(ax)
    image = ax.imshow(scores, cmap="cividis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="mean test score")
    ax.set_xticks(range(columns), _tick_labels(params[:columns], "gamma"))
    ax.set_yticks(range(len(scores)), _tick_labels(params[::columns], "C"))
    row, column = divmod(search.best_index_, columns)
    corner = column - 0.46, row - 0.46
    ax.add_patch(_canvas.pyplot().Rectangle(corner, 0.92, 0.92, fill=False, linewidth=2))
    for (i, j), score in np.ndenumerate(scores) if scores.size <= 64 else ():
        colour = "k" if image.norm(score) > 0.5 else "w"
        ax.text(j, i, f"{score:.2f}", ha="center", va="center", size="small", color=colour)
    return _canvas.label_axes(ax, "gamma", "C")


def _tick_labels(candidates: list[dict[str, Any]], name: str) -> list[str]:
    values = [candidate.get(name, "fixed") for candidate in candidates]
    return [f"{float(value):.4g}" if isinstance(value, Real) else str(value) for value in values]
