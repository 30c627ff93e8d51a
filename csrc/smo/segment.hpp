// One segment of the Gram matrix's columns, such as a class, and access to its cached rows.
#pragma once

#include <mutex>

#include "gram/gram.hpp"
#include "smo/cache.hpp"

namespace kc {

// Holds the segment's samples, their packed form and their key in the row cache. Several problems
// may share one segment across threads.
template <class T>
class ColumnSegment {
 public:
  // `cache` is null if recomputing a row is faster than reading it from memory.
  ColumnSegment(const Gram<T>& gram, RowCache* cache, std::vector<Index> samples);
  ~ColumnSegment();

  Indices samples() const { return samples_; }
  Index size() const { return std::ssize(samples_); }
  // Returns the samples packed as columns. They are packed on first use.
  const Packed& packed() const;

  // Computes out[j] += sum_i weights[i] K(rows[i], column j), reading the rows through the cache.
  void accumulate_cached(Indices rows, const T* weights, double* out) const;

  // Returns the cached rows of these samples, or null for those not in the cache.
  std::vector<RowCache::Handle> find(Indices rows) const { return cache_->find(key_, rows); }
  // Like `find`, but computes the missing rows and adds them to the cache.
  std::vector<RowCache::Handle> find_or_compute(Indices rows) const;
  // The number of entries in one page of a cached row.
  Index page_entries() const { return cache_->page_bytes() / sizeof(T); }

 private:
  void compute(Indices rows, const std::vector<RowCache::Handle>& out) const;

  const Gram<T>& gram_;
  RowCache* const cache_;
  const Index key_;
  const std::vector<Index> samples_;
  mutable std::mutex packing_mutex_;
  mutable std::unique_ptr<Packed> packed_;
};

// The cycles that it takes to read one byte of a cached row from memory.
constexpr double kCacheReadCyclesPerByte = 0.1;

}  // namespace kc
