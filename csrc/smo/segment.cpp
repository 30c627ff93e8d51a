#include "smo/segment.hpp"

#include <algorithm>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {
// Rows in use cannot be freed, so a batch of them takes at most this share of the cache.
constexpr Index kRowBatchesPerCache = 8;
// Entries of a fresh block, which is copied to its pages while it is in L2.
constexpr Index kRowStagingEntries = 32 << 10;
}  // namespace

template <class T>
Segment<T>::Segment(const Gram<T>& gram, RowCache* cache, std::vector<Index> samples)
    : gram_(gram),
      cache_(cache),
      key_(cache ? cache->new_segment() : 0),
      samples_(std::move(samples)) {}

template <class T>
Segment<T>::~Segment() {
  if (cache_ != nullptr) cache_->drop(key_);
}

template <class T>
const Packed& Segment<T>::packed() const {
  std::lock_guard lock(packing_);
  if (!packed_) packed_ = gram_.pack_columns({Side::right, samples_});
  return *packed_;
}

template <class T>
void Segment<T>::add_cached(Indices rows, const T* weights, double* out) const {
  const Index row_bytes = round_up(size() * sizeof(T), cache_->page_bytes());
  if (row_bytes == 0) return;
  const Index runs = cache_->capacity_bytes() / kRowBatchesPerCache / row_bytes / kSumRun;
  const Index batch = kSumRun * std::max<Index>(1, runs), page = page_entries();
  const auto combine = routines<SumRoutines<T>>().combine;
  for (Index b = 0; b < ceil_div(std::ssize(rows), batch); ++b) {
    const Range part = piece({0, std::ssize(rows)}, batch, b);
    const auto held = fetch(slice(rows, part));
    const double page_cycles = part.size() * cache_->page_bytes() * kReadCost;
    parallel_ranges(ceil_div(size(), page), page_cycles, 1, [&](Range pages) {
      std::vector<const T*> lines(part.size());
      for (Index p = pages.begin; p < pages.end; ++p) {
        for (Index i = 0; i < part.size(); ++i) lines[i] = static_cast<const T*>(held[i]->pages[p]);
        const Range across = piece({0, size()}, page, p);
        combine(lines.data(), weights + part.begin, part.size(), across.size(), out + across.begin);
      }
    });
  }
}

template <class T>
std::vector<RowCache::Handle> Segment<T>::fetch(Indices rows) const {
  auto held = find(rows);
  std::vector<Index> missing;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!held[i]) missing.push_back(rows[i]);
  }
  if (missing.empty()) return held;
  const auto fresh = cache_->allocate(std::ssize(missing), size() * sizeof(T));
  compute(missing, fresh);
  cache_->insert(key_, missing, fresh);
  auto next = fresh.begin();
  for (auto& row : held) {
    if (!row) row = *next++;
  }
  return held;
}

template <class T>
void Segment<T>::compute(Indices rows, const std::vector<RowCache::Handle>& out) const {
  const Traits traits = gram_.traits();
  const auto packed_rows = gram_.pack_rows({Side::left, rows});
  const Packed& columns = packed();
  const Index count = std::ssize(rows), page = page_entries();
  const Index height = std::min(count, traits.block_rows), bands = ceil_div(count, height);
  const Index wanted =
      std::min(kRowStagingEntries / height, task_size(size() * bands, height * traits.cost));
  const Index width = round_up(std::max<Index>(wanted, 1), traits.block_columns);
  parallel_for(
      ceil_div(size(), width) * bands,
      [&](Index task) {
        const Range down = piece({0, count}, height, task % bands);
        const Range across = piece({0, size()}, width, task / bands);
        const Buffer<T> block(down.size() * across.size());
        gram_.fill(*packed_rows, down, columns, across, block.data(), across.size());
        const T* from = block.data();
        for (Index i = down.begin; i < down.end; ++i) {
          for (Index at = across.begin, length; at < across.end; at += length, from += length) {
            length = std::min(across.end - at, page - at % page);
            std::copy_n(from, length, static_cast<T*>(out[i]->pages[at / page]) + at % page);
          }
        }
      },
      traits.threaded);
}

template class Segment<float>;
template class Segment<double>;

}  // namespace kc
