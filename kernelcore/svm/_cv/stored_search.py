"""A search on a Python kernel, as one on its precomputed matrix."""

import dataclasses

from sklearn.base import clone

from kernelcore._native import core
from kernelcore._validation import parameters as check
from kernelcore.kernels._functions import has_python_blocks
from kernelcore.linalg._stored import can_store, stored
from kernelcore.svm._base import BaseSVM, Task
from kernelcore.svm._cv.scoring import ScoredData


def stored_python_kernel(machine: BaseSVM, task: Task) -> core.Operator | None:
    """The task's Gram matrix in memory, if its kernel calls Python and `cache_size` has room."""
    kernel = machine._make_kernel(task.X, task.weights)
    if not has_python_blocks(kernel):
        return None
    operator = kernel._bind(task.X, None)
    # The matrix, the copy that the search works on, and the rows of the folds' test samples.
    most_bytes = check.real("cache_size", machine.cache_size, above=0) * 2**20 / 3
    return stored(operator) if not operator.symmetric and can_store(operator, most_bytes) else None


def as_precomputed(
    operator: core.Operator, machine: BaseSVM, task: Task, scored: ScoredData
) -> tuple[BaseSVM, Task, ScoredData]:
    """The same search, in which neither the fits nor the predictions call the kernel."""
    matrix, machine = operator.block(), clone(machine).set_params(kernel="precomputed")
    machine.n_features_in_ = len(matrix)
    return machine, dataclasses.replace(task, X=matrix), dataclasses.replace(scored, X=matrix)
