// A hash table that maps integer keys to consecutive ids.
#pragma once

#include <bit>
#include <cstdint>

#include "runtime/index.hpp"

namespace kc {

// Gives the distinct keys the ids 0, 1, 2... in order of insertion. It uses open addressing because
// it is in the inner loop of the sparse kernels, where std::unordered_map would cause two cache
// misses per lookup.
class KeyTable {
 public:
  static constexpr Index kAbsent = -1;

  KeyTable() { resize(64); }

  Index size() const { return std::ssize(keys_); }
  Indices keys() const { return keys_; }
  Index find(Index key) const { return slots_[probe(key)].id; }
  void prefetch(Index key) const { __builtin_prefetch(&slots_[hash_slot(key)]); }

  // Returns the id of `key`, adding the key if it is new.
  Index insert(Index key) {
    Slot& slot = slots_[probe(key)];
    if (slot.id != kAbsent) return slot.id;
    slot = {key, size()};
    keys_.push_back(key);
    if (2 * keys_.size() > slots_.size()) resize(4 * slots_.size());
    return size() - 1;
  }

 private:
  struct Slot {
    Index key = 0, id = kAbsent;
  };

  std::size_t hash_slot(Index key) const {
    return static_cast<std::uint64_t>(key) * 0x9E3779B97F4A7C15 >> shift_;
  }

  // Returns the slot that holds `key`, or the empty slot where it belongs.
  std::size_t probe(Index key) const {
    std::size_t at = hash_slot(key);
    while (slots_[at].id != kAbsent && slots_[at].key != key) at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void resize(std::size_t slots) {
    slots_.assign(slots, {});
    shift_ = 64 - std::countr_zero(slots);
    for (Index id = 0; id < size(); ++id) slots_[probe(keys_[id])] = {keys_[id], id};
  }

  std::vector<Slot> slots_;
  std::vector<Index> keys_;
  int shift_ = 0;
};

}  // namespace kc
