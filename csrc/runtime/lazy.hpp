// Lock-free lazy initialisation.
#pragma once

#include <atomic>
#include <memory>

namespace kc {

// A value that is built on first use and then shared by all threads. Every thread that finds no
// value builds its own, and the first to finish publishes it. No thread ever waits, so a cancelled
// call or a fork cannot leave a lock held.
template <class Value>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  // `make` returns a std::unique_ptr<Value>.
  template <class Make>
  const Value& get(Make make) const {
    Value* existing = value_.load();
    if (existing != nullptr) return *existing;
    std::unique_ptr<Value> made = make();
    return value_.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
  }

 private:
  mutable std::atomic<Value*> value_{nullptr};
};

}  // namespace kc
