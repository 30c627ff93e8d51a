"""The benchmarks run, on tiny data. Their times are not judged."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from reference import blobs, wave

import kernelcore as kc

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def rows_of(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *arguments]
    printed = subprocess.check_output(command, text=True)
    return [line.split(" | ") for line in printed.splitlines() if line.startswith("| ")][1:]


def test_the_comparison_reads_a_folder_and_agrees_with_scikit_learn(tmp_path):
    for name, (X, y) in {"blobs": blobs(classes=3), "wave": wave()}.items():
        np.savez(tmp_path / name, X=X, y=y)
    assert [(row[0], row[-1]) for row in rows_of("compare.py", "--data", tmp_path)] == [
        ("| blobs, 96 x 4", "0.00% |"),
        ("| wave, 96 x 3", "0.00% |"),
    ]


def test_scaling_gives_time_and_memory_at_both_sizes():
    (row,) = rows_of("scaling.py", "SVR", "--rows", "30")
    assert [cell.split()[1] for cell in row] == ["`SVR`", "s", "MB", "s", "MB"]


def test_scaling_covers_every_learner(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    from scaling import LEARNERS

    public = [getattr(module, name) for module in (kc, kc.layers) for name in module.__all__]
    assert {type(model) for model in LEARNERS} == {each for each in public if hasattr(each, "fit")}
