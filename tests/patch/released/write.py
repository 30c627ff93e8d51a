"""The script with which release 528f755 wrote models.pickle. Do not run it with a later one."""

import pickle
from importlib import import_module

import numpy as np

import kernelcore as kc

MODULES = dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"], "svm") | {
    "KernelRidge": "kernel_ridge",
    "Nystroem": "kernel_approximation",
    "KernelPCA": "decomposition",
    "GaussianProcessRegressor": "gaussian_process",
}
PARAMETERS = {
    "KernelRidge": {"kernel": "rbf"},
    "Nystroem": {"n_components": 4, "random_state": 0},
    "KernelPCA": {"n_components": 2, "kernel": "rbf"},
}
X = np.random.default_rng(0).normal(size=(18, 3))
y = np.arange(18) % 3


def namesake(name):
    return getattr(import_module(f"sklearn.{MODULES[name]}"), name)


def case(model):
    model.fit(X, y)
    return model, getattr(model, "transform" if hasattr(model, "transform") else "predict")(X + 0.1)


cases = {("theirs", name): case(namesake(name)(**PARAMETERS.get(name, {}))) for name in MODULES}
kc.patch_sklearn()
for name in MODULES:
    subclass = type(f"My{name}", (namesake(name),), {"__module__": "__main__"})
    globals()[f"My{name}"] = subclass
    cases["ours", name] = case(namesake(name)(**PARAMETERS.get(name, {})))
    cases["subclass", name] = case(subclass(**PARAMETERS.get(name, {})))
    cases["subclass", name][0].note = "an attribute of the user's"
cases["intercept", "KernelRidge"] = case(globals()["MyKernelRidge"](fit_intercept=True))
with open("models.pickle", "wb") as file:
    pickle.dump(
        ((X + 0.1).tolist(), {key: pickle.dumps(value) for key, value in cases.items()}), file
    )
