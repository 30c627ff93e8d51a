#include <doctest/doctest.h>

#include <algorithm>

#include "distance/medoids.hpp"
#include "distance/nearest.hpp"
#include "tests/fixtures.hpp"

namespace kc {
namespace {

double total_distance(const Points& X, Indices medoids) {
  double sum = 0;
  for (Index i = 0; i < X.count; ++i) {
    double best = 0;
    for (Index m : medoids) best = std::max(best, plain_gaussian(0.2, X[i], X[m], X.features));
    sum += std::sqrt(2 - 2 * best);
  }
  return sum;
}

}  // namespace

TEST_CASE("the nearest samples are those that sorting finds") {
  const Threads threads(3);
  const Points queries(211, 4, 1), X(307, 4, 2);
  std::vector<Index> found(211 * 5), order = first_indices(307);
  std::vector<double> scores(211 * 5), values(307);
  nearest(*gaussian(0.2, queries, X).f64, 211, std::vector<double>(307), 5, found.data(),
          scores.data());
  for (Index i = 0; i < 211; ++i) {
    for (Index j = 0; j < 307; ++j) values[j] = plain_gaussian(0.2, queries[i], X[j], 4);
    std::sort(order.begin(), order.end(), [&](Index a, Index b) { return values[a] > values[b]; });
    REQUIRE(std::equal(order.begin(), order.begin() + 5, &found[5 * i]));
  }
}

TEST_CASE("no swap improves the medoids that the search ends with") {
  const Threads threads(3);
  const Points X(150, 2);
  const Operator op = gaussian(0.2, X, X);
  const std::vector<Index> one{best_medoid(*op.f64, first_indices(150))};
  std::vector<Index> three{0, 1, 2};
  while (swap_medoids(*op.f64, 150, three) > 0) continue;
  for (const auto& medoids : {one, three}) {
    const double min_total = total_distance(X, medoids);
    for (Index at = 0; at < 150 * std::ssize(medoids); ++at) {
      std::vector<Index> swapped = medoids;
      swapped[at / 150] = at % 150;
      REQUIRE(total_distance(X, swapped) > min_total - 1e-6);
    }
  }
}

}  // namespace kc
