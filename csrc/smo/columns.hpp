// The columns of the Gram matrix that belong to a problem's variables: what stands between the
// solver and the operator. It chooses between computing rows, reading them from the cache, and
// borrowing the wider rows of the problem that it was shrunk from. All three give the same bits.
// The linear kernel's products go through its factor instead.
#pragma once

#include <optional>

#include "gram/linear/factor.hpp"
#include "runtime/key_table.hpp"
#include "smo/segment.hpp"
#include "smo/variables.hpp"

namespace kc {

// Where entries and products come from.
template <class T>
struct KernelSource {
  const Gram<T>& gram;
  RowCache* cache = nullptr;
  const Factor* factor = nullptr;  // if the kernel is linear
  bool is_stored = false;          // whether the Gram only reads its entries from memory

  // In place of `cache` where rows are cheap. It is used once a problem asks for the same rows
  // often.
  RowCache* optional_cache = nullptr;

  KernelSource uncached() const { return {gram, nullptr, factor, is_stored}; }
  RowCache* any_cache() const { return cache ? cache : optional_cache; }
};

template <class T>
class KernelColumns {
 public:
  using Segments = std::vector<std::shared_ptr<const ColumnSegment<T>>>;

  // The variables are the segments' samples, in order.
  KernelColumns(KernelSource<T> source, Segments segments);
  KernelColumns(KernelSource<T> source, std::vector<Index> samples);

  const Gram<T>& gram() const { return source_.gram; }
  const KernelSource<T>& source() const { return source_; }
  bool is_cached() const { return source_.cache != nullptr; }

  // K(all variables, changed samples) times the changes.
  std::vector<double> product(const SparseCoefficients& changes) const;
  // The same for the variables at `positions`, once.
  std::vector<double> product_at(Indices positions, const SparseCoefficients& changes) const;
  // The columns at `positions`, for a problem of their own.
  KernelColumns subset(Indices positions) const;

  // Copies from the cache the rows that it holds of the square block at `positions`, which rise.
  // Returns which rows of the block are still missing.
  std::vector<Index> gather_cached_block(Indices positions, T* block) const;

 private:
  Index full_width() const;
  bool fits_in_cache(Index rows) const;
  std::vector<Index> full_positions(Indices positions) const;
  std::vector<Index> samples_at(Indices positions) const;
  bool should_cache_cheap_rows(Indices rows) const;
  std::vector<double> full_product(const SparseCoefficients& changes) const;

  KernelSource<T> source_;
  Segments segments_;
  // When borrowing, the variables' positions among the segments' samples. Otherwise empty.
  std::vector<Index> view_positions_;
  // Sums whole entries, as the cache does, where the Gram might sum its terms one by one.
  bool sums_whole_entries_ = false;
  // The rows of all products so far, and the room in the spare cache once they have earned it.
  mutable Index rows_requested_ = 0;
  mutable std::optional<KeyTable> distinct_rows_;
  mutable std::shared_ptr<void> reservation_;
};

}  // namespace kc
