"""The figures, colours, labels and legends that all plots use. Matplotlib is imported on demand."""

import importlib
from typing import Any

from kernelcore._validation import parameters as check

# Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
COLOURS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"
MARKERS = "o^sDvP*"
# Users' text is drawn as it is, dollar signs included.
LITERAL_TEXT: dict[str, Any] = {"parse_math": False}


def pyplot() -> Any:
    try:
        return importlib.import_module("matplotlib.pyplot")
    except ImportError as error:
        raise ImportError("kernelcore.plot needs Matplotlib: pip install matplotlib") from error


def panel(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure if it is None."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def panels(count: int, *, columns: int, inches: float, **options: Any) -> tuple[Any, list[Any]]:
    """Return a new figure with a grid of `count` axes, each about `inches` wide and high."""
    columns = min(check.integer("The number of values", count, at_least=1), columns)
    rows = -(-count // columns)
    figure, axes = pyplot().subplots(
        rows,
        columns,
        figsize=(inches * columns, inches * rows + 0.3),
        squeeze=False,
        layout="constrained",
        **options,
    )
    for unused in axes.flat[count:]:
        unused.remove()
    return figure, list(axes.flat[:count])


def label_axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """Label both axes, and return `ax`."""
    ax.set_xlabel(xlabel, **LITERAL_TEXT)
    ax.set_ylabel(ylabel, **LITERAL_TEXT)
    return ax


def legend(ax: Any, handles: list[Any], texts: list[str]) -> None:
    # Matplotlib hides labels that start with "_", so the texts are set afterwards.
    drawn_legend = ax.legend(
        handles, ["-"] * len(texts), fontsize="x-small", loc="upper right", handletextpad=0.2
    )
    for drawn, text in zip(drawn_legend.get_texts(), texts, strict=True):
        drawn.set(text=text, **LITERAL_TEXT)
