"""Kernels on vectors, strings and graphs, and their algebra.

A kernel object `k` can be the `kernel` of any learner, and `k(X, Y)` returns its Gram matrix.
`Kernel` describes what all kernels have in common.

- On rows of numbers: `Linear`, `Polynomial`, `RBF`, `Laplacian`, `Matern`, `RationalQuadratic`,
  `Periodic`, `Chi2` and `Sigmoid`.
- On bits and counts, such as molecular fingerprints: `Tanimoto`.
- On tables with text, dates and gaps: `Tabular`.
- On strings: `Spectrum`, `Mismatch`, `Subsequence`, `WeightedDegree` and `GappedKmer`.
- On time series: `GlobalAlignment`.
- On graphs: `WeisfeilerLehman`, `ShortestPath` and `RandomWalk`.
- On samples of any kind: `Constant`, `White`, and `Custom` and `Outer`, which take a function of
  yours.
- Built from other kernels by operators and methods: `Sum`, `Product`, `Scaled`, `Power`, `Exp`,
  `Normalized`, `Composed` and `OnColumns`.
- For Gaussian processes: `Bounded` limits or fixes each `Hyperparameter` of a kernel.

`Kernel` and `BlockKernel` are the only public base classes. Every kernel is an instance of
`Kernel`. To write a kernel of your own as a class, subclass `BlockKernel`.
"""

from kernelcore._validation.tables import NamedArray
from kernelcore.kernels._bounded import Bounded
from kernelcore.kernels._dna import GappedKmer, WeightedDegree
from kernelcore.kernels._expressions import Constant, Exp, Normalized, Power, Product, Scaled, Sum
from kernelcore.kernels._functions import BlockKernel, Custom, Outer, Pairwise, Precomputed
from kernelcore.kernels._graph import RandomWalk, ShortestPath, WeisfeilerLehman
from kernelcore.kernels._graph_input import AttributedGraph
from kernelcore.kernels._hyperparameters import Hyperparameter
from kernelcore.kernels._input_maps import Composed, OnColumns
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._noise import White
from kernelcore.kernels._operator import GramOperator
from kernelcore.kernels._series import GlobalAlignment
from kernelcore.kernels._string import Mismatch, Spectrum, Subsequence
from kernelcore.kernels._tabular.encoding import TableEncoding
from kernelcore.kernels._tabular.kernel import Tabular
from kernelcore.kernels._tabular.warped import WarpedKernel
from kernelcore.kernels._tanimoto import Tanimoto
from kernelcore.kernels._translated import Translated
from kernelcore.kernels._vector import (
    RBF,
    AdditiveChi2,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    Sigmoid,
)

# Saved models hold these classes too, and find them here by name.
_SAVED = (
    AdditiveChi2,
    AttributedGraph,
    NamedArray,
    Pairwise,
    Precomputed,
    TableEncoding,
    Translated,
    WarpedKernel,
)

__all__ = [
    "RBF",
    "BlockKernel",
    "Bounded",
    "Chi2",
    "Composed",
    "Constant",
    "Custom",
    "Exp",
    "GappedKmer",
    "GlobalAlignment",
    "GramOperator",
    "Hyperparameter",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Mismatch",
    "Normalized",
    "OnColumns",
    "Outer",
    "Periodic",
    "Polynomial",
    "Power",
    "Product",
    "RandomWalk",
    "RationalQuadratic",
    "Scaled",
    "ShortestPath",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Sum",
    "Tabular",
    "Tanimoto",
    "WeightedDegree",
    "WeisfeilerLehman",
    "White",
]
