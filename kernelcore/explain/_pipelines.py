"""Which of a user's columns each column of a transformed table comes from."""

import copy
import re
from typing import Any

import numpy as np
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from kernelcore._validation.types import Array

SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
# Each output of these depends on one input, after which they name it. A subclass may differ.
_COLUMN_BY_COLUMN = (
    *SCALERS,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.SplineTransformer,
    preprocessing.TargetEncoder,
    impute.MissingIndicator,
    impute.SimpleImputer,
)


def sources_after(steps: list[Any], sources: Array) -> Array:
    """Given the user's column behind each input of the steps, return that behind each output."""
    for step in steps:
        sources = _sources(step, sources)
    return sources


def _sources(step: Any, sources: Array) -> Array:
    if step is None or step == "passthrough":
        return sources
    if isinstance(step, FrozenEstimator):
        return _sources(step.estimator, sources)
    if isinstance(step, Pipeline):
        return sources_after([each for _, each in step.steps], sources)
    if isinstance(step, FeatureUnion):
        parts = (each for _, each in step.transformer_list if each != "drop")
        return np.concatenate([_sources(each, sources) for each in parts])
    if isinstance(step, ColumnTransformer):
        return _of_column_transformer(step, sources)
    if isinstance(step, SelectorMixin):
        return sources[step.get_support()]
    if type(step) is preprocessing.FunctionTransformer and (
        step.func is None or (isinstance(step.func, np.ufunc) and not step.func.signature)
    ):
        return sources
    if type(step) in _COLUMN_BY_COLUMN:
        plain = copy.copy(step)
        vars(plain).pop("feature_names_in_", None)
        if isinstance(plain, preprocessing.OneHotEncoder):
            plain.feature_name_combiner = "concat"
        names = plain.get_feature_names_out([f"<{source}>" for source in sources])
        return np.array([re.findall(r"<(\d+)>", name)[0] for name in names], np.intp)
    raise ValueError(
        f"The step {type(step).__name__} is not known to work column by column, so the values "
        "cannot be traced back through it. Explain the steps after it, on the rows that it gives."
    )


def _of_column_transformer(step: Any, sources: Array) -> Array:
    found = np.empty(max(part.stop for part in step.output_indices_.values()), np.intp)
    names = list(getattr(step, "feature_names_in_", ()))
    is_left = np.ones(len(sources), bool)
    for name, transformer, columns in step.transformers_:
        # The remainder comes last. scikit-learn 1.6 warns if its list of columns is read.
        chosen = is_left.copy() if name == "remainder" else _positions(columns, names)
        is_left[chosen] = False
        if (part := step.output_indices_[name]).stop > part.start:
            own = sources[chosen]
            # Whatever is made of a single column, such as the words of a text, belongs to it.
            found[part] = own[0] if len(set(own)) == 1 else _sources(transformer, own)
    return found


def _positions(columns: Any, names: list[str]) -> Any:
    """Turn the names in one of a ColumnTransformer's selections into positions."""
    if isinstance(columns, slice):
        start, stop = columns.start, columns.stop
        start = names.index(start) if isinstance(start, str) else start
        return slice(start, names.index(stop) + 1 if isinstance(stop, str) else stop, columns.step)
    listed = np.atleast_1d(np.asarray(columns, object)).tolist()
    return [names.index(each) if isinstance(each, str) else each for each in listed]
