"""Figures that LIBSVM 3.24 printed for generated data, so the comparison runs in any clone.

They are svm-train's obj and rho, with -e 1e-6, and svm-predict's count of right answers or mean
squared error. Run this file as a program to have LIBSVM print them again.
"""

import re
import subprocess
import tempfile

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import pairwise_kernels

import kernelcore as kc

# Each run has svm-train's options, the equivalent estimator, and whether the features are scaled.
RUNS = {
    "-g 0.25": (kc.SVC(gamma=0.25), False),
    "-c 1 -g 0.25": (kc.SVC(gamma=0.25), True),
    "-c 8 -g 2": (kc.SVC(C=8, gamma=2), True),
    "-t 0 -c 2": (kc.SVC(kernel="linear", C=2), True),
    "-t 1 -g 0.5 -r 1": (kc.SVC(kernel="poly", gamma=0.5, coef0=1), True),
    "-s 3 -g 1 -p 0.2": (kc.SVR(gamma=1, epsilon=0.2), True),
}
PRINTED = {
    "-g 0.25": (-407.757354, -0.189269, 735),
    "-c 1 -g 0.25": (-312.922367, -0.893306, 891),
    "-c 8 -g 2": (-996.984038, -0.478311, 896),
    "-t 0 -c 2": (-739.264049, -0.308417, 863),
    "-t 1 -g 0.5 -r 1": (-269.603584, -0.160151, 891),
    "-s 3 -g 1 -p 0.2": (-201.673389, -0.292289, 0.325934),
}


def problem(scaled):
    """Two overlapping classes, and as many rows to test on. RandomState's stream never changes."""
    random = np.random.RandomState(0)
    X = random.uniform(-1, 1, (2000, 4))
    y = np.sign(np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=2000) + 0.2)
    X = (X if scaled else (X + 1) * [100, 30, 0.5, 3]).round(4)
    return X[:1000], y[:1000], X[1000:], y[1000:]


@pytest.mark.parametrize("options", RUNS)
def test_the_objective_rho_and_score_are_libsvms(options):
    (estimator, scaled), (objective, rho, score) = RUNS[options], PRINTED[options]
    X, y, X_test, y_test = problem(scaled)
    model = estimator.set_params(tol=1e-6).fit(X, y)
    a, vectors = model.dual_coef_[0], model.support_vectors_
    constants = {name: getattr(model, name) for name in ("gamma", "coef0", "degree")}
    K = pairwise_kernels(vectors, metric=model.kernel, filter_params=True, **constants)
    found = a @ K @ a / 2 - y[model.support_] @ a + getattr(model, "epsilon", 0) * np.abs(a).sum()
    assert found == pytest.approx(objective, rel=1e-6)
    assert -model.intercept_[0] == pytest.approx(rho, abs=1e-4)
    predictions = model.predict(X_test)
    if isinstance(model, kc.SVC):
        assert (predictions == y_test).sum() == score
    else:
        assert np.mean((predictions - y_test) ** 2) == pytest.approx(score, rel=1e-5)


def print_libsvms_figures(folder):
    for options, (_, scaled) in RUNS.items():
        X, y, X_test, y_test = problem(scaled)
        dump_svmlight_file(X, y, f"{folder}/train", zero_based=False)
        dump_svmlight_file(X_test, y_test, f"{folder}/test", zero_based=False)
        commands = f"svm-train -e 1e-6 {options} train model", "svm-predict test model out"
        output = "".join(
            subprocess.check_output(command.split(), cwd=folder, text=True) for command in commands
        )
        figures = re.findall(r"(?:obj = |rho = |% \(|error = )([-\d.]+)", output)
        print(f'    "{options}": ({", ".join(figures)}),')


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_libsvms_figures(scratch)
