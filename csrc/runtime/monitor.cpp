#include "runtime/monitor.hpp"

#include <limits>

namespace kc {
namespace {
// A poll acquires Python's GIL, which can take 5 ms when other Python threads are busy.
constexpr auto kPollInterval = std::chrono::milliseconds(50);
}  // namespace

Monitor::Monitor(Poll poll, void* context)
    : poll_(poll),
      context_(context),
      outer_(current()),
      owner_(std::this_thread::get_id()),
      last_poll_(std::chrono::steady_clock::now()),
      error_(std::numeric_limits<double>::quiet_NaN()) {
  prepare_to_throw();
  current() = this;
}

Monitor::~Monitor() { current() = outer_; }

Monitor*& Monitor::current() {
  thread_local Monitor* monitor = nullptr;
  return monitor;
}

void prepare_to_throw() {
  [[maybe_unused]] const volatile int in_the_runtime = std::uncaught_exceptions();
  [[maybe_unused]] const volatile bool in_this_library = Monitor::current() != nullptr;
}

void checkpoint() {
  Monitor* monitor = Monitor::current();
  if (monitor == nullptr) return;
  if (monitor->cancelled_) throw Cancelled();
  if (monitor->owner_ != std::this_thread::get_id()) return;
  if (std::chrono::steady_clock::now() - monitor->last_poll_ < kPollInterval) return;
  if (monitor->poll_(monitor->context_, monitor->done_, monitor->error_) != 0) {
    monitor->cancelled_ = true;
    throw Cancelled();
  }
  monitor->last_poll_ = std::chrono::steady_clock::now();
}

void report_done() {
  if (Monitor* monitor = Monitor::current()) ++monitor->done_;
}

void report_error(double error) {
  if (Monitor* monitor = Monitor::current())
    monitor->error_.store(error, std::memory_order_relaxed);
}

}  // namespace kc
