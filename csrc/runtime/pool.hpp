// One small pool of threads, shared by all callers. Loops may nest: a thread with nothing to do
// joins any open loop, so the last large class pair of a fit still gets every core. The pool is
// not OpenMP, which hangs after fork and clashes with other copies of itself.
#pragma once

#include <functional>

#include "runtime/index.hpp"

namespace kc {

// Threads that one loop may use, the caller included. At first: the cores in the affinity mask,
// or OMP_NUM_THREADS if that is less (joblib's workers announce their share there).
int thread_count();
void set_thread_count(int count);

// Runs task(0) .. task(count - 1), in order on this thread if `threaded` is false, with a
// checkpoint before each. The first exception ends the loop and is thrown here.
void parallel_for(Index count, const std::function<void(Index)>& task, bool threaded = true);

// How many items make a task worth handing to a thread, as a multiple of `unit`.
Index task_size(Index items, double cycles_per_item, Index unit = 1);

// Runs `task` on pieces of [0, items) that start at multiples of `unit`. The cuts depend on the
// thread count, so the result must not depend on the cuts.
void parallel_ranges(Index items, double cycles_per_item, Index unit,
                     const std::function<void(Range)>& task, bool threaded = true);

}  // namespace kc
