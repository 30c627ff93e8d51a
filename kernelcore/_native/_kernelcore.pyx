# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The binding: convert, release the GIL, call. Its types are in _kernelcore.pyi."""

from cpython.exc cimport PyErr_CheckSignals
from libcpp cimport bool as cbool
from libcpp.memory cimport unique_ptr

import numpy as np

include "runtime.pxi"
include "operator.pxi"
include "dense.pxi"
include "smo.pxi"
