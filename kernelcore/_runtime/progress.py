"""Progress bars, which appear only when `verbose` asks for them."""

import itertools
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

# A progress callback. It takes the number of finished units of work, and the error of the current
# one, such as a KKT gap or a residual. The error is NaN if there is none to report.
Report = Callable[[int, float], None]


@contextmanager
def progress_bar(
    verbose: object, title: object, total: int | None, unit: str
) -> Iterator[Report | None]:
    """Yield the callback of a bar that counts finished units, or None if not `verbose`."""
    if not verbose:
        yield None
        return
    with tqdm(desc=_title_text(title), total=total, unit=unit) as bar:
        yield lambda done, error: bar.update(done - bar.n)


@contextmanager
def counting_bar(
    verbose: object, title: object, total: int | None, unit: str
) -> Iterator[Callable[[], None]]:
    """Yield a function that counts one more finished unit."""
    counter = itertools.count(1)
    with progress_bar(verbose, title, total, unit) as report:
        yield lambda: report(next(counter), 0) if report else None


@contextmanager
def convergence_bar(
    verbose: object, title: object, quantity: str, tol: float
) -> Iterator[Report | None]:
    """Yield the callback of a bar that shows an error falling to `tol`, or None if not `verbose`.

    The bar has a logarithmic scale, from the greatest error so far down to `tol`.
    """
    if not verbose:
        yield None
        return
    layout = "{l_bar}{bar}| [{elapsed}{postfix}]"
    with tqdm(desc=_title_text(title), total=100, bar_format=layout) as bar:
        max_error = tol

        def report(done: int, error: float) -> None:
            nonlocal max_error
            if math.isfinite(error):
                max_error = max(max_error, error)
                remaining = math.log(error / tol) / math.log(max_error / tol) if error > tol else 0
                bar.n = max(bar.n, int(100 * (1 - remaining)))
                bar.set_postfix_str(f"{quantity} {error:.1e}")

        yield report


def offset_report(report: Report | None, n_done_before: int) -> Report | None:
    """Return the callback for a part of the work that starts after `n_done_before` units."""
    return None if report is None else lambda done, error: report(n_done_before + done, error)


def _title_text(title: Any) -> str:
    return title if isinstance(title, str) else type(title).__name__
