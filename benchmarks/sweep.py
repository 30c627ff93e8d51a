"""Look for problems on which kernelcore is slower than scikit-learn, among ones of random shape.

A ratio is scikit-learn's time over ours. Every answer is checked in float64, and the exit status is
1 if one is wrong.
"""

import argparse
import statistics
import sys
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import checks
from checks import Check
from numpy.typing import NDArray
from random_problems import QUERIES, SVMS, Problem, draw
from sklearn import decomposition, kernel_ridge, svm
from tables import header, line
from timing import ONCE, Stopwatch

import kernelcore as kc

STAGES = ("fit", f"{QUERIES:,} predictions", "one prediction")
STOPWATCH = Stopwatch(runs=15, seconds=0.2, pause=0.1)
PEERS = {**dict.fromkeys(SVMS, svm), "KernelRidge": kernel_ridge, "KernelPCA": decomposition}


@dataclass(frozen=True)
class Run:
    seconds: list[float]  # by stage
    model: Any
    predictions: NDArray


def run(library: Any, problem: Problem, stopwatch: Stopwatch) -> Run:
    data, estimator = problem.data, getattr(library, problem.estimator)
    fit, model = stopwatch(lambda: estimator(**problem.parameters).fit(data.X, data.y))
    if problem.estimator == "KernelPCA":
        predict = model.transform
    else:
        predict = model.predict_proba if "probability" in problem.parameters else model.predict
    batch, predictions = stopwatch(partial(predict, data.X_test))
    single_row, _ = stopwatch(partial(predict, data.X_test[:1]))
    return Run([fit, batch, single_row], model, predictions)


def check_results(problem: Problem, ours: Run, theirs: Run) -> Check:
    model, predictions, X, y = ours.model, ours.predictions, problem.data.X, problem.data.y
    queries = problem.data.X_test
    if problem.estimator == "KernelPCA":
        return checks.pca_fit(model, X, 1e-4) & checks.pca_projections(
            model, X, queries, predictions, 1e-4
        )
    if problem.estimator == "KernelRidge":
        error = abs(predictions - checks.kernel_product(model, queries, X, model.dual_coef_)).max()
        return checks.ridge_fit(model, X, y, model.alpha, 1e-4) & checks.at_most(
            "error", error, 1e-4
        )
    fit = checks.svm_fit(model, X, y)
    if "probability" in problem.parameters:
        truth = problem.data.y_test
        return fit & checks.log_loss_near_peer(
            truth, predictions, theirs.predictions, model.classes_, 1.25, 0.05
        )
    return fit & checks.svm_predictions(model, X, queries, predictions)


def compare(problem: Problem, stopwatch: Stopwatch) -> tuple[list[float], Check]:
    ours, theirs = (run(library, problem, stopwatch) for library in (kc, PEERS[problem.estimator]))
    ratios = [peer / own for peer, own in zip(theirs.seconds, ours.seconds, strict=True)]
    return ratios, check_results(problem, ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first problem's seed")
    add("--count", type=int, default=120, help="how many problems")
    add("--dtype", choices=("float64", "float32"), help="of the SVMs' data; drawn if not given")
    add("--rows", type=int, help="a trial: at most this many samples, and one run of each call")
    arguments = parser.parse_args()
    if arguments.first < 0 or arguments.count < 1:
        parser.error("--first must be at least 0, and --count at least 1")
    stopwatch = ONCE if arguments.rows else STOPWATCH

    kc.show_config()
    warnings.simplefilter("ignore")  # the checks judge convergence
    print("\n" + header("seed", "problem", *STAGES, "answers"))
    table, wrong = [], 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        problem = draw(seed, arguments.dtype, arguments.rows)
        ratios, check = compare(problem, stopwatch)
        table.append(ratios)
        wrong += not check.passed
        verdict = "right" if check.passed else f"WRONG: {check.note}"
        figures = (f"{ratio:.1f}" if ratio >= 1 else f"**{ratio:.2f}**" for ratio in ratios)
        print(line(seed, problem.description, *figures, verdict), flush=True)
    print("\n" + header("stage", "median ratio", "worst", f"slower, of {len(table)}"))
    for stage, column in zip(STAGES, zip(*table, strict=True), strict=True):
        slower = sum(ratio < 1 for ratio in column)
        print(line(stage, f"{statistics.median(column):.1f}", f"{min(column):.2f}", slower))
    if wrong:
        sys.exit(f"{wrong} of the problems have a wrong answer.")


if __name__ == "__main__":
    main()
