"""A kernel with bounds on its hyperparameters."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._hyperparameters import Hyperparameter
from kernelcore.kernels._input_maps import _Transparent
from kernelcore.kernels._kernel import Kernel


@with_descriptions(KERNEL_DESCRIPTIONS)
class Bounded(_Transparent):
    """A kernel whose hyperparameters a Gaussian process keeps within bounds, or leaves fixed.

    Its values are those of `kernel`, and the other learners do not read the bounds.

    {evaluation}

    Parameters
    ----------
    kernel : Kernel
        The inner kernel. Its parameters are addressed as `kernel__gamma` and so on.
    bounds : (float, float), "fixed" or dict, default="fixed"
        The least and the greatest value of every hyperparameter of `kernel`, both above 0, or
        "fixed" to learn none of them. A dict gives a pair or "fixed" for some of the names in
        `kernel.hyperparameters`. A hyperparameter that starts outside its bounds is moved to the
        nearer one. These bounds replace those of an inner `Bounded`, but only a dict can free what
        that has fixed.

    See Also
    --------
    Hyperparameter : An entry of `Kernel.hyperparameters`.

    Examples
    --------
    >>> from kernelcore.kernels import Bounded, Periodic
    >>> yearly = Bounded(Periodic(period=365.25), {"period": "fixed", "length_scale": (0.1, 10)})
    >>> [(each.name, each.bounds) for each in yearly.hyperparameters]
    [('kernel__length_scale', (0.1, 10.0)), ('kernel__period', 'fixed')]
    """

    def __init__(self, kernel: Kernel, bounds: Any = "fixed") -> None:
        self.kernel = kernel
        self.bounds = bounds

    def _hyperparameters(self) -> Iterator[Hyperparameter]:
        inner = list(self._inner._hyperparameters())
        names = [each.name for each in inner]
        if isinstance(self.bounds, Mapping):
            by_name = {name: _check_bounds(bounds) for name, bounds in self.bounds.items()}
        else:
            free = [each.name for each in inner if each.bounds != "fixed"]
            by_name = dict.fromkeys(free, _check_bounds(self.bounds))
        if unknown := [name for name in by_name if name not in names]:
            raise ValueError(f"{self.kernel!r} has no hyperparameter {unknown[0]!r}, only {names}.")
        for each in inner:
            is_positive = each.value is None or np.max(each.value) > 0
            bounds = by_name.get(each.name, each.bounds) if is_positive else each.bounds
            yield replace(each, name=f"kernel__{each.name}", bounds=bounds)


def _check_bounds(bounds: Any) -> Any:
    if isinstance(bounds, str) and bounds == "fixed":
        return bounds
    if not isinstance(bounds, tuple | list | np.ndarray) or np.shape(bounds) != (2,):
        raise ValueError(f'bounds must be a pair (low, high) or "fixed"; got {bounds!r}.')
    low = check.real("The lower bound", bounds[0], above=0)
    return low, check.real("The upper bound", bounds[1], at_least=low)
