"""The data and estimators that the tests of the expansion and of its cache both use."""

import numpy as np
import scipy.sparse as sp

import kernelcore as kc


def problem(classes=3, rows=330, features=7, form="dense"):
    rng = np.random.default_rng(0)
    y = np.arange(rows + 300) % classes
    X = rng.normal(size=(len(y), features)) + 0.7 * rng.normal(size=(classes, features))[y]
    if form == "sparse":
        X = sp.csr_array(X * (rng.random(X.shape) < 6 / features))
    X = X.astype(np.float32) if form == "float32" else X
    return X[:rows], y[:rows], X[rows:]


MODELS = {
    "SVC": lambda **p: kc.SVC(**p),
    "SVR": lambda **p: kc.SVR(**p),
    "OneClassSVM": lambda **p: kc.OneClassSVM(**p),
    "KernelRidge": lambda **p: kc.KernelRidge(**p),
    "KernelPCA": lambda **p: kc.KernelPCA(3, **p),
}


def prediction_method(model):
    names = ("transform", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))
