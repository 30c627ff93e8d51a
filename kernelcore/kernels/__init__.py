"""Kernels as objects: `k(X, Y)`, `k.diag(X)` and `k.operator(X, Y)`."""

from kernelcore.kernels._base import Kernel
from kernelcore.kernels._operator import GramOperator
from kernelcore.kernels._vector import RBF, Linear, Polynomial, Sigmoid

__all__ = ["RBF", "GramOperator", "Kernel", "Linear", "Polynomial", "Sigmoid"]
