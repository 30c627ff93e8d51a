#include <doctest/doctest.h>

#include <stdexcept>

#include "runtime/monitor.hpp"
#include "tests/fixtures.hpp"

namespace kc {

TEST_CASE("nested loops from several callers run every task once") {
  const Threads threads(4);
  std::vector<std::atomic<int>> runs(3 * 20 * 50);
  std::vector<std::thread> callers;
  for (Index caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&runs, caller] {
      parallel_for(20, [&](Index i) {
        parallel_for(50, [&](Index j) { ++runs[caller * 1000 + i * 50 + j]; });
      });
    });
  }
  for (auto& caller : callers) caller.join();
  for (const auto& count : runs) REQUIRE(count == 1);
}

TEST_CASE("a task's exception reaches the caller and leaves the pool usable") {
  const Threads threads(4);
  const auto failing = [](Index i) {
    if (i == 37) throw std::invalid_argument("37");
  };
  CHECK_THROWS_WITH_AS(parallel_for(100, failing), "37", std::invalid_argument);
  std::atomic<Index> sum{0};
  parallel_for(100, [&](Index i) { sum += i; });
  CHECK(sum == 4950);
}

TEST_CASE("a monitor cancels endless work on every thread") {
  const Threads threads(3);
  const Monitor monitor([](void*, double, double) { return -1; }, nullptr);
  const auto endless = [](Index) {
    for (;;) checkpoint();
  };
  CHECK_THROWS_AS(parallel_for(3, endless), Cancelled);
}

TEST_CASE("an impossible allocation throws") {
  CHECK_THROWS_AS(Buffer<double>(Index{1} << 61), std::bad_alloc);
}

}  // namespace kc
