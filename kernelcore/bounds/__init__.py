"""Bounds on the error of kernel classifiers."""

from kernelcore.bounds._margin import margin_bound
from kernelcore.bounds._rademacher import rademacher_bound

__all__ = ["margin_bound", "rademacher_bound"]
