// Cancellation and progress. The thread that enters the core installs a Monitor, and the pool hands
// it on to the threads that help. Long work calls checkpoint() often.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

namespace kc {

struct Cancelled : std::exception {
  const char* what() const noexcept override { return "the computation was cancelled"; }
};

class Monitor {
 public:
  // Runs on the installing thread only. It returns non-zero to cancel the work.
  using Poll = int (*)(void* context, double done, double remaining_error);

  Monitor(Poll poll, void* context);
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  // The calling thread's monitor, or null.
  static Monitor*& current();

 private:
  friend void checkpoint();
  friend void report_done();
  friend void report_error(double);

  Poll poll_;
  void* context_;
  Monitor* outer_;
  std::thread::id owner_;
  std::chrono::steady_clock::time_point last_poll_;
  std::atomic<bool> cancelled_{false};
  std::atomic<long> done_{0};
  std::atomic<double> error_;
};

// A thread's first exception needs thread-local storage, and glibc aborts if it cannot allocate
// that. So each thread takes it before the work that may run out of memory.
void prepare_to_throw();

// Throws Cancelled once the monitor has asked for it.
void checkpoint();
// One more unit of work, such as a pair of classes, is finished.
void report_done();
// How far an iteration still is from its solution.
void report_error(double error);

}  // namespace kc
