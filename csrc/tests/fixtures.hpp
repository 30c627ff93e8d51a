// Shared by the tests and the benchmarks: random data, naive reference implementations, and ways to
// set the SIMD target and the number of threads.
#pragma once

#include <cmath>
#include <random>

#include "gram/dense/dense.hpp"
#include "gram/kernel_table.hpp"
#include "runtime/pool.hpp"

namespace kc {

// Samples with independent standard normal features.
struct Points {
  Index count, features;
  std::vector<double> values;

  Points(Index n, Index d, unsigned seed = 0) : count(n), features(d), values(n * d) {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    for (double& value : values) value = normal(random);
  }
  DenseMatrix matrix() const { return {values.data(), false, count, features}; }
  const double* operator[](Index i) const { return &values[i * features]; }
};

inline double plain_gaussian(double gamma, const double* x, const double* z, Index features) {
  double squares = 0;
  for (Index k = 0; k < features; ++k) squares += (x[k] - z[k]) * (x[k] - z[k]);
  return std::exp(-gamma * squares);
}

inline Operator gaussian(double gamma, const Points& left, const Points& right) {
  return dense_operator({find_kernel("gaussian"), gamma}, left.matrix(), right.matrix());
}

template <class T>
const Gram<T>& gram_of(const Operator& op) {
  if constexpr (sizeof(T) == 4)
    return *op.f32;
  else
    return *op.f64;
}

// Calls run() once with each supported target selected. The widest target comes last, and so stays
// selected.
template <class Run>
void on_every_target(Run run) {
  for (Target target : kTargets) {
    if (!is_supported(target)) continue;
    select_target(target_name(target));
    run();
  }
}

// Sets the number of threads for as long as it exists.
class Threads {
 public:
  explicit Threads(int count) { set_thread_count(count); }
  ~Threads() { set_thread_count(before_); }

 private:
  const int before_ = thread_count();
};

}  // namespace kc
