"""Reading and writing files."""

from kernelcore.io._tu import read_tu

__all__ = ["read_tu"]
