#pragma once

#include <atomic>
#include <memory>

namespace kc {

// A value that is made on first use and then shared by all threads. Threads that find none each
// make their own, and the first to finish wins: nobody waits, so a cancelled call or a fork cannot
// leave it locked.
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
