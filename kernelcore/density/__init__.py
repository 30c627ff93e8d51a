"""Estimates of a probability density."""

from kernelcore.density._estimator import KernelDensity

__all__ = ["KernelDensity"]
