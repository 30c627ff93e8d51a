"""Progress bars, which appear only when `verbose` asks for them."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import TqdmWarning

with warnings.catch_warnings():
    # In a notebook without ipywidgets, tqdm warns as it is imported and then uses text bars.
    warnings.simplefilter("ignore", TqdmWarning)
    from tqdm.auto import tqdm

# Takes how many units are done, and how far the current one is from its solution (or NaN).
Report = Callable[[int, float], None]


@contextmanager
def progress_bar(
    verbose: object, title: object, total: int | None, unit: str
) -> Iterator[Report | None]:
    """A bar of units done."""
    if not verbose:
        yield None
        return
    with tqdm(desc=_name(title), total=total, unit=unit) as bar:
        yield lambda done, error: bar.update(done - bar.n)


@contextmanager
def convergence_bar(
    verbose: object, title: object, quantity: str, tol: float
) -> Iterator[Report | None]:
    """A bar for an error that falls to `tol`, on a logarithmic scale."""
    if not verbose:
        yield None
        return
    layout = "{l_bar}{bar}| [{elapsed}{postfix}]"
    with tqdm(desc=_name(title), total=100, bar_format=layout) as bar:
        greatest = tol

        def report(done: int, error: float) -> None:
            nonlocal greatest
            if math.isfinite(error):
                greatest = max(greatest, error)
                left = math.log(error / tol) / math.log(greatest / tol) if error > tol else 0
                bar.n = max(bar.n, int(100 * (1 - left)))
                bar.set_postfix_str(f"{quantity} {error:.1e}")

        yield report


def shifted(report: Report | None, earlier: int) -> Report | None:
    """The report for a part of the work that comes after so many units."""
    return None if report is None else lambda done, error: report(earlier + done, error)


def _name(title: Any) -> str:
    return title if isinstance(title, str) else type(title).__name__
