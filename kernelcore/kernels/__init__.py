"""Kernels on vectors, strings and graphs, and their algebra."""

from kernelcore.kernels._algebra import Constant, Kernel
from kernelcore.kernels._functions import Custom, Outer
from kernelcore.kernels._graph import RandomWalk, ShortestPath, WeisfeilerLehman
from kernelcore.kernels._operator import GramOperator
from kernelcore.kernels._string import Mismatch, Spectrum, Subsequence
from kernelcore.kernels._vector import RBF, Chi2, Laplacian, Linear, Matern, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "Chi2",
    "Constant",
    "Custom",
    "GramOperator",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Mismatch",
    "Outer",
    "Polynomial",
    "RandomWalk",
    "ShortestPath",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "WeisfeilerLehman",
]
