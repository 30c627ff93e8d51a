"""Regularisation paths: the fits for all folds and all values of C under one kernel."""

import copy
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from itertools import islice

from kernelcore._backends.config import torch_device
from kernelcore._base.estimator import with_attributes
from kernelcore._base.ownership import make_read_only
from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._validation import parameters as check
from kernelcore.svm._base import BaseSVM, TrainingData, rescale_for_C
from kernelcore.svm._solver import Solution, Solver

# Each item is (position of the candidate, number of the fold, fitted model, fit time in seconds).
# The folds of one C are solved together, so their time is divided equally among them.
PathFits = Iterator[tuple[int, int, BaseSVM, float]]


@dataclass(frozen=True)
class RegularizationPath:
    """The fits that share one kernel, and so one solver and its cache."""

    estimator: BaseSVM
    data: TrainingData
    folds: dict[int, TrainingData]  # by their numbers
    Cs: dict[int, float]  # by the positions of their candidates

    def solve(self, report: Report | None = None) -> PathFits:
        """Solve in order of increasing C, starting each from the previous solution.

        All problems are solved before this returns. The iterator creates the models lazily.
        """
        start_time, estimator, data = time.perf_counter(), self.estimator, self.data
        folds = list(self.folds.values())
        kernel = estimator._make_kernel(data.X, folds[0].weights, checked=False)
        layout = estimator._layout(data)
        solver = Solver(estimator, kernel, data.X, layout, reused=True)
        solved: list[tuple[int, list[Solution], float]] = []
        solutions: list[Solution] = []
        for C_index in sorted(self.Cs, key=self.Cs.__getitem__):
            old_C, estimator.C = estimator.C, self.Cs[C_index]
            guesses = [rescale_for_C(each.a, old_C, estimator.C) for each in solutions]
            duals = [estimator._dual_problem(fold, layout) for fold in folds]
            solutions = estimator._solve(solver, duals, guesses or [None] * len(folds), report)
            solved.append((C_index, solutions, time.perf_counter() - start_time))
            start_time = time.perf_counter()
            if report:
                report(len(solved), 0)

        def fits() -> PathFits:
            for position, (number, fold) in enumerate(self.folds.items()):
                template = copy.copy(estimator)
                template._record_training(fold)
                for C_index, solutions, seconds in solved:
                    model = with_attributes(
                        type(template), vars(template) | {"C": self.Cs[C_index]}
                    )
                    model._set_fitted_attributes(fold, kernel, solver, solutions[position])
                    make_read_only(vars(model))
                    yield C_index, number, model, seconds / len(folds)

        return fits()


@contextmanager
def solve_paths(paths: list[RegularizationPath]) -> Iterator[Iterator[PathFits]]:
    """Solve the paths, and provide an iterator over their fits in the order given.

    With few folds, cores are idle while the last fold finishes and during scoring. Two paths
    therefore run at a time, each with half of the cache, unless that would call the user's kernel
    from two threads, or put two copies of the samples on a device.
    """
    first = paths[0]
    kernel = first.estimator._make_kernel(first.data.X, first.data.weights, checked=False)
    is_serial = core.thread_count() == 1 or not kernel._traits.is_thread_safe or torch_device()
    if len(paths) == 1 or is_serial:
        yield (path.solve() for path in paths)
        return
    stop = threading.Event()

    def raise_if_stopped(done: int, error: float) -> None:
        if stop.is_set():
            raise CancelledError

    def in_order(pool: ThreadPoolExecutor) -> Iterator[PathFits]:
        # A path is submitted when it is drawn. The copy carries `config_context` to the thread.
        futures = (pool.submit(copy_context().run, path.solve, raise_if_stopped) for path in paths)
        pending = list(islice(futures, 2))
        while pending:
            # Poll, because Ctrl-C does not interrupt a wait if another thread receives the signal.
            if wait(pending[:1], timeout=0.05).done:
                fits = pending.pop(0).result()
                pending += islice(futures, 1)
                yield fits

    for path in paths:
        path.estimator.cache_size = check.real("cache_size", path.estimator.cache_size, above=0) / 2
    with ThreadPoolExecutor(2) as pool:
        try:
            yield in_order(pool)
        finally:
            stop.set()
