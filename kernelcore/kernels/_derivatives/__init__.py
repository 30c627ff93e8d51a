"""The derivatives of a Gram matrix with respect to the logarithms of its kernel's hyperparameters.

No derivative is stored whole. The lower triangle of the matrix is visited one panel of columns at
a time, and the core contracts each tile of a derivative with the caller's weights at once. So the
memory does not grow with the number of hyperparameters.

- `panel.py` has the contractions of a panel.
- `node.py` defines a node: a kernel bound to samples, which gives its operator and derivatives.
- `expressions.py` has the chain rule, and `formulas.py` asks the core's table for its slopes.
- `terms.py` describes a simple expression as a flat sum, for small matrices.
"""

from kernelcore.kernels._derivatives import expressions as expressions
from kernelcore.kernels._derivatives import formulas as formulas
from kernelcore.kernels._derivatives.node import Binding, LengthScale, Node, make_node
from kernelcore.kernels._derivatives.panel import Chain, Panel, matmul

__all__ = ["Binding", "Chain", "LengthScale", "Node", "Panel", "make_node", "matmul"]
