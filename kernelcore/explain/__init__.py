"""Explanations of single predictions: Shapley values, and gradients in the features.

Both take a fitted SVM, ridge or logistic regression, or Gaussian process, also as the best model of
a search or at the end of a `Pipeline`. Shapley values also take the table models.
"""

from kernelcore.explain._gradients import gradients
from kernelcore.explain._result import ShapleyValues
from kernelcore.explain._shapley import shapley_values

__all__ = ["ShapleyValues", "gradients", "shapley_values"]
