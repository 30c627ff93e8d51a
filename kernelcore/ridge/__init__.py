"""Kernel ridge regression: exact, cross-validated, and on landmarks."""

from kernelcore.ridge._exact import KernelRidge
from kernelcore.ridge._landmark_ridge import NystroemRidge
from kernelcore.ridge._nystroem import Nystroem
from kernelcore.ridge._search import KernelRidgeCV

__all__ = ["KernelRidge", "KernelRidgeCV", "Nystroem", "NystroemRidge"]
