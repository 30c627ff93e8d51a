"""Plots of the cross-validation scores of a parameter search."""

import itertools
import math
from numbers import Real
from typing import Any

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.plot import _canvas


def score_map(search: Any, *, ax: Any = None) -> Any:
    """Draw a search's mean cross-validation scores over its parameters.

    A grid is a heat map, with a row for each `C` or `alpha` and a column for each `gamma`. The best
    candidate is boxed. With at most 64 candidates, each cell shows its score.

    An adaptive search is drawn as its path. Each candidate is a dot, which is larger if it was
    scored on more samples, and a line joins the best ones of the growing subsets. The dots of the
    candidates that were scored on all samples have the colour of their score.

    Parameters
    ----------
    search : SVCCV, SVRCV or KernelRidgeCV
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
    params, means, best = _candidates(search)
    ax, penalty = _canvas.panel(ax), next(iter(params[0]))
    if search.search_path_ is None:
        _draw_grid(ax, params, means, best, penalty)
    else:
        _draw_path(ax, search.search_path_, params, means, best, penalty)
    return _canvas.label_axes(ax, "gamma", penalty)


def _candidates(search: Any) -> tuple[list[dict[str, Any]], Array, int]:
    """Return those that were scored on all samples, their scores, and the position of the best."""
    if hasattr(search, "cv_errors_"):
        gammas = search.gammas_ or ["fixed"] * len(search.alphas_)
        params = [{"alpha": a, "gamma": g} for a, g in zip(search.alphas_, gammas, strict=True)]
        best = int(search.cv_errors_.argmin())
        # The gammas of a grid vary slowest here, and fastest in the heat map.
        order = np.arange(len(params))
        if search.search_path_ is None:
            runs = (len(list(run)) for _, run in itertools.groupby(map(str, gammas)))
            order = order.reshape(-1, math.gcd(*runs)).T.ravel()
        return [params[i] for i in order], -search.cv_errors_[order], order.tolist().index(best)
    if not hasattr(search, "best_index_"):
        raise ValueError(
            "score_map needs a fitted SVCCV, SVRCV or KernelRidgeCV that has chosen its best "
            "parameters."
        )
    # This is the metric that the fit used, since `refit` may have been changed afterwards.
    if (key := f"mean_test_{search._metric}") not in search.cv_results_:
        raise ValueError("With several scorers, score_map needs refit to name the one to draw.")
    return search.cv_results_["params"], search.cv_results_[key], search.best_index_


def _draw_grid(
    ax: Any, params: list[dict[str, Any]], means: Array, best: int, penalty: str
) -> None:
    # Each penalty is listed once for every gamma, and either list may repeat a value.
    runs = itertools.groupby(each[penalty] for each in params)
    columns = math.gcd(*(len(list(run)) for _, run in runs))
    scores = means.reshape(-1, columns)
    image = ax.imshow(scores, cmap="cividis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="mean test score")
    ax.set_xticks(range(columns), _tick_labels(params[:columns], "gamma"))
    ax.set_yticks(range(len(scores)), _tick_labels(params[::columns], penalty))
    row, column = divmod(best, columns)
    corner = column - 0.46, row - 0.46
    ax.add_patch(_canvas.pyplot().Rectangle(corner, 0.92, 0.92, fill=False, linewidth=2))
    for (i, j), score in np.ndenumerate(scores) if scores.size <= 64 else ():
        colour = "k" if image.norm(score) > 0.5 else "w"
        ax.text(j, i, f"{score:.2f}", ha="center", va="center", size="small", color=colour)


def _draw_path(
    ax: Any,
    path: dict[str, Any],
    params: list[dict[str, Any]],
    means: Array,
    best: int,
    penalty: str,
) -> None:
    sizes, stages = np.unique(path["n_samples"], return_inverse=True)
    gammas = [each.get("gamma", "fixed") for each in path["params"]]
    is_numeric = all(isinstance(gamma, Real) for gamma in gammas)

    def positions(candidates: list[dict[str, Any]]) -> tuple[list[Any], list[float]]:
        xs = [each["gamma"] for each in candidates] if is_numeric else None
        return xs or _tick_labels(candidates, "gamma"), [each[penalty] for each in candidates]

    leaders = []
    for stage, size in enumerate(sizes[:-1]):
        members = np.flatnonzero(stages == stage)
        scores = np.nan_to_num(path["score"][members], nan=-np.inf)
        leaders.append(path["params"][members[scores.argmax()]])
        xs, ys = positions([path["params"][i] for i in members])
        area, label = 150 * (stage + 0.5) ** 2 / len(sizes) ** 2, f"{size:,} samples"
        ax.scatter(xs, ys, area, facecolors="none", edgecolors="grey", label=label)
    label = f"{sizes[-1]:,} samples"
    dots = ax.scatter(*positions(params), 150, means, cmap="cividis", edgecolors="k", label=label)
    ax.figure.colorbar(dots, ax=ax, label="mean test score")
    ax.plot(*positions([*leaders, params[best]]), color=_canvas.COLOURS[5], label="path")
    ax.scatter(*positions([params[best]]), 350, marker="s", facecolors="none", edgecolors="k")
    ax.set(yscale="log", **({"xscale": "log"} if is_numeric else {}))
    ax.margins(0.1)
    ax.legend(fontsize="small")


def _tick_labels(candidates: list[dict[str, Any]], name: str) -> list[str]:
    values = [candidate.get(name, "fixed") for candidate in candidates]
    return [f"{float(value):.4g}" if isinstance(value, Real) else str(value) for value in values]
