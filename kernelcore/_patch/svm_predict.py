"""The predictions of scikit-learn's SVMs, from the attributes that it would pass to LIBSVM."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn.svm._base import BaseLibSVM
from sklearn.utils import gen_batches

from kernelcore._patch import costs
from kernelcore._patch.kernels import named_kernel, require_formula
from kernelcore._patch.wrapper import decline_if, require_inherited
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.svm import _pairs
from kernelcore.svm._pairwise_expansion import libsvm_expansion

# LIBSVM keeps each pairwise probability this far from 0 and 1.
_MIN_PROBABILITY = 1e-7
# It ends their coupling once the optimality condition holds to within this over the class count.
_COUPLING_TOL = 0.005
# The coupling works on batches of queries whose matrices have this many entries in all.
_BATCH_ENTRIES = 2**20


def decision_values(model: Any, X: Any) -> Array:
    expansion, queries = _expansion_for(model, X)
    return expansion(queries)


def predict(model: Any, X: Any) -> Array:
    if model._impl.endswith("svc"):
        expansion, queries = _expansion_for(model, X)
        return expansion.vote(queries).astype(np.float64)
    values = decision_values(model, X)[:, 0]
    return np.where(values > 0, 1.0, -1.0) if model._impl == "one_class" else values


def probabilities(model: Any, X: Any) -> Array:
    n_classes = len(model._n_support)
    expansion, queries = _expansion_for(model, X, n_classes)
    values = expansion(queries)
    result = np.empty((len(values), n_classes))
    for batch in gen_batches(len(values), max(1, _BATCH_ENTRIES // n_classes**2)):
        pairwise = expit(-(values[batch] * model._probA + model._probB))
        result[batch] = _couple(
            pairwise.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY).T, n_classes
        ).T
    return result


def _couple(pairwise: Array, n_classes: int) -> Array:
    """Minimise p'Qp subject to sum(p) = 1 for each query, which is a column here.

    This is Algorithm 2 of Wu, Lin and Weng (2004). It stops where LIBSVM does, which can be 0.005
    short of the minimum that our own classifiers find.
    """
    first, second = _pairs.pair_classes(n_classes)
    classes = np.arange(n_classes)
    r = np.zeros((n_classes, n_classes, pairwise.shape[1]))
    r[first, second], r[second, first] = pairwise, 1 - pairwise
    Q = -r * r.transpose(1, 0, 2)
    Q[classes, classes] = np.einsum("jtq,jtq->tq", r, r)
    p = np.full(r.shape[1:], 1 / n_classes)
    for _ in range(max(100, n_classes)):
        Qp = np.einsum("tjq,jq->tq", Q, p)
        unsolved = np.abs(Qp - (p * Qp).sum(axis=0)).max(axis=0) >= _COUPLING_TOL / n_classes
        if not unsolved.any():
            break
        for t in classes:
            step = unsolved * ((p * Qp).sum(axis=0) - Qp[t]) / Q[t, t]
            p[t] += step
            p, Qp = p / (1 + step), (Qp + step * Q[t]) / (1 + step)
    return p


def _expansion_for(model: Any, X: Any, n_coupled: int = 0) -> tuple[Any, Samples]:
    require_formula(model)
    vectors = model.support_vectors_
    decline_if(vectors.shape[0] == 0, "there are no support vectors")
    costs.svm_predict(X, vectors, model.kernel, n_coupled)
    require_inherited(model, BaseLibSVM, "_compute_kernel")
    decline_if(len(model.support_) != vectors.shape[0], "support_ and support_vectors_ disagree")
    kernel, rows = kernel_and_rows(model, X)
    dual_coef = model._dual_coef_.data if model._sparse else model._dual_coef_
    dual_coef = dual_coef.reshape(-1, vectors.shape[0])
    sizes = model._n_support if model._impl.endswith("svc") else model._n_support[:1]
    return libsvm_expansion(kernel, as_vectors(vectors), dual_coef, model._intercept_, sizes), rows


def kernel_and_rows(model: Any, X: Any) -> tuple[Kernel, Samples]:
    if sp.issparse(X):
        X.sort_indices()  # The original does this to the user's matrix too.
    rows = as_vectors(X)
    decline_if(rows.size != X.size, "X repeats an entry, and LIBSVM does not add the two")
    return named_kernel(model.kernel, model._gamma, model.degree, model.coef0), rows
