"""The table models beside LightGBM and CatBoost, all with their default settings.

    pip install pandas lightgbm catboost
    python benchmarks/raw_tables.py FOLDER                 # the twenty tables, in seven minutes
    python benchmarks/raw_tables.py FOLDER --flights 0.2   # all of flights, with this test share

FOLDER holds tables/NAME.csv.gz, with a header and the target last, or else NAME.npz, with the
arrays X and y. At most 12,500 rows of a table are used, of which a fifth are the test set.
"""

import argparse
import resource
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, root_mean_squared_error
from tables import header, line

import kernelcore as kc

REGRESSION = "ames bike beijing_pm25 fuel_economy california abalone casp kin40k pol"
CLASSIFICATION = (
    "bank coupon credit_g shoppers sick hpc_jobs bird_strikes magic spam higgs7500 satellite"
)
Split = tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]


def load(folder: Path, name: str, max_rows: int | None, test_share: float = 0.2) -> Split:
    if (path := folder / "tables" / f"{name}.csv.gz").exists():
        frame = pd.read_csv(path)
        X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    else:
        with np.load(folder / f"{name}.npz") as file:
            X, y = pd.DataFrame(file["X"].astype(float)).add_prefix("x"), file["y"]
    order = np.random.RandomState(0).permutation(len(y))[:max_rows]
    train, test = np.split(order, [int((1 - test_share) * len(order))])
    return X.iloc[train], y[train], X.iloc[test], y[test]


def trial(model: Any, split: Split, *, classes: bool) -> tuple[float, float]:
    """Return the test loss and the seconds of the fit."""
    X, y, X_test, y_test = split
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    if classes:
        return log_loss(y_test, model.predict_proba(X_test), labels=model.classes_), seconds
    return root_mean_squared_error(y_test, model.predict(X_test)), seconds


def peer_trials(split: Split, *, classes: bool) -> list[tuple[float, float]]:
    """Each peer is told which columns are categories, in the form that it asks for."""
    import catboost
    import lightgbm

    X, y, X_test, y_test = split
    text, kind = (
        list(X.select_dtypes(exclude=["number", "bool"])),
        "Classifier" if classes else "Regressor",
    )
    types = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in text}
    gaps = dict.fromkeys(text, "?")
    known = X_test.assign(**{c: X_test[c].where(X_test[c].isin(X[c])) for c in text})
    cat = getattr(catboost, f"CatBoost{kind}")(
        verbose=0, cat_features=text, allow_writing_files=False
    )
    light = getattr(lightgbm, f"LGBM{kind}")(verbose=-1)
    return [
        trial(cat, (X.fillna(gaps), y, X_test.fillna(gaps), y_test), classes=classes),
        trial(light, (X.astype(types), y, known.astype(types), y_test), classes=classes),
    ]


def row_milliseconds(model: Any, X: pd.DataFrame) -> float:
    """Return the median time to predict one row of a DataFrame."""
    times = []
    for i in range(min(len(X), 200)):
        row, start = X.iloc[[i]], time.perf_counter()
        model.predict(row)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def coverage(model: Any, X: pd.DataFrame, y: np.ndarray) -> str:
    if is_classifier(model):
        return ""
    mean, deviation = model.predict(X, return_std=True)
    return f"{np.mean(abs(y - mean) <= 1.96 * deviation):.1%}"


def compare(folder: Path) -> None:
    titles = "loss over CatBoost's", "over LightGBM's", "fit, s", "CatBoost's", "LightGBM's"
    print(header("table", "rows", *titles, "one row, ms", "95% intervals cover"))
    for kind, names in (kc.TabularRegressor, REGRESSION), (kc.TabularClassifier, CLASSIFICATION):
        figures = []
        for name in names.split():
            split, model = load(folder, name, 12_500), kind(random_state=0)
            classes = is_classifier(model)
            losses, seconds = zip(
                trial(model, split, classes=classes),
                *peer_trials(split, classes=classes),
                strict=True,
            )
            figures.append([losses[0] / losses[1], losses[0] / losses[2], *seconds])
            extras = f"{row_milliseconds(model, split[2]):.1f}", coverage(model, *split[2:])
            cells = (f"{figure:.2f}" for figure in figures[-1])
            print(line(name, f"{len(split[1]):,}", *cells, *extras), flush=True)
        means = (f"**{figure:.2f}**" for figure in gmean(figures))
        print(line("**geometric mean**", "", *means, "", ""))


def flights(folder: Path, test_share: float) -> None:
    split, model = load(folder, "flights", None, test_share), kc.TabularRegressor(random_state=0)
    error, seconds = trial(model, split, classes=False)
    covered, milliseconds = coverage(model, *split[2:]), row_milliseconds(model, split[2])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{len(split[1]):,} rows: {seconds:.0f} s, {peak:.1f} GB, RMSE {error:.2f}, "
        f"{covered} covered, {milliseconds:.1f} ms for one row"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--flights", type=float, metavar="TEST_SHARE")
    arguments = parser.parse_args()
    if arguments.flights:
        flights(arguments.folder, arguments.flights)
    else:
        compare(arguments.folder)


if __name__ == "__main__":
    main()
