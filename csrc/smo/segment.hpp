#pragma once

#include <mutex>

#include "gram/gram.hpp"
#include "smo/cache.hpp"

namespace kc {

// Samples packed as columns, with their key in the cache. Problems may share one across threads.
template <class T>
class ColumnSegment {
 public:
  // `cache` is null where computing a row again is faster than reading it.
  ColumnSegment(const Gram<T>& gram, RowCache* cache, std::vector<Index> samples);
  ~ColumnSegment();

  Indices samples() const { return samples_; }
  Index size() const { return std::ssize(samples_); }
  // Packs them on first use.
  const Packed& packed() const;

  // out[j] += sum_i weights[i] K(rows[i], column j), through the cache.
  void accumulate_cached(Indices rows, const T* weights, double* out) const;

  std::vector<RowCache::Handle> find(Indices rows) const { return cache_->find(key_, rows); }
  // The same, with the absent rows computed.
  std::vector<RowCache::Handle> find_or_compute(Indices rows) const;
  // Entries of one page of a cached row.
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

// Cycles to read one byte of a cached row from memory.
constexpr double kCacheReadCyclesPerByte = 0.1;

}  // namespace kc
