// The LRU cache of kernel rows. A cached row holds the kernel values between one sample and one
// segment of columns, such as a class, so that all class pairs with that class share it. All
// threads of a fit use one cache.
//
// Rows are stored in pages of a fixed size, which are cut from huge pages. Rows of different
// lengths can therefore reuse each other's memory, and the memory limit is exact.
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
  // A row stays valid for as long as a handle to it exists, even after it has been evicted.
  struct Row {
    std::vector<void*> pages;
  };
  using Handle = std::shared_ptr<const Row>;

  RowCache(Index capacity_bytes, Index page_bytes);

  Index capacity_bytes() const { return capacity_bytes_; }
  Index page_bytes() const { return page_bytes_; }
  CacheCounts counts() const;

  // Reserves `bytes` of the capacity for a problem whose rows are cheap, until the returned token
  // is destroyed. Returns null if too little is unreserved. Caching cheap rows pays only if they
  // are never evicted.
  std::shared_ptr<void> try_reserve(Index bytes);

  // Returns an unused key for a new segment.
  Index new_segment();
  // Frees the rows of a segment that will not be used again.
  void drop_segment(Index segment);

  // Returns the rows of these samples, or null for those not in the cache, and marks them as the
  // most recently used.
  std::vector<Handle> find(Index segment, Indices samples);
  // Allocates `count` rows for the caller to fill, evicting the least recently used rows if needed.
  std::vector<Handle> allocate(Index count, Index row_bytes);
  // Adds filled rows to the cache, and evicts rows until it is within its capacity again.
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
  // The mutex is recursive because dropping the last handle of an evicted row locks it again, to
  // return the row's pages.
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
