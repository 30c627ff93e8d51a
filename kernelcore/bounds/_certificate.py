"""The results of `certify`, and their text and HTML reports."""

import html
import math
from dataclasses import dataclass
from typing import Any

from kernelcore._persistence.names import PickledByName
from kernelcore.bounds._constant import compare_with_constant

_UNCHECKED = (
    "These rows could not be checked against the model's training rows, because it keeps no full "
    "record of them. If it has seen any of them, what follows is void."
)


@dataclass(frozen=True)
class Bound(PickledByName):
    """The bound that one theorem gives, as a part of a `Certificate`.

    Attributes
    ----------
    name : str
        The theorem: "sample compression", "PAC-Bayes", "margin, radius form",
        "margin, trace form" or "held-out data".
    value : float
        The upper bound on the probability of the certificate's event. It can exceed 1.
    delta : float
        The probability with which this bound may fail: its part of the certificate's `delta`.
    terms : dict of str to float
        The quantities from which `value` was computed. The keys depend on the theorem.

        - Sample compression has "k", the size of the compression set, and "m", the number of
          samples.
        - PAC-Bayes has "Gibbs loss", the training error of the Gibbs classifier; "Gibbs bound",
          the bound on its true error, which is half of `value`; "mu", the norm of the posterior's
          mean; and "c", the constant feature that stands for the intercept.
        - The margin bounds have "loss", "complexity" and "confidence", which add up to `value`;
          "rho", the margin at which the loss was measured; and "c", as above.
        - Held-out data has "errors", the number of errors, and "m", the number of samples.

    See Also
    --------
    Certificate : Holds one `Bound` for each theorem that applies.
    """

    name: str
    value: float
    delta: float
    terms: dict[str, float]


@dataclass(frozen=True)
class Certificate(PickledByName):
    """A bound on a fitted model's error, with the theorems and assumptions behind it.

    `certify` returns it. With probability at least `1 - delta` over the draw of the samples,
    `event` on new data is at most `error_bound`. The property `best` gives the theorem behind that
    number, and `is_vacuous` tells whether it is of any use. `print` shows a summary, a table of
    the bounds and the assumptions; a notebook shows the same as HTML.

    Attributes
    ----------
    bounds : tuple of Bound
        One bound for each theorem that applies. The sum of their deltas, times `n_candidates`, is
        `delta`, so that they all hold at once.
    delta : float
        The probability with which the certificate may fail.
    n_candidates : int
        The number of models among which this one was chosen. On training data, it includes the
        size of a search's grid as a factor.
    n_samples : int
        The number of samples that `certify` was given.
    training_error : float
        The fraction of those samples that are misclassified or, for a regressor, outside the
        tube. If `held_out` is True, this is the error on the held-out samples.
    held_out : bool
        Whether the samples were held out, and not the training data.
    event : str
        What is bounded: "the error" or "the share of targets outside the tube".
    rule : str
        The decision rule that the bound covers, in words. It is not always `predict`.
    classes : tuple
        The class labels. It is empty for a regressor, and for a model without `classes_`.
    assumptions : tuple of str
        The conditions under which the bound holds, one sentence each.
    overlap_unchecked : bool
        True if the samples were given as held out, and the model has no record of its training
        samples to check that against. The report then says so first.
    n_shared : int or None
        The number of held-out samples whose hash, which is taken in float32, matches that of a
        training sample. Duplicates in the data do. None if they were not compared. In an ensemble,
        it is the greatest number for any member.
    constant_answer : label, float or None
        The single prediction that makes the fewest errors on the samples that `certify` was given.
    constant_error : float or None
        Its error on them, which is an observation and no bound. Both are None in a certificate
        that was pickled without them.

    See Also
    --------
    certify : Computes a certificate.
    kernelcore.plot.certificate : Draws one as a bar chart.
    """

    bounds: tuple[Bound, ...]
    delta: float
    n_candidates: int
    n_samples: int
    training_error: float
    held_out: bool
    event: str
    rule: str
    classes: tuple[Any, ...]
    assumptions: tuple[str, ...]
    overlap_unchecked: bool = False
    n_shared: int | None = None
    constant_answer: Any = None
    constant_error: float | None = None

    @property
    def best(self) -> Bound:
        """The `Bound` in `bounds` that has the least value."""
        return min(self.bounds, key=lambda bound: bound.value)

    @property
    def error_bound(self) -> float:
        """The certified bound, as a float: `best.value`, or 1 if that is less."""
        return min(self.best.value, 1.0)

    @property
    def is_vacuous(self) -> bool:
        """Whether the bound promises nothing, or for a classifier no more than a random guess.

        It is True if `error_bound` is at least `1 - 1 / len(classes)` or, with fewer than two
        `classes`, if it is 1.
        """
        return self._is_vacuous(self.error_bound)

    def __str__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        assumptions = [f"- {line}" for line in self.assumptions]
        return "\n".join([*self._summary(), "", *table, "", "It assumes:", *assumptions])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Any) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        head, *body = self._rows()
        rows = "".join(f"<tr>{tagged('td', row)}</tr>" for row in body)
        return (
            f"{tagged('p', self._summary())}<table><tr>{tagged('th', head)}</tr>{rows}</table>"
            f"<p>It assumes:</p><ul>{tagged('li', self.assumptions)}</ul>"
        )

    def _is_vacuous(self, value: float) -> bool:
        return value >= (1 - 1 / len(self.classes) if len(self.classes) > 1 else 1)

    def _summary(self) -> list[str]:
        shown = ", ".join(map(str, self.classes[:8])) + ", ..." * (len(self.classes) > 8)
        promise = (
            f"With {100 * (1 - self.delta):.10g}% confidence, {self.event} on new data is at most "
            f"{_percent(self.error_bound)} ({self.best.name})."
        )
        if self.is_vacuous:
            promise += " This bound is vacuous."
        kind = "held-out" if self.held_out else "training"
        seen = f"On the {self.n_samples} {kind} samples it is {self.training_error:.1%}."
        if self.n_shared is not None:
            seen += f" {self.n_shared} of them match the model's record of its training samples."
        rule = f"It covers {self.rule}" + (f", for the classes {shown}." if self.classes else ".")
        rival = compare_with_constant(self.constant_answer, self.constant_error, self.error_bound)
        return [_UNCHECKED] * self.overlap_unchecked + [promise, seen, *rival, rule]

    def _rows(self) -> list[list[str]]:
        rows = [["theorem", "bound", "delta", "terms"]]
        for bound in self.bounds:
            value = _percent(bound.value) + " (vacuous)" * self._is_vacuous(bound.value)
            terms = ", ".join(f"{name} {_number(term)}" for name, term in bound.terms.items())
            rows.append([bound.name, value, f"{bound.delta:.3g}", terms])
        return rows


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.3g}"


def _percent(value: float) -> str:
    """Format a percentage, rounded up so that the printed value is still an upper bound."""
    return f"{math.ceil(1000 * value) / 10:.1f}%"
