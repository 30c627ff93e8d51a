"""Reading and writing files.

`save` and `load` use the library's own format for estimators and kernels. `read_libsvm_model` and
`write_libsvm_model` exchange SVMs with LIBSVM, and `read_tu` reads collections of graphs.
"""

from kernelcore.io._libsvm import read_libsvm_model, write_libsvm_model
from kernelcore.io._native_format import load, save
from kernelcore.io._tu import read_tu

__all__ = ["load", "read_libsvm_model", "read_tu", "save", "write_libsvm_model"]
