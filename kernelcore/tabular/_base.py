"""What the two table models share: reading the table, the cells, and the columns' importances."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelcore._backends.placement import warn_that_it_stays
from kernelcore._base.estimator import Estimator
from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._persistence import fields
from kernelcore._runtime.progress import counting_bar
from kernelcore._runtime.slices import row_slices
from kernelcore._validation import parameters as check
from kernelcore._validation.raw_columns import RawTable
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Tabular
from kernelcore.kernels._tabular.encoding import TableEncoding
from kernelcore.kernels._tabular.survey import survey
from kernelcore.kernels._tabular.warped import WarpedKernel
from kernelcore.tabular._cells import Cells
from kernelcore.tabular._learning import Prior, Search, steps_for
from kernelcore.tabular._likelihoods import Likelihood

_MAX_EFFORT = 100
# The importances rest on this many pairs of rows.
_IMPORTANCE_ROWS = 800


def _is_learned(_: Any, kernel: Any) -> bool:
    return (
        isinstance(kernel, Tabular)
        and isinstance(kernel.encoding, TableEncoding)
        and isinstance(kernel.warps, WarpedKernel)
    )


class TabularModel(Estimator):
    """Base class of the models that have a kernel expansion for each cell of a table's rows."""

    categorical: Any
    effort: float
    random_state: Any
    verbose: Any
    kernel_: Tabular
    # The distinct encoded rows, and for each cell the coefficients and the intercept of each
    # function.
    _rows: Array
    _cells: Cells
    _coefficients: Array
    _intercepts: Array
    _declared_fields = fields.declare(
        kernel_=fields.value(should_be=("a learned Tabular kernel", _is_learned)),
        n_features_in_=fields.value(),
        feature_names_in_=fields.array("features", required=False),
        _rows=fields.numbers("n", "width"),
        _coefficients=fields.numbers("cells", "functions", "members"),
        _intercepts=fields.numbers("cells", "functions"),
        _cells=fields.value(
            should_be=(
                "the cells of the coefficients",
                lambda model, cells: (
                    isinstance(cells, Cells)
                    and np.shape(cells.members) == model._coefficients.shape[::2]
                ),
            )
        ),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    @property
    def column_kinds_(self) -> dict[Any, str]:
        """How each column was read, by its name or position."""
        encoding = self._encoding()
        return {
            label: "category" if j in encoding.levels else encoding.kinds[j]
            for j, label in enumerate(encoding.labels())
        }

    @property
    def ignored_columns_(self) -> list[Any]:
        """The columns that carry nothing, because they are empty, constant or identifiers."""
        encoding = self._encoding()
        return [encoding.labels()[j] for j in np.flatnonzero(~encoding.is_used())]

    @property
    def is_exact_(self) -> bool:
        """Whether the model is the exact one on all rows, and not made of overlapping cells."""
        check_is_fitted(self)
        return len(self._cells) == 1

    @property
    def feature_importances_(self) -> Array:
        """The share of each column in the variance of the predictions."""
        encoding, cache = self._encoding(), self._cache()
        if "importances" not in cache:
            rng, owners = np.random.default_rng(0), encoding.owners_of_values()
            first, second = self._rows[rng.integers(len(self._rows), size=(2, _IMPORTANCE_ROWS))]
            before, changes = self._outputs(first), np.zeros(len(encoding.kinds))
            for j in np.flatnonzero(encoding.is_used()):
                after = self._outputs(np.where(owners == j, second, first))
                changes[j] = np.sum((after - before) ** 2)
            cache["importances"] = changes / (changes.sum() or 1)
        return cache["importances"].copy()

    # The steps of a fit

    def _read(
        self, table: RawTable, sample_weight: ArrayLike | None
    ) -> tuple[TableEncoding, Array, Array]:
        """Set `_rows` to the distinct rows that have a weight, in sorted order.

        Return the encoding, the samples' weights, and the position of each sample in `_rows`. The
        model thus depends neither on the order of the samples, nor on whether one is repeated or
        has a weight.
        """
        check.real("effort", self.effort, above=0, at_most=_MAX_EFFORT)
        check.seed(self.random_state)
        check.verbosity(self.verbose)
        warn_that_it_stays(f"The fit of {type(self).__name__}")
        weights = as_weights(sample_weight, table.n_rows)
        if (weights != weights.round()).any() or weights.max() > 2**40:  # They are no counts.
            weights = weights / weights.max()
            weights /= weights[weights > 0].mean()
        encoding, columns = survey(table, self.categorical, weights)
        rows, positions = encoding.encode(columns, table.n_rows), np.zeros(table.n_rows, np.intp)
        self._rows, inverse = np.unique(rows[weights > 0], axis=0, return_inverse=True)
        positions[weights > 0] = inverse.ravel()
        self.n_features_in_ = len(table.columns)
        self.__dict__.pop("feature_names_in_", None)
        if table.names and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, object)
        return encoding, weights, positions

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _learn(
        self, encoding: TableEncoding, rows: Array, likelihood: Likelihood, rng: np.random.Generator
    ) -> Prior:
        """Learn the prior from some encoded rows, and set `kernel_`."""
        with self._bar("kernel", steps_for(self.effort), "step") as count:
            prior = Search(encoding, rows, likelihood).run(self.effort, rng, count)
        self.kernel_ = Tabular(encoding=encoding, warps=prior.kernel)
        return prior

    def _each_cell(
        self, n_functions: int, held_out: Array, rng: np.random.Generator, needed: Any = ()
    ) -> Iterator[tuple[int, Array, Array]]:
        """Make the cells, all of which hold the rows `needed`, and room for their coefficients.

        Yield each cell, its rows, and the places among those of the `held_out` rows in its core.
        """
        self._cells = cells = Cells.of(self._warps(), self._rows, np.array(needed, np.intp), rng)
        self._coefficients = np.zeros((len(cells), n_functions, cells.members.shape[1]))
        self._intercepts = np.zeros((len(cells), n_functions))
        cores = dict(cells.group(self._warps(), self._rows[held_out])) if len(held_out) else {}
        with self._bar("model", len(cells), "cell") as count:
            for cell, members in enumerate(cells.members):
                own = held_out[cores.get(cell, slice(0))]
                yield cell, members, np.flatnonzero(np.isin(members, own))
                count()

    def _bar(self, what: str, total: int, unit: str) -> AbstractContextManager[Callable[[], None]]:
        return counting_bar(self.verbose, f"{type(self).__name__}: {what}", total, unit)

    # Prediction

    def _encoding(self) -> TableEncoding:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        assert self.kernel_.encoding is not None
        return self.kernel_.encoding

    def _warps(self) -> WarpedKernel:
        assert self.kernel_.warps is not None
        return self.kernel_.warps

    def _encode(self, X: Samples) -> Array:
        return self._encoding()(X, type(self).__name__)

    def _cache(self) -> dict[Any, Any]:
        return get_or_build(self, (), None, dict)

    def _expansions(self, rows: Array) -> Iterator[tuple[int, KernelExpansion, Array]]:
        """Yield cells with their expansions, and the positions of the rows that each answers."""
        cache, kernel = self._cache(), self._warps()
        for cell, positions in self._cells.group(kernel, rows):
            if cell not in cache:
                samples = self._rows[self._cells.members[cell]]
                terms = self._coefficients[cell], self._intercepts[cell]
                cache[cell] = KernelExpansion(kernel, samples, *terms)
            for part in row_slices(len(positions), 16 * rows.shape[1] + 256):
                yield cell, cache[cell], positions[part]

    def _functions(self, rows: Array) -> Array:
        """Return the values of the expansions at encoded rows, with a column for each function."""
        values = np.empty((len(rows), self._intercepts.shape[1]))
        for _, expansion, positions in self._expansions(rows):
            values[positions] = expansion(rows[positions])
        return values

    def _outputs(self, rows: Array) -> Array:
        """Return what the importances measure."""
        return self._functions(rows)
