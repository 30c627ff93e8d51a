"""What `certify` returns, and how it prints."""

import html
import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Bound:
    """One theorem's value, the part of delta that it was given, and its terms."""

    name: str
    value: float
    delta: float
    terms: dict[str, float]


@dataclass(frozen=True)
class Certificate:
    """With probability 1 - `delta` over the samples, `event` has a chance of at most `error_bound`.

    Attributes:
        bounds: The candidates. Their deltas, times `n_candidates`, add up to `delta`.
        training_error: How often the event happened on the samples, held out or not.
        rule: The decision rule that the bound covers.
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

    @property
    def best(self) -> Bound:
        """The least of the candidates."""
        return min(self.bounds, key=lambda bound: bound.value)

    @property
    def error_bound(self) -> float:
        """Its value, or 1 if that is less."""
        return min(self.best.value, 1.0)

    @property
    def is_vacuous(self) -> bool:
        """Whether it promises nothing, or for a classifier no more than a random guess does."""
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
        return [
            f"With {100 * (1 - self.delta):.10g}% confidence, {self.event} on new data is at most "
            f"{_percent(self.error_bound)} ({self.best.name})."
            + " This bound is vacuous."
            * self.is_vacuous,
            f"On the {self.n_samples} {'held-out' if self.held_out else 'training'} samples it is "
            f"{self.training_error:.1%}.",
            f"It covers {self.rule}" + (f", for the classes {shown}." if self.classes else "."),
        ]

    def _rows(self) -> list[list[str]]:
        return [["theorem", "bound", "delta", "terms"]] + [
            [
                bound.name,
                _percent(bound.value) + " (vacuous)" * self._is_vacuous(bound.value),
                f"{bound.delta:.3g}",
                ", ".join(
                    f"{name} {value if isinstance(value, int) else f'{value:.3g}'}"
                    for name, value in bound.terms.items()
                ),
            ]
            for bound in self.bounds
        ]


def _percent(value: float) -> str:
    """Rounded up, so that what is printed is still a bound."""
    return f"{math.ceil(1000 * value) / 10:.1f}%"
