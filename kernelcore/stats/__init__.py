"""Permutation tests under any kernel: do two samples differ, and are two variables related?

Both need rows that are exchangeable, such as independent draws. Those of a time series are not.
"""

from kernelcore.stats._hsic import hsic_test
from kernelcore.stats._mmd import mmd_test
from kernelcore.stats._results import HSICResult, MMDResult

__all__ = ["HSICResult", "MMDResult", "hsic_test", "mmd_test"]
