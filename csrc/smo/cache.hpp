// The kernel-row LRU cache. A row is one sample against one segment of columns, such as a class, so
// class pairs share rows. All threads of a fit use one cache.
//
// Rows are stored in pages of one size, cut from huge pages: rows of any length then reuse each
// other's memory, and the bound on memory is exact.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/buffer.hpp"

namespace kc {

struct CacheCounts {
  Index hits = 0, misses = 0, evictions = 0, peak_bytes = 0;
};

class RowCache {
 public:
  // Valid for as long as it is held, even once evicted.
  struct Row {
    std::vector<void*> pages;
  };
  using Handle = std::shared_ptr<const Row>;

  RowCache(Index capacity_bytes, Index page_bytes);

  Index capacity_bytes() const { return capacity_bytes_; }
  Index page_bytes() const { return page_bytes_; }
  CacheCounts counts() const;

  // Promises a user of cheap rows this much room, until the result is destroyed. It is null if the
  // room is promised to others: such rows only pay if they are never evicted.
  std::shared_ptr<void> try_reserve(Index bytes);

  // A key for a new segment.
  Index new_segment();
  // Frees a segment's rows, which nobody will ask for again.
  void drop_segment(Index segment);

  // The rows of these samples, now the most recently used; null for those that are absent.
  std::vector<Handle> find(Index segment, Indices samples);
  // Memory for `count` missing rows, evicting the least recently used to make room.
  std::vector<Handle> allocate(Index count, Index row_bytes);
  // Keeps filled rows, as far as they fit.
  void insert(Index segment, Indices samples, const std::vector<Handle>& rows);

 private:
  struct Entry {
    Index segment, sample;
    Handle row;
  };
  using LruList = std::list<Entry>;

  Index bytes_of(const Row& row) const { return std::ssize(row.pages) * page_bytes_; }
  void evict_down_to(Index bytes);
  void* take_page();

  const Index capacity_bytes_, page_bytes_;
  // Recursive, because dropping the last handle of an evicted row returns its pages.
  mutable std::recursive_mutex mutex_;
  std::vector<Buffer<std::byte>> slabs_;
  std::vector<void*> free_pages_;
  Index page_count_ = 0;
  LruList lru_;  // the most recently used first
  std::unordered_map<Index, std::unordered_map<Index, LruList::iterator>> segments_;
  Index stored_bytes_ = 0, reserved_bytes_ = 0, next_segment_ = 0;
  CacheCounts counts_;
};

}  // namespace kc
