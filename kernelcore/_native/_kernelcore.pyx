# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The binding: convert, release the GIL, call. Its types are in _kernelcore.pyi."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp cimport bool as cbool
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

import numpy as np

from kernelcore.exceptions import KernelOverflowError

include "runtime.pxi"
include "operator.pxi"
include "vectors.pxi"
include "slopes.pxi"
include "likelihood.pxi"
include "mixed.pxi"
include "external.pxi"
include "remote.pxi"
include "algebra.pxi"
include "structured.pxi"
include "fingerprints.pxi"
include "dna.pxi"
include "series.pxi"
include "gradient_keeper.pxi"
include "smo.pxi"
include "prediction.pxi"
include "distance.pxi"
include "explain.pxi"
include "stats.pxi"
include "text.pxi"
