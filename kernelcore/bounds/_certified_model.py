"""The result of `certified_fit`, and its report."""

from dataclasses import dataclass
from typing import Any

from kernelcore._persistence.names import PickledByName
from kernelcore._validation.types import Array
from kernelcore.bounds._certificate import _percent


@dataclass(frozen=True, repr=False, eq=False)
class CertifiedModel(PickledByName):
    """A fitted model, with a bound on its error on new data.

    `certified_fit` returns it. With probability at least `1 - delta` over the draw of the samples,
    the error of `model` is at most `error_bound`. It prints as a few sentences that say so.

    Attributes
    ----------
    model : estimator
        The fitted model that the bound is about. Fitting it again voids the bound.
    error_bound : float
        The bound, from 0 to 1, on the probability of a wrong class or of a prediction that misses
        by more than `tolerance`.
    delta : float
        The probability with which the bound may fail.
    method : {"ladder", "holdout"}
        The construction that gave the bound.
    tolerance : float or None
        The greatest miss that is no error, or None for a classifier.
    training_indices : ndarray of int
        The positions in `X` of the samples on which `model` was fitted, in the order of that fit.
        With a precomputed kernel, these are the columns that its queries must have.
    n_samples : int
        The number of labelled samples.
    n_unlabelled : int
        The number of unlabelled samples.
    n_candidates : int
        The number of settings among which the estimator's were chosen.

    See Also
    --------
    certified_fit : Fits a model and computes its bound.
    """

    model: Any
    error_bound: float
    delta: float
    method: str
    tolerance: float | None
    training_indices: Array
    n_samples: int
    n_unlabelled: int
    n_candidates: int

    def __repr__(self) -> str:
        event, share = "misclassifies", f"at most {_percent(self.error_bound)} of new samples"
        if self.tolerance is not None:
            event = f"misses by more than {self.tolerance:g} on"
        fitted_on = f"{len(self.training_indices):,} of the {self.n_samples:,} samples"
        evidence = "a test on samples that were held out"
        if self.method == "ladder":
            evidence = "the ladder certificate, which scores several fits on samples they left out"
        if self.n_unlabelled:
            fitted_on = f"all {self.n_samples:,} labelled samples"
            evidence += f", and from a comparison on {self.n_unlabelled:,} unlabelled ones"
        chosen, rivals = "without looking at these samples", "several"
        if self.n_candidates > 1:
            chosen = f"among {self.n_candidates} candidates that were fixed beforehand"
            rivals = "further"
        caveat = " That promises nothing; more samples would help." * (self.error_bound == 1)
        lines = [
            f"With {100 * (1 - self.delta):.10g}% confidence, this {type(self.model).__name__} "
            f"{event} {share}.{caveat}",
            f"The promise is about .model, which was fitted on {fitted_on}. Do not fit it again.",
            f"It comes from {evidence}.",
            "It assumes that old and new samples are independent draws from one distribution,",
            f"that the estimator was chosen {chosen},",
            "that no part of it was fitted to them beforehand,",
            f"and that this is not the best of {rivals} seeds or methods.",
        ]
        return "\n".join(lines)
