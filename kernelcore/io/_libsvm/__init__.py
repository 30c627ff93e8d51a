"""LIBSVM's model files."""

from kernelcore.io._libsvm.conversion import read_libsvm_model, write_libsvm_model

__all__ = ["read_libsvm_model", "write_libsvm_model"]
