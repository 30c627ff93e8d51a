"""The accelerator of `KernelDensity.score_samples`, through which `score` goes too."""

import copy
import math
from typing import Any

import numpy as np
from sklearn.neighbors import BallTree, KDTree, KernelDensity
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from kernelcore._patch import costs
from kernelcore._patch.samples import require_numpy
from kernelcore._patch.wrapper import decline_if
from kernelcore._runtime.acceleration import unaccelerated
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.density._bandwidth import checked_bandwidth
from kernelcore.density._means import KernelMeans
from kernelcore.density._profiles import PROFILES

# scikit-learn subtracts its bounds from a running total, which leaves an error of about 1e-14 in
# the kernel's mean. Below this logarithm of that mean, only its own code gives its answer.
_TAIL = math.log(1e-8)
# This many queries show whether most lie in the tails.
_N_PROBES = 16


def score_samples(model: Any, X: Any) -> Array:
    tree, profile = model.tree_, PROFILES[model.kernel]
    decline_if(profile.values is not None, "the kernel is compact, which suits scikit-learn's tree")
    decline_if(model.atol or model.rtol, "atol or rtol asks for scikit-learn's approximation")
    decline_if(type(tree) not in (KDTree, BallTree), "its tree is not scikit-learn's")
    costs.density(X, tree.data)
    kinds = {type(part).__name__ for part in tree.__getstate__()}
    decline_if("EuclideanDistance64" not in kinds, "the metric is not Euclidean")
    require_numpy(X)
    queries, rows = as_vectors(check_array(X, dtype=np.float64)), as_vectors(np.asarray(tree.data))
    decline_if(queries.shape[1] != rows.shape[1], "X has the wrong number of features")
    weights = np.ones(len(rows)) if tree.sample_weight is None else np.asarray(tree.sample_weight)
    decline_if(not weights.min() > 0, "scikit-learn warns of a weight of zero")
    bandwidth = checked_bandwidth(model.bandwidth_)
    means = KernelMeans(profile, bandwidth, rows, weights)
    probes = means.logarithms(queries[:: -(-len(queries) // _N_PROBES)])
    decline_if(np.mean(probes >= _TAIL) < 0.25, "the result depends on scikit-learn's rounding")
    logs = means.logarithms(queries)
    result = logs - profile.log_integral(bandwidth, rows.shape[1])
    if (in_tail := ~(logs >= _TAIL)).any():
        unnamed = copy.copy(model)
        vars(unnamed).pop("feature_names_in_", None)
        with unaccelerated():
            result[in_tail] = KernelDensity.score_samples(unnamed, queries[in_tail])
    validate_data(model, X, skip_check_array=True, reset=False)
    return result
