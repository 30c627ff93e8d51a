"""Kernel ridge regression."""

from kernelcore.ridge._exact import KernelRidge

__all__ = ["KernelRidge"]
