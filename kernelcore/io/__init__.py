"""Reading and writing files."""

from kernelcore.io._libsvm import read_libsvm_model, write_libsvm_model
from kernelcore.io._saving import load, save
from kernelcore.io._tu import read_tu

__all__ = ["load", "read_libsvm_model", "read_tu", "save", "write_libsvm_model"]
