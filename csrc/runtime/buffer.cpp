#include "runtime/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <limits>
#include <new>

namespace kc {

void* allocate_aligned(Index count, Index item_bytes) {
  if (count < 0 || count > std::numeric_limits<Index>::max() / 2 / item_bytes) {
    throw std::bad_alloc();
  }
  const Index bytes = std::max<Index>(count * item_bytes, 1);
  const bool huge = bytes >= kHugePageBytes;
  const Index alignment = huge ? kHugePageBytes : 64;
  void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
  if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  // Faulting in a small page costs as much as computing the kernel values that fill it.
  if (huge) madvise(memory, round_up(bytes, alignment), MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace kc
