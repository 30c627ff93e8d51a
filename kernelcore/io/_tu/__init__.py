"""The TU Dortmund format for collections of graphs."""

from kernelcore.io._tu.reader import read_tu

__all__ = ["read_tu"]
