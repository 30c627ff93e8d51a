"""The figures, colours and labels that all plots use. Matplotlib is imported on demand."""

import importlib
from typing import Any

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


def label_axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """Label both axes, and return `ax`."""
    ax.set_xlabel(xlabel, **LITERAL_TEXT)
    ax.set_ylabel(ylabel, **LITERAL_TEXT)
    return ax
