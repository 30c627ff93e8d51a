// Tests Shapley values against an enumeration of the orders, and gradients against differences.
#include <doctest/doctest.h>

#include <algorithm>

#include "explain/gradients.hpp"
#include "explain/shapley.hpp"
#include "tests/fixtures.hpp"

namespace kc {
namespace {

TEST_CASE("exact values and all orders agree with the definition") {
  // Three players have four coordinates. The query and the background agree on the last.
  const Index n = 70, starts[] = {0, 2, 3, 4};
  const std::vector<Index> metrics(4, static_cast<Index>(Metric::manhattan));
  const Points z(4, n), offsets(1, n, 1), coefficients(1, n, 2);
  const double scales[] = {0.5, 1, 0.2, 2}, query[] = {1, 0, -1, 3}, other[] = {0, 2, 1, 3};
  const Game game{3, 4, n, 1, starts, metrics.data(), scales, z[0], offsets[0], query, other};
  const auto worth = [&](unsigned members) {
    double total = 0;
    for (Index j = 0; j < n; ++j) {
      double sum = offsets[0][j];
      for (Index k = 0; k < 4; ++k)
        sum += scales[k] *
               std::abs((members >> std::max<Index>(k - 1, 0) & 1 ? query : other)[k] - z[k][j]);
      total += coefficients[0][j] * std::exp(-sum);
    }
    return total;
  };
  const double first = (worth(1) - worth(0) + worth(3) - worth(2)) / 2;
  const double expected[] = {first, worth(3) - worth(0) - first, 0};
  const Index rule_starts[] = {0, 3}, order[] = {1, 2, 0};
  const double side = std::sqrt(0.15), nodes[] = {0.5 - side, 0.5, 0.5 + side};
  const double weights[] = {5.0 / 18, 8.0 / 18, 5.0 / 18}, reach = 0;
  const Threads threads(3);
  on_every_target([&] {
    std::vector<double> by_vector(3 * n), changes(3);
    product_shapley(game, {1, rule_starts, nodes, weights, &reach}, by_vector.data());
    permutation_changes(game, {find_kernel("laplacian"), 1}, order, coefficients[0], 1,
                        changes.data());
    for (Index l = 0; l < 3; ++l) {
      const double exact =
          std::inner_product(coefficients[0], coefficients[0] + n, &by_vector[l * n], 0.0);
      CHECK(exact == doctest::Approx(expected[l]).epsilon(1e-12));
      CHECK(changes[l] == doctest::Approx(expected[l]).epsilon(1e-12));
    }
  });
}

TEST_CASE("a small process has the gradients of its mean and its variance") {
  const Index n = 5;
  const Points samples(2, n), coefficients(1, n, 1);
  Points factor(n, n, 2);
  for (Index i = 0; i < n; ++i) factor.values[i * n + i] = 4;
  const double gammas[] = {0.3, 2};
  for (const char* name : {"gaussian", "matern52"}) {
    const Formula formula{find_kernel(name), 0.7, {}, gammas};
    const SmallProcess process{formula, 2, 0.5, {samples[0], 2, n}, factor[0], coefficients[0]};
    on_every_target([&] {
      const double query[] = {0.1, 0.2}, moved[] = {0.1, 0.2 + 1e-7};
      double here[6], there[2];
      process.evaluate(query, true, here);
      process.evaluate(moved, false, there);
      CHECK(here[2] == doctest::Approx((there[0] - here[0]) / 1e-7).epsilon(1e-5));
      CHECK(here[5] == doctest::Approx((there[1] - here[3]) / 1e-7).epsilon(1e-5));
    });
  }
}

}  // namespace
}  // namespace kc
