#include "smo/segment.hpp"

#include <algorithm>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {
// Rows that are in use cannot be freed, so they are processed in batches. This many batches fit in
// the cache.
constexpr Index kRowBatchesPerCache = 8;
// New rows are computed in blocks of about this many entries, so that a block is still in L2 when
// it is copied to the cache's pages.
constexpr Index kRowStagingEntries = 32 << 10;
}  // namespace

template <class T>
ColumnSegment<T>::ColumnSegment(const Gram<T>& gram, RowCache* cache, std::vector<Index> samples)
    : gram_(gram),
      cache_(cache),
      key_(cache ? cache->new_segment() : 0),
      samples_(std::move(samples)) {}

template <class T>
ColumnSegment<T>::~ColumnSegment() {
  if (cache_ != nullptr) cache_->drop_segment(key_);
}

template <class T>
const Packed& ColumnSegment<T>::packed() const {
  std::lock_guard lock(packing_mutex_);
  if (!packed_) packed_ = gram_.pack_columns({Side::right, samples_});
  return *packed_;
}

template <class T>
void ColumnSegment<T>::accumulate_cached(Indices rows, const T* weights, double* out) const {
  const Index row_bytes = round_up(size() * sizeof(T), cache_->page_bytes());
  if (row_bytes == 0) return;
  const Index sum_runs = cache_->capacity_bytes() / kRowBatchesPerCache / row_bytes / kSumRun;
  const Index batch = kSumRun * std::max<Index>(1, sum_runs), page = page_entries();
  const auto add_weighted_rows = routines<SumRoutines<T>>().add_weighted_rows;
  for (Index b = 0; b < ceil_div(std::ssize(rows), batch); ++b) {
    const Range batch_rows = piece({0, std::ssize(rows)}, batch, b);
    const auto cached_rows = find_or_compute(slice(rows, batch_rows));
    const double page_cycles = batch_rows.size() * cache_->page_bytes() * kCacheReadCyclesPerByte;
    parallel_ranges(ceil_div(size(), page), page_cycles, 1, [&](Range pages) {
      std::vector<const T*> row_pages(batch_rows.size());
      for (Index p = pages.begin; p < pages.end; ++p) {
        for (Index i = 0; i < batch_rows.size(); ++i)
          row_pages[i] = static_cast<const T*>(cached_rows[i]->pages[p]);
        const Range column_range = piece({0, size()}, page, p);
        add_weighted_rows(row_pages.data(), weights + batch_rows.begin, batch_rows.size(),
                          column_range.size(), out + column_range.begin);
      }
    });
  }
}

template <class T>
std::vector<RowCache::Handle> ColumnSegment<T>::find_or_compute(Indices rows) const {
  auto cached_rows = find(rows);
  std::vector<Index> missing;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!cached_rows[i]) missing.push_back(rows[i]);
  }
  if (missing.empty()) return cached_rows;
  const auto new_rows = cache_->allocate(std::ssize(missing), size() * sizeof(T));
  compute(missing, new_rows);
  cache_->insert(key_, missing, new_rows);
  auto next = new_rows.begin();
  for (auto& row : cached_rows) {
    if (!row) row = *next++;
  }
  return cached_rows;
}

template <class T>
void ColumnSegment<T>::compute(Indices rows, const std::vector<RowCache::Handle>& out) const {
  const Traits traits = gram_.traits();
  const auto packed_rows = gram_.pack_rows({Side::left, rows});
  const Packed& columns = packed();
  const Index count = std::ssize(rows), page = page_entries();
  const Index height = std::min(count, traits.block_rows), row_blocks = ceil_div(count, height);
  const Index preferred_width =
      std::min(kRowStagingEntries / height, task_size(size() * row_blocks, height * traits.cost));
  const Index width = round_up(std::max<Index>(preferred_width, 1), traits.block_columns);
  parallel_for(
      ceil_div(size(), width) * row_blocks,
      [&](Index task) {
        const Range row_range = piece({0, count}, height, task % row_blocks);
        const Range column_range = piece({0, size()}, width, task / row_blocks);
        const Buffer<T> block(row_range.size() * column_range.size());
        gram_.fill(*packed_rows, row_range, columns, column_range, block.data(),
                   column_range.size());
        const T* from = block.data();
        for (Index i = row_range.begin; i < row_range.end; ++i) {
          for (Index at = column_range.begin, length; at < column_range.end;
               at += length, from += length) {
            length = std::min(column_range.end - at, page - at % page);
            std::copy_n(from, length, static_cast<T*>(out[i]->pages[at / page]) + at % page);
          }
        }
      },
      traits.threaded);
}

template class ColumnSegment<float>;
template class ColumnSegment<double>;

}  // namespace kc
