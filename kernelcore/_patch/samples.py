"""The validation of samples as scikit-learn does it, without a change to the estimator."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.utils import check_array

from kernelcore._patch.wrapper import decline_if


def require_numpy(X: Any) -> None:
    """Decline if scikit-learn would leave the samples in another library's array."""
    foreign = hasattr(X, "__dlpack__") and not (isinstance(X, np.ndarray) or sp.issparse(X))
    decline_if(foreign and sklearn.get_config()["array_api_dispatch"], "X is not NumPy's array")


def checked_rows(X: Any, *, sparse: bool = True, copy: bool = False) -> Any:
    require_numpy(X)
    return check_array(X, accept_sparse=sparse and "csr", copy=copy)
