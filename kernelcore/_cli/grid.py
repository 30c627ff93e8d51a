"""`kernelcore grid`, the counterpart of LIBSVM's grid.py."""

from collections.abc import Iterator
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, PredefinedSplit

from kernelcore import SVC, SVCCV, SVR, SVRCV
from kernelcore._cli import scores
from kernelcore._cli.arguments import Arguments
from kernelcore._cli.files import check_output, progress_bar, shows_progress
from kernelcore._cli.problem import Problem, warn_without_effect
from kernelcore._files.lines import write_text
from kernelcore._validation.types import Array

_SEARCHES: dict[type, Any] = {SVC: SVCCV, SVR: SVRCV}
# A search keeps a coefficient for each sample in each fold for each C. Beyond this many, as in
# leave-one-out on large data, the folds are trained one by one.
_MAX_SHARED_COEFFICIENTS = 2**26

# The exponents of C and of gamma. None stands for a parameter that is not searched.
Cell = tuple[float | None, float | None]
# The values to try for "C" and for "gamma". A parameter that is not searched is left out.
Grid = dict[str, list[float]]


def main(arguments: Arguments) -> None:
    log2_Cs, log2_gammas = arguments["-log2c"], arguments["-log2g"]
    if log2_Cs == log2_gammas == [None]:
        raise ValueError("-log2c and -log2g cannot both be null. Use kernelcore train -v.")
    output_path = arguments["-out"] or Path(f"{arguments.files[0].name}.out")
    if output_path != Path("null"):
        check_output(output_path, arguments.files)
    grid = _grid(arguments)

    problem = Problem(arguments)
    folds, n_Cs = problem.folds(arguments["-v"]), len(grid.get("C", [None]))
    search = _rates_by_search if _can_share_work(problem, folds, n_Cs) else _rates_one_by_one
    table = search(problem, folds, grid).reshape(n_Cs, -1)
    table = np.broadcast_to(table, (len(log2_Cs), len(log2_gammas)))
    # grid.py reads each rate from svm-train's output, which has six digits.
    rates = {
        (log2_Cs[i], log2_gammas[j]): float(f"{table[i, j]:g}")
        for i, j in _coarse_to_fine(len(log2_Cs), len(log2_gammas))
    }
    if output_path != Path("null"):
        write_text(output_path, _format_rates(rates))
    print(*_report(rates, -1 if problem.is_regression else 1), sep="\n")


def _grid(arguments: Arguments) -> Grid:
    grid = {}
    for name, flag, range_flag in ("C", "-c", "-log2c"), ("gamma", "-g", "-log2g"):
        if arguments[range_flag] == [None]:
            continue
        if flag in arguments.values:
            raise ValueError(f"{flag} needs {range_flag} null, since that parameter is searched.")
        if arguments.uses(flag):
            grid[name] = [2.0**exponent for exponent in arguments[range_flag]]
        else:
            warn_without_effect(range_flag, arguments)
    return grid


def _rates_one_by_one(problem: Problem, folds: PredefinedSplit, grid: Grid) -> Array:
    """Return the rate of each candidate. As in `_rates_by_search`, gamma varies fastest."""
    rate = scores.mean_squared_error if problem.is_regression else scores.accuracy_percent
    settings, rates = ParameterGrid(grid), []
    with progress_bar("Search", " candidates", len(settings), quiet=problem.quiet) as bar:
        for setting in settings:
            problem.estimator.set_params(**setting)
            rates.append(rate(problem.held_out_predictions(folds, quiet=True), problem.y))
            bar.update()
    return np.array(rates)


def _can_share_work(problem: Problem, folds: PredefinedSplit, n_Cs: int) -> bool:
    """Tell whether SVCCV or SVRCV can do the search, which is then much faster.

    They score the vote, whereas with -b 1 the likeliest class counts.
    """
    n_rows = 1 if problem.labels is None else len(problem.labels) - 1
    return (
        type(problem.estimator) in _SEARCHES
        and not problem.has_probabilities
        and n_rows * len(problem.y) * folds.get_n_splits() * n_Cs <= _MAX_SHARED_COEFFICIENTS
        and not any(problem.has_one_class(train) for train, _ in folds.split())
    )


def _rates_by_search(problem: Problem, folds: PredefinedSplit, grid: Grid) -> Array:
    estimator = problem.estimator
    search = _SEARCHES[type(estimator)]()
    shared = search.get_params().keys() & estimator.get_params().keys()
    search.set_params(**{name: getattr(estimator, name) for name in shared}).set_params(
        Cs=grid.get("C", [estimator.C]),
        gammas=grid.get("gamma", None if estimator.gamma == "scale" else [estimator.gamma]),
        cv=list(folds.split()),
        scoring="neg_mean_squared_error" if problem.is_regression else "accuracy",
        refit=False,
        verbose=shows_progress(problem.quiet),
    )
    results = search.fit(problem.X, problem.y).cv_results_
    # LIBSVM averages over the samples, and not over the folds.
    by_fold = [results[f"split{fold}_test_score"] for fold in range(len(search.cv))]
    means = np.average(by_fold, axis=0, weights=[len(test) for _, test in search.cv])
    return np.abs(means) if problem.is_regression else 100 * means


def _coarse_to_fine(n_Cs: int, n_gammas: int) -> list[tuple[int, int]]:
    """List the cells in the order in which grid.py visits them, which decides among equal rates.

    Each axis is refined by bisection, and both advance at the same relative pace. A cell is visited
    as soon as its row and its column have both been reached.
    """
    rows, columns = _bisection_order(range(n_Cs)), _bisection_order(range(n_gammas))
    ranks = sorted(
        product(range(n_Cs), range(n_gammas)),
        key=lambda rank: (max((rank[0] / n_Cs, 1), (rank[1] / n_gammas, 0)), rank),
    )
    return [(rows[i], columns[j]) for i, j in ranks]


def _bisection_order(positions: range) -> list[int]:
    if not positions:
        return []
    middle = len(positions) // 2
    halves = _bisection_order(positions[:middle]), _bisection_order(positions[middle + 1 :])
    alternating = (each for pair in zip_longest(*halves) for each in pair if each is not None)
    return [positions[middle], *alternating]


def _searched(cell: Cell) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in zip("cg", cell, strict=True) if value is not None]


def _format_rates(rates: dict[Cell, float]) -> Iterator[bytes]:
    for cell, rate in rates.items():
        exponents = "".join(f"log2{name}={exponent} " for name, exponent in _searched(cell))
        yield f"{exponents}rate={rate}\n".encode()


def _report(rates: dict[Cell, float], sign: int) -> Iterator[str]:
    """Yield a line for each cell, with the best so far, and then the line of the best cell."""
    best = next(iter(rates))
    for cell, rate in rates.items():
        has_smaller_C = cell[1] == best[1] and (cell[0] or 0) < (best[0] or 0)
        if sign * rate > sign * rates[best] or (rate == rates[best] and has_smaller_C):
            best = cell
        exponents = " ".join(str(exponent) for _, exponent in _searched(cell))
        values = "".join(f"{name}={2.0**exponent}, " for name, exponent in _searched(best))
        yield f"[local] {exponents} {rate} (best {values}rate={rates[best]})"
    yield " ".join(map(str, [*(2.0**exponent for _, exponent in _searched(best)), rates[best]]))
