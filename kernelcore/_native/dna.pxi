# Bindings of the weighted degree and gapped k-mer kernels (csrc/structured).

cdef extern from "structured/runs.hpp" namespace "kc" nogil:
    const Index kMaxDegree

cdef extern from "structured/weighted_degree.hpp" namespace "kc" nogil:
    COperator weighted_degree_operator(Index, Index, const uint32_t*, const uint32_t*) except +

cdef extern from "structured/word_matches.hpp" namespace "kc" nogil:
    const Index kMaxWordLength

cdef extern from "structured/gapped_kmer.hpp" namespace "kc" nogil:
    cdef struct Sequences:
        const uint8_t* bases
        const Index* starts
        Index count
    cdef struct GappedKmer:
        Index length
        const double* weights
        Index n_weights
        cbool reverse_complement
        Index n_letters
        cbool is_definite
    COperator gapped_kmer_operator(const GappedKmer&, const Sequences&, const Sequences&) except +


def weighted_degree(Index degree, left, right):
    left, right = as_contiguous(left, np.uint32), as_contiguous(right, np.uint32)
    (n_left, length), (n_right, other_length) = left.shape, right.shape
    if length != other_length or not 1 <= degree <= kMaxDegree:
        raise ValueError("The strings need equal lengths, and the degree must be within its limit.")
    core = weighted_degree_operator(
        degree, length, <uint32_t*>address(left, np.uint32), <uint32_t*>address(right, np.uint32)
    )
    return Operator.wrap(core, n_left, n_right, False, (left, right))


cdef class DnaSequences:
    cdef Sequences core
    cdef object bases
    cdef Index n_letters
    cdef IndexArray starts

    def __init__(self, bases, starts, Index n_letters=4):
        self.bases, self.n_letters = as_contiguous(bases, np.uint8), n_letters
        if not self.bases.max(initial=0) <= n_letters < 256:
            raise ValueError(f"A base is outside [0, {n_letters}].")
        self.starts = offsets(starts, self.bases.size)
        self.core = Sequences(
            <uint8_t*>address(self.bases, np.uint8), self.starts.span.data(), self.starts.size - 1
        )


def gapped_kmer(
    Index length,
    weights,
    bint reverse_complement,
    DnaSequences left not None,
    DnaSequences right not None,
    bint is_definite,
):
    weights = as_contiguous(weights, np.float64)
    if not (1 <= weights.size <= length + 1 and 1 <= length <= kMaxWordLength):
        raise ValueError("The words are too long, or too short for their weights.")
    if left.n_letters != right.n_letters:
        raise ValueError("The two sides have different alphabets.")
    cdef GappedKmer kernel = GappedKmer(
        length, doubles(weights), weights.size, reverse_complement, left.n_letters, is_definite
    )
    core = gapped_kmer_operator(kernel, left.core, right.core)
    return Operator.wrap(core, left.core.count, right.core.count, False, (weights, left, right))
