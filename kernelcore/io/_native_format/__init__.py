"""The library's own file format for estimators and kernels."""

from kernelcore.io._native_format.container import load, save

__all__ = ["load", "save"]
