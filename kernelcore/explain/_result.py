"""The result of `shapley_values`."""

import importlib
from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from kernelcore._validation.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class ShapleyValues:
    """The contribution of each column to a model's output for each query.

    `base_values + values.sum(axis=1)` is that output. A model with a single output has no axis for
    it.

    Attributes
    ----------
    values : ndarray of shape (n_queries, n_features) or (n_queries, n_features, n_outputs)
        The Shapley values.
    base_values : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        The mean output over the background, which is the same for every query.
    standard_errors : ndarray of the same shape as `values`
        The standard errors of sampled values. They are zero for exact ones.
    data : ndarray or sparse matrix of shape (n_queries, n_features)
        The queries.
    feature_names : list of str or None
        The names of the columns, if they have any.
    output_names : list of str or None
        The class, the pair of classes or the target of each output, if there is an axis for them.

    Examples
    --------
    >>> import kernelcore as kc
    >>> model = kc.SVC(kernel="linear").fit([[-1, 0], [1, 0]], ["no", "yes"])
    >>> kc.explain.shapley_values(model, [[3, 5]], background=[[0, 0]])
    ShapleyValues(1 query, 2 features, exact)
    """

    values: Array
    base_values: Array
    standard_errors: Array
    data: Any
    feature_names: list[str] | None
    output_names: list[str] | None

    def __repr__(self) -> str:
        count, features = self.values.shape[:2]
        outputs = f"{len(self.output_names)} outputs, " if self.output_names else ""
        error = self.standard_errors.max()
        accuracy = f"standard errors up to {error:.2g}" if error else "exact"
        queries = "1 query" if count == 1 else f"{count} queries"
        return f"ShapleyValues({queries}, {features} features, {outputs}{accuracy})"

    def to_shap(self) -> Any:
        """Convert the values for the plots of SHAP.

        Returns
        -------
        shap.Explanation
            The same values, with the standard errors as its `error_std`.

        Raises
        ------
        ImportError
            If SHAP is not installed.
        """
        try:
            shap = importlib.import_module("shap")
        except ImportError as error:
            raise ImportError("to_shap needs SHAP: pip install shap") from error
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data.toarray() if sp.issparse(self.data) else self.data,
            feature_names=self.feature_names or [f"x{j}" for j in range(self.values.shape[1])],
            output_names=self.output_names,
            error_std=self.standard_errors,
        )
