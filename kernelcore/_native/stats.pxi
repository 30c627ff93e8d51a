# The inner loop of the test of independence (csrc/stats/permuted.hpp).

cdef extern from "stats/permuted.hpp" namespace "kc" nogil:
    const Index kStackedMatrices
    void c_permuted_products "kc::permuted_products"(const float*, const float*, Index, const Index*, Index, double*) except +translate

STACKED_MATRICES = kStackedMatrices


def permuted_products(K, L, permutations):
    cdef Index count, size
    count, size = permutations.shape
    if not K.shape == L.shape == (size, size, kStackedMatrices):
        raise ValueError("The matrices and the permutations do not fit together.")
    cdef IndexArray checked = IndexArray(permutations, size)
    out = np.empty((count, kStackedMatrices, kStackedMatrices))
    cdef const float* first = <float*>address(K, FLOAT32)
    cdef const float* second = <float*>address(L, FLOAT32)
    cdef double* to = doubles(out)
    with MonitorScope(), nogil:
        c_permuted_products(first, second, size, checked.span.data(), count, to)
    return out
