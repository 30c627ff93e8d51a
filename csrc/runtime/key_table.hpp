#pragma once

#include <bit>
#include <cstdint>

#include "runtime/index.hpp"

namespace kc {

// Numbers the distinct keys 0, 1, 2... in the order in which they come. Open addressing: this is
// in the sparse engine's inner loop, where std::unordered_map would miss the cache twice.
class KeyTable {
 public:
  static constexpr Index kAbsent = -1;

  KeyTable() { resize(64); }

  Index size() const { return std::ssize(keys_); }
  Indices keys() const { return keys_; }
  Index find(Index key) const { return slots_[slot_of(key)].number; }
  void prefetch(Index key) const { __builtin_prefetch(&slots_[home_of(key)]); }

  Index insert(Index key) {
    Slot& slot = slots_[slot_of(key)];
    if (slot.number != kAbsent) return slot.number;
    slot = {key, size()};
    keys_.push_back(key);
    if (2 * keys_.size() > slots_.size()) resize(4 * slots_.size());
    return size() - 1;
  }

 private:
  struct Slot {
    Index key = 0, number = kAbsent;
  };

  std::size_t home_of(Index key) const {
    return static_cast<std::uint64_t>(key) * 0x9E3779B97F4A7C15 >> shift_;
  }

  std::size_t slot_of(Index key) const {
    std::size_t at = home_of(key);
    while (slots_[at].number != kAbsent && slots_[at].key != key)
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void resize(std::size_t slots) {
    slots_.assign(slots, {});
    shift_ = 64 - std::countr_zero(slots);
    for (Index number = 0; number < size(); ++number)
      slots_[slot_of(keys_[number])] = {keys_[number], number};
  }

  std::vector<Slot> slots_;
  std::vector<Index> keys_;
  int shift_ = 0;
};

}  // namespace kc
