"""Models for tables as they are read, with text, dates and gaps, and with nothing to tune.

`TabularRegressor` and `TabularClassifier` learn a warp of each column, and then fit a kernel
machine under the resulting `kernelcore.kernels.Tabular`.
"""

from kernelcore.tabular._cells import Cells
from kernelcore.tabular._classifier import TabularClassifier
from kernelcore.tabular._regressor import TabularRegressor

# Saved models hold this class too, and find it here by name.
_SAVED = (Cells,)

__all__ = ["TabularClassifier", "TabularRegressor"]
