"""The results of the tests, which print as sentences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from kernelcore._base.expansion import KernelExpansion
from kernelcore._validation.samples import as_collection
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.stats._samples import Reader

_LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class _Result:
    statistic: float
    pvalue: float
    n_permutations: int
    ignored_columns: list[Any]

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    def __getitem__(self, position: int) -> float:
        return tuple(self)[position]

    def _sentence(self, rejection: str, otherwise: str) -> str:
        evidence = f"p = {self.pvalue:.3g} from {self.n_permutations:,} permutations"
        verdict = rejection if self.pvalue <= _LEVEL else otherwise
        names = ", ".join(map(repr, self.ignored_columns))
        rest = f" Text that hardly ever repeats was left out: {names}." * bool(names)
        return f"At the {_LEVEL:.0%} level, {verdict} ({evidence}).{rest}"


@dataclass(frozen=True, eq=False, repr=False)
class MMDResult(_Result):
    """The result of `mmd_test`. It unpacks as `statistic, pvalue`.

    Attributes
    ----------
    statistic : float
        The squared distance between the two samples' means in the feature space of `kernel`.
    pvalue : float
        The p-value of the whole test, with all its kernels.
    n_permutations : int
        The number of permutations behind it.
    ignored_columns : list
        The columns of text that were left out, because their values hardly ever repeat.
    kernel : Kernel
        The kernel under which the samples differ most clearly.

    Examples
    --------
    >>> from kernelcore.stats import mmd_test
    >>> result = mmd_test([0, 1, 2, 3] * 5, [0, 1, 9, 9] * 5, random_state=0)
    >>> (result.witness([2.5, 9]) > 0).tolist()
    [True, False]
    """

    kernel: Kernel
    _witness: KernelExpansion
    _read: Reader

    def witness(self, X: Samples) -> Array:
        """Evaluate the witness function, which shows where the two samples differ.

        Parameters
        ----------
        X : samples
            Any samples of the kind that was tested, such as one of the two samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            The mean kernel value with the first sample, less that with the second. It is positive
            where the first is denser, and negative where the second is.
        """
        # A copy has the packed samples, which could not be pickled with the result.
        return replace(self._witness)(as_collection(self._read(X)))[:, 0]

    def __repr__(self) -> str:
        return self._sentence("the two samples differ", "the two samples show no difference")


@dataclass(frozen=True, eq=False, repr=False)
class HSICResult(_Result):
    """The result of `hsic_test`. It unpacks as `statistic, pvalue`.

    Attributes
    ----------
    statistic : float
        `trace(K H L H) / n^2`, where `K` and `L` are the Gram matrices of `kernels` and `H` centres
        them.
    pvalue : float
        The p-value of the whole test, with all its kernels.
    n_permutations : int
        The number of permutations behind it.
    ignored_columns : list
        The columns of text that were left out, because their values hardly ever repeat.
    kernels : tuple of (Kernel, Kernel)
        The kernels on `X` and on `Y` under which the dependence is clearest.

    Examples
    --------
    >>> from kernelcore.stats import hsic_test
    >>> statistic, pvalue = hsic_test(range(-15, 15), [x * x for x in range(-15, 15)])
    >>> pvalue < 0.01
    True
    """

    kernels: tuple[Kernel, Kernel]

    def __repr__(self) -> str:
        return self._sentence("X and Y depend on each other", "X and Y show no dependence")
