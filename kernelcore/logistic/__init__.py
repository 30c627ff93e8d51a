"""Kernel logistic regression."""

from kernelcore.logistic._classifier import KernelLogisticRegression

__all__ = ["KernelLogisticRegression"]
