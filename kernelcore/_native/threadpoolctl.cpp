// What threadpoolctl looks for in the extension module.
#include "runtime/pool.hpp"

extern "C" {
[[gnu::visibility("default")]] int kernelcore_get_num_threads() { return kc::thread_count(); }
[[gnu::visibility("default")]] void kernelcore_set_num_threads(int n) { kc::set_thread_count(n); }
}
