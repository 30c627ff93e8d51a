"""Models on dates and durations, which release 528f755 read as ticks of their own unit.

That release ran this file to write validation/ticks/. Never run it again.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import kernelcore as kc
from kernelcore.kernels import RBF, Linear, Periodic, Polynomial

FOLDER = Path(__file__).parent / "validation" / "ticks"
HOUR = 3.6e6  # in milliseconds
DURATIONS = (np.arange(12) * HOUR).astype("m8[ms]")
DATES = np.datetime64("2024-03-01", "ms") + DURATIONS
y = np.sin(np.arange(12) / 2)
COLUMNS = {"when": DATES, "size": np.cos(np.arange(12))}
NEAR = RBF(0.1 / HOUR**2)
CASES = {
    "plain": (kc.SVR(), DATES[:, None]),
    "plain_polars": (kc.KernelRidge(kernel=NEAR), pl.DataFrame(COLUMNS)),
    "on_pandas": (kc.SVR(kernel=NEAR.on("when") + RBF().on("size")), pd.DataFrame(COLUMNS)),
    "on_linear": (
        kc.KernelRidge(HOUR**2, kernel=Linear().on(["when"]), fit_intercept=True),
        pl.DataFrame(COLUMNS),
    ),
    "on_process": (
        kc.GaussianProcessRegressor(NEAR.on(0) * Periodic(period=24 * HOUR), optimizer=None),
        DATES[:, None],
    ),
    "on_neighbors": (
        kc.KernelNeighborsRegressor(
            3, weights="distance", kernel=Polynomial(2, 1 / HOUR**2).normalized().on(0)
        ),
        DURATIONS[:, None],
    ),
    "layer": (kc.layers.RBM(2, visible="gaussian", n_epochs=2, random_state=0), DATES[:, None]),
}


def answers(model, X):
    return (model.predict if hasattr(model, "predict") else model.transform)(X)


def split(X):
    """The training samples, and queries among which some are new."""
    return X[:9], X


if __name__ == "__main__":
    FOLDER.mkdir()
    results = {}
    for name, (model, X) in CASES.items():
        training, queries = split(X)
        model.fit(training, y[:9])
        results[name] = answers(model, queries).tolist()
        kc.save(model, FOLDER / f"{name}.kc")
        if name != "on_pandas":  # Whether its pickle opens would depend on the version of pandas.
            (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    (FOLDER / "answers.json").write_text(json.dumps(results) + "\n")
