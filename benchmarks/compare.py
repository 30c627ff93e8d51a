"""Time kernelcore's SVMs beside scikit-learn's, and check that they give the same answers."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from problems import Problem, problems
from sklearn import svm

import kernelcore as kc

# Both stop within their tolerance of the optimum, so a few rows near a boundary may differ.
MOST_DIFFERENT = 0.002


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The best of up to five runs; a long call is not repeated."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def run(library: Any, problem: Problem, **options: Any) -> tuple[float, float, np.ndarray]:
    model = library.SVR(**options) if problem.regression else library.SVC(C=10, **options)
    fit, _ = timed(partial(model.fit, problem.X, problem.y))
    return fit, *timed(partial(model.predict, problem.X_test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files, each with X and y")
    parser.add_argument("--dtype", choices=("float64", "float32"), default="float64")
    arguments = parser.parse_args()
    if arguments.data and not any(arguments.data.glob("*.npz")):
        parser.error(f"{arguments.data} holds no .npz file")
    kc.show_config()
    print(
        "\n| problem | fit | ratio | predict | ratio | answers that differ |\n" + "|---" * 6 + "|"
    )
    worst = 0.0
    for problem in problems(arguments.data, arguments.dtype):
        fit, predict, ours = run(kc, problem)
        their_fit, their_predict, theirs = run(svm, problem, cache_size=2000)
        differ = np.mean(abs(ours - theirs) > 0.01 if problem.regression else ours != theirs)
        worst = max(worst, differ)
        print(
            f"| {problem.name}, {len(problem.X):,} x {problem.X.shape[1]} | {fit:.3g} s "
            f"| {their_fit / fit:.1f} | {predict:.3g} s | {their_predict / predict:.1f} "
            f"| {differ:.2%} |",
            flush=True,
        )
    if worst > MOST_DIFFERENT:
        sys.exit("Too many answers differ.")


if __name__ == "__main__":
    main()
