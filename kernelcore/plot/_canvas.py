"""Matplotlib's figures, labels and legends as the pictures use them. It is imported on demand."""

import importlib
from typing import Any

from kernelcore._validation import parameters as check

# Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
COLOURS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"
MARKERS = "o^sDvP*"
# Users' text is drawn as it is, dollar signs included.
PLAIN: dict[str, Any] = {"parse_math": False}


def pyplot() -> Any:
    try:
        return importlib.import_module("matplotlib.pyplot")
    except ImportError as error:
        raise ImportError("kernelcore.plot needs Matplotlib: pip install matplotlib") from error


def panel(ax: Any) -> Any:
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def panels(count: int, *, columns: int, inches: float, **options: Any) -> tuple[Any, list[Any]]:
    columns = min(check.whole("The number of values", count, at_least=1), columns)
    rows = -(-count // columns)
    figure, axes = pyplot().subplots(
        rows,
        columns,
        figsize=(inches * columns, inches * rows + 0.3),
        squeeze=False,
        layout="constrained",
        **options,
    )
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def labelled(ax: Any, across: str, up: str) -> Any:
    ax.set_xlabel(across, **PLAIN)
    ax.set_ylabel(up, **PLAIN)
    return ax


def legend(ax: Any, handles: list[Any], texts: list[str]) -> None:
    # Matplotlib hides labels that start with "_", so the texts are set afterwards.
    box = ax.legend(
        handles, ["-"] * len(texts), fontsize="x-small", loc="upper right", handletextpad=0.2
    )
    for drawn, text in zip(box.get_texts(), texts, strict=True):
        drawn.set(text=text, **PLAIN)
