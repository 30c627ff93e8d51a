// Pieces of a Gram matrix, written out. Entries that overflow throw KernelOverflow.
#pragma once

#include "gram/gram.hpp"

namespace kc {

// out[i columns.size() + j] = K(left sample rows[i], right sample columns[j])
template <class T>
void block(const Gram<T>& gram, Indices rows, Indices columns, T* out);

// The same where both sides are the same data and the columns are the rows.
template <class T>
void symmetric_block(const Gram<T>& gram, Indices samples, T* out);

// Fills `height` packed rows by `width` packed columns on all threads, and checks nothing.
template <class T>
void fill_threaded(const Gram<T>& gram, const Packed& rows, Index height, const Packed& columns,
                   Index width, T* out, Index stride);

}  // namespace kc
