# Bindings of the nearest-neighbour search and of k-medoids (csrc/distance).

cdef extern from "calls.hpp" nogil:
    void c_nearest "kc::calls::nearest"(const COperator&, Index, const double*, Index, Index, Index*, double*) except +translate
    Index c_best_medoid "kc::calls::best_medoid"(const COperator&, Indices) except +translate
    Index c_swap_medoids "kc::calls::swap_medoids"(const COperator&, Index, Index*, Index) except +translate


def nearest(Operator operator not None, offsets, Index count, progress=None):
    """Returns each row's `count` columns with the highest K(i, j) - offsets[j], and the scores."""
    offsets = as_contiguous(offsets, np.float64)
    if offsets.size != operator.columns or not 1 <= count <= operator.columns:
        raise ValueError(f"Cannot find {count} neighbours among {operator.columns} samples.")
    positions, scores = np.empty((operator.rows, count), np.intp), np.empty((operator.rows, count))
    cdef Index* positions_data = <Index*>address(positions, np.intp)
    cdef double* scores_data = doubles(scores)
    cdef const double* offsets_data = doubles(offsets)
    with MonitorScope(progress), nogil:
        c_nearest(operator.core, operator.rows, offsets_data, operator.columns, count,
                  positions_data, scores_data)
    return positions, scores


def best_medoid(Operator operator not None, samples):
    """Returns the sample with the smallest sum of feature-space distances to all of `samples`."""
    cdef IndexArray members = IndexArray(samples, min(operator.rows, operator.columns))
    cdef Index position
    with MonitorScope(), nogil:
        position = c_best_medoid(operator.core, members.span)
    return members.array[position]


def swap_medoids(Operator operator not None, medoids):
    """Runs one pass of FasterPAM. Returns the new medoids and the number of swaps."""
    cdef Index count = min(operator.rows, operator.columns), swaps
    cdef IndexArray checked = IndexArray(np.array(medoids), count)
    if checked.size < 2:
        raise ValueError("Swapping needs two medoids.")
    with MonitorScope(), nogil:
        swaps = c_swap_medoids(operator.core, count, <Index*>checked.span.data(), checked.size)
    return checked.array, swaps
