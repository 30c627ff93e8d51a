"""Compare libraries that build on scikit-learn's kernel estimators, with and without the patch.

    python tools/ecosystem.py [LIBRARY ...]

Each function below runs in a new interpreter, once plainly and once under `kernelcore run`. The
status is 1 if the results differ, or if no call was accelerated. `make ecosystem` runs this.
"""

import json
import re
import subprocess
import sys
import warnings

import numpy as np
from sklearn.datasets import make_classification
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, SVR

X, CLASSES = make_classification(
    900, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0
)
TARGET = np.sin(X[:, 0]) + np.cos(X[:, 1]) + np.random.default_rng(0).normal(0, 0.1, len(X))
QUERIES = X[:400] + 0.1
# With this `tol`, the two SVM solvers agree to about five digits.
TOL, AGREEMENT = 1e-6, 1e-4


def scikit_optimize():
    """Its own kernels are left to scikit-learn, so its process also gets one of scikit-learn's."""
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel
    from skopt import BayesSearchCV, gp_minimize
    from skopt.learning import GaussianProcessRegressor

    found = gp_minimize(
        lambda x: np.sin(3 * x[0]) + x[0] ** 2, [(-2.0, 2.0)], n_calls=12, random_state=0
    )
    yield found.x_iters
    yield found.models[-1].predict(np.c_[0:1:9j], return_std=True)
    for noise, kernel in [(None, RBF() + WhiteKernel()), ("gaussian", RBF())]:
        process = GaussianProcessRegressor(kernel, noise=noise).fit(X[:300], TARGET[:300])
        yield process.predict(QUERIES, return_std=True)
    search = BayesSearchCV(SVR(tol=TOL), {"C": (0.1, 10.0)}, n_iter=3, cv=2, random_state=0)
    yield search.fit(X, TARGET).cv_results_["mean_test_score"]


def bayesian_optimization():
    """Its process has a kernel of its own, so only the model that it tunes is accelerated."""
    from bayes_opt import BayesianOptimization

    def score(alpha, gamma):
        model = KernelRidge(alpha, kernel="rbf", gamma=gamma).fit(X[:500], TARGET[:500])
        return model.score(X[500:], TARGET[500:])

    bounds = {"alpha": (0.01, 3), "gamma": (0.01, 1)}
    search = BayesianOptimization(score, bounds, random_state=0, verbose=0)
    search.maximize(init_points=5, n_iter=2)
    yield search.space.target
    yield search._gp.predict(QUERIES[:, :2], return_std=True)


def pyod():
    from pyod.models.kpca import KPCA
    from pyod.models.ocsvm import OCSVM

    for detector in (OCSVM(tol=TOL), KPCA(n_components=5, random_state=0), KPCA()):
        yield detector.fit(X).decision_scores_
        yield detector.decision_function(QUERIES)


def shap():
    import shap

    for predict in (
        SVC(probability=True, random_state=0, tol=TOL).fit(X, CLASSES).predict_proba,
        KernelRidge(kernel="rbf").fit(X, TARGET).predict,
    ):
        yield shap.KernelExplainer(predict, X[:30]).shap_values(QUERIES[:3], silent=True)
    yield shap.LinearExplainer(SVR(kernel="linear", tol=TOL).fit(X, TARGET), X[:50]).shap_values(
        QUERIES
    )


def skl2onnx():
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    for model, y in [
        (SVC(probability=True, random_state=0, tol=TOL), CLASSES),
        (SVR(tol=TOL), TARGET),
        (KernelPCA(3, kernel="rbf"), None),
    ]:
        options = {"zipmap": False} if y is CLASSES else None
        graph = to_onnx(model.fit(X, y), np.float32(X[:1]), options=options)
        yield InferenceSession(graph.SerializeToString()).run(None, {"X": np.float32(QUERIES)})[-1]


def skops():
    from skops import io

    for model in (SVR(tol=TOL), KernelRidge(kernel="rbf"), KernelPCA(3, kernel="rbf")):
        loaded = io.loads(
            io.dumps(model.fit(X, TARGET))
        )  # It refuses types that it does not trust.
        yield loaded.transform(QUERIES) if hasattr(loaded, "transform") else loaded.predict(QUERIES)


def m2cgen():
    import m2cgen

    sys.setrecursionlimit(20_000)
    namespace = {}
    exec(m2cgen.export_to_python(SVR(epsilon=0.3, tol=TOL).fit(X, TARGET)), namespace)
    yield [namespace["score"](row) for row in QUERIES[:20]]


LIBRARIES = {
    function.__name__: function
    for function in (scikit_optimize, bayesian_optimization, pyod, shap, skl2onnx, skops, m2cgen)
}


def run(name, *launcher):
    result = subprocess.run(
        [sys.executable, *launcher, __file__, "--print", name], capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(f"{name} fails {'with' if launcher else 'without'} the patch:\n{result.stderr}")
    return np.array(json.loads(result.stdout.splitlines()[-1])), result.stderr


def compare(name):
    expected, _ = run(name)
    actual, errors = run(name, "-m", "kernelcore", "run", "--report")
    report = re.search(r"kernelcore run: (\d+) of .*", errors, re.DOTALL)
    difference = (np.abs(actual - expected) / np.maximum(1, np.abs(expected))).max()
    passed = difference <= AGREEMENT and int(report[1]) > 0
    print(f"{name}: {'same' if passed else 'FAILS'}, to {difference:.1g}\n{report[0]}", flush=True)
    return passed


if __name__ == "__main__":
    if sys.argv[1:2] == ["--print"]:
        warnings.simplefilter("ignore")
        print(json.dumps([x for part in LIBRARIES[sys.argv[2]]() for x in np.ravel(part).tolist()]))
    else:
        verdicts = [compare(name) for name in sys.argv[1:] or LIBRARIES]
        sys.exit(not all(verdicts))
