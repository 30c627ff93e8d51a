"""Generalisation bounds for kernel machines, and certificates for fitted models.

`certify` bounds the error of a fitted model on new data, and is the place to start. The other
functions evaluate one theorem each, or compute the margins and norms that the theorems use. All
bounds on an error assume that the samples and new data are independent draws from one
distribution.
"""

from kernelcore.bounds._certificate import Bound, Certificate
from kernelcore.bounds._certify import certify
from kernelcore.bounds._counting import compression_bound, holdout_bound
from kernelcore.bounds._fitted_svm import margins, weight_norm
from kernelcore.bounds._margin import margin_bound, margin_trace_bound, samples_needed
from kernelcore.bounds._pac_bayes import pac_bayes_bound
from kernelcore.bounds._rademacher import (
    Estimate,
    empirical_rademacher,
    rademacher_bound,
    rademacher_radius_bound,
)

__all__ = [
    "Bound",
    "Certificate",
    "Estimate",
    "certify",
    "compression_bound",
    "empirical_rademacher",
    "holdout_bound",
    "margin_bound",
    "margin_trace_bound",
    "margins",
    "pac_bayes_bound",
    "rademacher_bound",
    "rademacher_radius_bound",
    "samples_needed",
    "weight_norm",
]
