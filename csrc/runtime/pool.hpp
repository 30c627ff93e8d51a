// Parallel loops on one thread pool, which all callers share.
//
// Loops may be nested. An idle thread joins any loop that has tasks left, so the last large class
// pair of a fit still gets every core. We do not use OpenMP, because it hangs after fork and
// conflicts with other copies of its runtime in the same process.
#pragma once

#include <functional>

#include "runtime/index.hpp"

namespace kc {

// The number of threads that one loop may use, including the caller. The default is the number of
// cores in the affinity mask, or OMP_NUM_THREADS if that is smaller. (joblib sets that variable to
// limit the threads of its workers.)
int thread_count();
void set_thread_count(int count);

// Runs task(0) to task(count - 1), with a checkpoint before each. If `threaded` is false, they run
// in order on the calling thread. The first exception ends the loop and is rethrown to the caller.
void parallel_for(Index count, const std::function<void(Index)>& task, bool threaded = true);

// Returns how many items a task needs to be worth handing to a thread, as a multiple of `unit`.
Index task_size(Index items, double cycles_per_item, Index unit = 1);

// Runs `task` on subranges of [0, items) that start at multiples of `unit`. The subranges depend on
// the number of threads, so the caller must make sure that its result does not depend on them.
void parallel_ranges(Index items, double cycles_per_item, Index unit,
                     const std::function<void(Range)>& task, bool threaded = true);

}  // namespace kc
