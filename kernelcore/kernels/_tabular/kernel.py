"""The public kernel on raw tables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation.raw_columns import split_columns
from kernelcore._validation.references import References, derived_from, samples_of
from kernelcore._validation.types import Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._printing import as_text
from kernelcore.kernels._tabular.encoding import TableEncoding
from kernelcore.kernels._tabular.survey import positions_of, survey
from kernelcore.kernels._tabular.warped import WarpedKernel


@with_descriptions(KERNEL_DESCRIPTIONS)
class Tabular(Kernel):
    """A kernel on the rows of a table with numbers, text, dates and gaps.

    It is `s exp(-|u(x) - u(z)|_1) + (1 - s) Matern32(|w(x) - w(z)|_2)`. The maps `u` and `w` take
    each number through a rising function, and give each frequent level of a category, and each
    column's gaps, a coordinate of their own. A date gives its time, weekday, day of the year and
    hour. The table is read as `kernelcore.TabularRegressor` describes, and `k(x, x) = 1`.

    The `kernel_` of a `TabularRegressor` or `TabularClassifier` has learned those maps from a
    target, and keeps them in any other learner. A new `Tabular()` weighs all columns alike. The
    learner that holds it fixes its encoding from the training rows.

    {evaluation}

    Parameters
    ----------
    categorical : list of str or int, default=None
        The names or positions of columns that are categories whatever their type, such as numeric
        codes.
    encoding : object, default=None
        The kinds, knots and levels of the columns, which a fit sets. With None, `k(X)` takes them
        from `X`, and two different tables cannot be compared.
    warps : object, default=None
        The learned weights, which a table model sets beside its `encoding`.

    See Also
    --------
    kernelcore.TabularRegressor : Learns this kernel, and predicts with it.
    OnColumns : Gives some columns a kernel of their own, such as one on strings.

    Examples
    --------
    >>> import kernelcore as kc
    >>> rows = [[1.5, "red"], [None, "red"], [2.0, "red"], [9, "blue"], [8, "blue"], [7, "blue"]]
    >>> model = kc.SVC(kernel=kc.kernels.Tabular()).fit(rows, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[8.5, "green"], [None, "red"]])
    array([1, 0])
    """

    _traits = Traits(is_thread_safe=True)

    def __init__(
        self,
        categorical: Any = None,
        encoding: TableEncoding | None = None,
        warps: WarpedKernel | None = None,
    ) -> None:
        self.categorical = categorical
        self.encoding = encoding
        self.warps = warps

    def __repr__(self) -> str:
        if isinstance(self.encoding, TableEncoding):
            state = "fixed" if self.warps is None else "learned"
            return f"Tabular(<{state} on {len(self.encoding.kinds)} columns>)"
        return f"Tabular({'' if self.categorical is None else as_text(self.categorical)})"

    @property
    def _data_defaults(self) -> Mapping[str, Callable[[Samples], Any]]:  # type: ignore[override]
        return {"encoding": self._survey}

    def _survey(self, X: Samples) -> TableEncoding:
        table = split_columns(X, with_types=True)
        return survey(table, self.categorical, np.ones(table.n_rows))[0]

    def _max_diagonal(self) -> float:
        return 1.0

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        X = samples_of(X)
        if self.encoding is None and Y is not None and samples_of(Y) is not X:
            raise ValueError(
                "A new Tabular() has no encoding by which to compare two tables. Give it to a "
                "learner, and use the kernel_ of that learner once it is fitted."
            )
        if Y is None:
            encoding, warps = self._maps(X)
            return warps._bind(encoding(X), None)

        def right_side(table: Samples) -> tuple[TableEncoding, WarpedKernel, References]:
            encoding, warps = self._maps(table)
            return encoding, warps, References(encoding(table))

        encoding, warps, right = derived_from(Y, self, right_side)
        return warps._bind(encoding(X), right)

    def _maps(self, X: Samples) -> tuple[TableEncoding, WarpedKernel]:
        """Check the parameters, and supply those that are None."""
        encoding = self._survey(X) if self.encoding is None and not self.warps else self.encoding
        if not (
            isinstance(encoding, TableEncoding) and isinstance(self.warps, WarpedKernel | None)
        ):
            raise ValueError("encoding and warps must be None, or those of a fitted kernel_.")
        if not positions_of(self.categorical, encoding.labels()) <= encoding.levels.keys():
            raise ValueError("categorical cannot change a fixed encoding. Use a new Tabular().")
        return encoding, self.warps or WarpedKernel.unlearned(encoding)
