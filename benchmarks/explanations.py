"""The time of Shapley values beside SHAP's KernelExplainer, and of gradients beside predictions.

pip install pandas shap
python benchmarks/explanations.py FOLDER   # real_data.py and raw_tables.py describe the folder
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from raw_tables import load
from real_data import Folder
from sklearn import svm
from tables import header, line
from timing import Stopwatch

import kernelcore as kc
from kernelcore.explain import gradients, shapley_values
from kernelcore.kernels import Matern, White

TIMED = Stopwatch(runs=10, seconds=1, pause=0.2)


def svms(folder: Path) -> None:
    import shap

    titles = "one row, ms", "KernelExplainer, s", "ratio", "its error", "gradients over predictions"
    print(header("data", "features", "support vectors", *titles))
    for name in ("magic", "higgs7500", "spam"):
        split = Folder(folder).classification(name)
        X, y, queries = split.X[:4000], split.y[:4000], split.X_test[:900]
        model, theirs = kc.SVC().fit(X, y), svm.SVC().fit(X, y)
        ours, result = TIMED(partial(shapley_values, model, queries[:1], X[:50]))
        explainer = shap.KernelExplainer(theirs.decision_function, X[:50])
        peer = TIMED(partial(explainer.shap_values, queries[:1], silent=True))[0]
        # By default, SHAP sets all but ten values to zero. That is no error of its sampling.
        estimates = explainer.shap_values(queries[:1], silent=True, l1_reg=False)
        error = abs(estimates - result.values).max() / abs(result.values).max()
        slopes = TIMED(partial(gradients, model, queries))[0]
        relative = slopes / TIMED(partial(model.decision_function, queries))[0]
        cells = f"{1000 * ours:.1f}", f"{peer:.1f}", f"{peer / ours:,.0f}", f"{error:.1%}"
        print(line(name, X.shape[1], f"{len(model.support_):,}", *cells, f"{relative:.1f}"))


def table_model(folder: Path) -> None:
    X, y, queries, _ = load(folder, "bank", 12_500)
    model, once = kc.TabularClassifier(random_state=0).fit(X, y), Stopwatch(2, 1, 0)
    found = [once(partial(shapley_values, model, queries[i : i + 1], X[:50])) for i in range(10)]
    seconds = [time for time, _ in found]
    error = max(each.standard_errors.max() / abs(each.values).max() for _, each in found)
    print(
        f"\nA row of bank: {np.median(seconds):.2f} s at the median and {max(seconds):.2f} s at "
        f"most, with standard errors up to {error:.1%} of the largest value."
    )


def small_process() -> None:
    X = np.random.default_rng(0).random((101, 8))
    model = kc.GaussianProcessRegressor(1.0 * Matern(np.ones(8), 2.5) + White(0.1), optimizer=None)
    model.fit(X[1:], np.sin(X[1:].sum(axis=1)))

    def thousand_steps() -> None:
        for _ in range(1000):
            model.predict(X[:1], return_std=True)
            gradients(model, X[:1], return_std=True)

    print(f"A prediction, its deviation and both gradients: {TIMED(thousand_steps)[0]:.3f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    svms(folder)
    table_model(folder)
    small_process()


if __name__ == "__main__":
    main()
