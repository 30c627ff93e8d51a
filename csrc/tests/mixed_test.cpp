// Tests the engine for coordinates and categories against a kernel on one-hot columns.
#include "gram/mixed/mixed.hpp"

#include <doctest/doctest.h>

#include "tests/operator_checks.hpp"

namespace kc {
namespace {

// Each of two categories has three levels.
struct Table {
  explicit Table(Index n, Index features) : coordinates(n, features, 3), codes(2 * n) {
    for (Index i = 0; i < n; ++i) codes[2 * i] = i % 3, codes[2 * i + 1] = 3 + i * i / 5 % 3;
  }
  MixedRows rows() const {
    return {coordinates.count,         coordinates.features, 2,
            coordinates.values.data(), codes.data(),         weights.data()};
  }
  double entry(bool squared, Index i, Index j) const {
    double sum = 0;
    const auto add = [&](double step) { sum += squared ? step * step : std::abs(step); };
    for (Index k = 0; k < coordinates.features; ++k) add(coordinates[i][k] - coordinates[j][k]);
    for (Index level = 0; level < 6; ++level) {
      const Index k = level / 3;
      add(weights[level] * ((codes[2 * i + k] == level) - (codes[2 * j + k] == level)));
    }
    const double r = 0.4 * (squared ? std::sqrt(sum) : sum);
    return (squared ? 1 + r : 1) * std::exp(-r);
  }

  Points coordinates;
  std::vector<Index> codes;
  std::vector<double> weights{0.3, -1.2, 0.7, 0.1, 2, 0.5};
};

Formula formula_for(bool squared) { return {find_kernel(squared ? "matern32" : "laplacian"), 0.4}; }

TEST_CASE("categories count as their one-hot columns do") {
  for (const bool squared : {false, true}) {
    for (const Index features : {0, 5}) {
      const Table table(101, features);
      check_operator(
          [&] { return mixed_operator(formula_for(squared), table.rows(), table.rows()); }, 101,
          [&](Index i, Index j) { return table.entry(squared, i, j); });
    }
  }
  const Table table(3, 1);
  CHECK_THROWS(mixed_operator({find_kernel("gaussian"), 1}, table.rows(), table.rows()));
}

TEST_CASE("the gradient in the coordinates and the levels matches differences") {
  const Index n = 53;
  std::vector<float> W(n * n);
  for (Index at = 0; at < n * n; ++at) W[at] = std::cos(1.0 * (at / n) * (at % n));
  for (const bool squared : {false, true}) {
    Table table(n, 3);
    const auto total = [&] {
      double sum = 0;
      for (Index at = 0; at < n * n; ++at) sum += W[at] * table.entry(squared, at / n, at % n);
      return sum;
    };
    const auto slope_in = [&](double& value) {
      const double before = total();
      value += 1e-7;
      return doctest::Approx((total() - before) / 1e-7).epsilon(1e-4);
    };
    const Threads threads(3);
    on_every_target([&] {
      std::vector<double> gradient(n * 5);
      const double sum =
          mixed_gradient(formula_for(squared), table.rows(), W.data(), gradient.data());
      CHECK(sum == doctest::Approx(total()).epsilon(1e-4));
      CHECK(gradient[52 * 5 + 1] == slope_in(table.coordinates.values[52 * 3 + 1]));
      double by_level = 0;
      for (Index i = 1; i < n; i += 3) by_level += gradient[i * 5 + 3];
      CHECK(by_level == slope_in(table.weights[1]));
    });
  }
}

}  // namespace
}  // namespace kc
