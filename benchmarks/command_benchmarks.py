"""The benchmark of the command line, beside LIBSVM's programs. It times whole processes."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import checks
import numpy as np
from estimator_benchmarks import MAX_FRACTION_DIFFERENT
from measurement import Settings, Stage, Timings
from problems import Split
from sklearn.datasets import dump_svmlight_file


def train_and_predict(settings: Settings, data: Split) -> Iterator[Stage]:
    data = settings.prepared(data)
    with TemporaryDirectory() as folder:
        for name, X, y in ("train", data.X, data.y), ("test", data.X_test, data.y_test):
            dump_svmlight_file(X, y, f"{folder}/{name}", zero_based=False)
        call = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def run(command: str, *files: str) -> Timings:
            ours = [sys.executable, "-m", "kernelcore", command, "-q"]
            ours += [file.format("ours") for file in files]
            theirs = [f"svm-{command}", "-q", *(file.format("theirs") for file in files)]
            return settings.run(partial(call, ours), {"LIBSVM": partial(call, theirs)})

        fits = run("train", "train", "{}.model")
        predictions = run("predict", "test", "{}.model", "{}.out")
        labels = [np.loadtxt(path) for path in Path(folder).glob("*.out")]
    fraction = np.mean(labels[0] != labels[-1])
    check = checks.at_most("fraction that differs from LIBSVM", fraction, MAX_FRACTION_DIFFERENT)
    yield Stage("train", data.shape, fits, check)
    yield Stage("predict", data.shape, predictions, check)
