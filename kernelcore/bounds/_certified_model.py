"""The result of `certified_fit`, and its report."""

from dataclasses import dataclass
from typing import Any

from kernelcore._persistence.names import PickledByName
from kernelcore._validation.types import Array
from kernelcore.bounds._certificate import _percent
from kernelcore.bounds._constant import compare_with_constant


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
        by more than `tolerance`. With groups, it is on the share of errors within a new group, on
        average over groups.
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
    class_bounds : dict or None
        With `per_class=True`, a bound on the error of each class in `y`. They hold together with
        `error_bound`. With groups, a class's error is the share of its samples in a new group that
        are misclassified, on average over the groups that have the class.
    n_groups : int or None
        The number of groups among the labelled samples, or None without `groups`.
    constant_answer : label, tuple of labels, float or None
        The single prediction that makes the fewest errors on the labelled samples.
    constant_error : float or None
        Its error on them, which is an observation and no bound. With groups, each group counts
        equally. Both are None for a regressor with several targets, and in a result that was
        pickled without them.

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
    class_bounds: dict[Any, float] | None = None
    n_groups: int | None = None
    constant_answer: Any = None
    constant_error: float | None = None

    def __repr__(self) -> str:
        event, share = "misclassifies", f"at most {_percent(self.error_bound)} of new samples"
        draws, meaning = "samples", []
        if self.n_groups:
            draws = "groups"
            share = f"at most {_percent(self.error_bound)} of a new group's samples, on average"
            meaning = [
                f"Each group counts equally, whatever its size, and {self.n_groups:,} were given. "
                "The error over the pooled samples of new groups is not bounded."
            ]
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
        caveat = f" That promises nothing; more {draws} would help." * (self.error_bound == 1)
        lines = [
            f"With {100 * (1 - self.delta):.10g}% confidence, this {type(self.model).__name__} "
            f"{event} {share}.{caveat}",
            *meaning,
            *compare_with_constant(self.constant_answer, self.constant_error, self.error_bound),
            *self._class_lines(),
            f"The promise is about .model, which was fitted on {fitted_on}. Do not fit it again.",
            f"It comes from {evidence}.",
            f"It assumes that old and new {draws} are independent draws from one distribution,",
            f"that the estimator was chosen {chosen},",
            "that no part of it was fitted to them beforehand,",
            f"and that this is not the best of {rivals} seeds or methods.",
        ]
        return "\n".join(lines)

    def _class_lines(self) -> list[str]:
        if self.class_bounds is None:
            return []
        average = ", on average over the new groups that have the class" * bool(self.n_groups)
        lines = [f"With the same confidence, all of these hold together with that bound{average}:"]
        for label, bound in self.class_bounds.items():
            error = _percent(bound)
            promise = f"error at most {error}, recall at least {100 - float(error[:-1]):.1f}%"
            if bound == 1:
                promise = "no promise; it is too rare among the samples, or too often misclassified"
            lines.append(f"- class {label!r}: {promise}.")
        return lines
