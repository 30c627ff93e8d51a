// Tests the slopes of the kernel table against differences of its values, and their contractions.
#include "gram/slopes.hpp"

#include <doctest/doctest.h>

#include <string>

#include "tests/fixtures.hpp"

namespace kc {
namespace {

std::vector<double> whole_matrix(const Formula& formula, const Points& points) {
  const std::vector<Index> all = first_indices(points.count);
  std::vector<double> values(points.count * points.count);
  dense_operator(formula, points.matrix(), points.matrix()).f64->block(all, all, values.data());
  return values;
}

// Returns the central difference of the matrix, in a step that move(formula, step) takes.
template <class Move>
std::vector<double> central_difference(const Formula& formula, const Points& points, Move move) {
  Formula above = formula, below = formula;
  move(above, 1e-6);
  move(below, -1e-6);
  std::vector<double> slopes = whole_matrix(above, points);
  const std::vector<double> lower = whole_matrix(below, points);
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes[i] = (slopes[i] - lower[i]) / 2e-6;
  return slopes;
}

struct Contracted {
  double sum = 0;
  std::vector<double> products;
  bool operator==(const Contracted&) const = default;
};

constexpr Index kPanelFirst = 5, kPanelLast = 58, kVectorCount = 2;

Contracted plain_contraction(const std::vector<double>& matrix, const Points& weights,
                             const Points& vectors) {
  const Index size = vectors.count;
  Contracted result{0, std::vector<double>(size * kVectorCount)};
  for (Index i = kPanelFirst; i < size; ++i) {
    for (Index j = kPanelFirst; j < kPanelLast; ++j) {
      const double entry = matrix[i * size + j];
      result.sum += entry * weights[i - kPanelFirst][j - kPanelFirst];
      for (Index v = 0; v < kVectorCount; ++v) {
        result.products[i * kVectorCount + v] += entry * vectors[j][v];
        if (i >= kPanelLast) result.products[j * kVectorCount + v] += entry * vectors[i][v];
      }
    }
  }
  return result;
}

Contracted contracted(const Operator& op, const Operator& factor, Slope slope,
                      const Points& weights, const Points& vectors) {
  Contracted result{0, std::vector<double>(vectors.values.size())};
  const SlopeTerm terms[] = {{slope, 0, 0.25}, {slope, 0, 0.75}};
  contract(*op.f64, factor.f64.get(), terms,
           {kPanelFirst, kPanelLast, vectors.count, 1, kVectorCount, weights[0], vectors[0],
            &result.sum, result.products.data()},
           nullptr);
  return result;
}

}  // namespace

TEST_CASE("every row's slopes are the derivatives of its values") {
  Points points(163, 3);
  for (double& value : points.values) value = std::abs(value) / 2;
  const Points weights(points.count - kPanelFirst, kPanelLast - kPanelFirst, 1);
  const Points vectors(points.count, kVectorCount, 2);
  const Operator factor = gaussian(0.3, points, points);
  const std::vector<double> factors = whole_matrix({find_kernel("gaussian"), 0.3}, points);

  on_every_target([&] {
    for (int row = 0; row < routines<KernelTable>().size; ++row) {
      const bool is_rational = row == find_kernel("rational_quadratic");
      const Formula formula{row, row == find_kernel("linear") ? 1 : 0.7, {0.25, 2, 1.5, 1.5}};
      const Operator op = dense_operator(formula, points.matrix(), points.matrix());
      INFO(std::string(row_of(formula).name));
      const auto check = [&](Slope slope, std::vector<double> matrix) {
        for (std::size_t i = 0; i < matrix.size(); ++i) matrix[i] *= factors[i];
        const Contracted expected = plain_contraction(matrix, weights, vectors);
        const Contracted found = contracted(op, factor, slope, weights, vectors);
        REQUIRE(std::abs(found.sum - expected.sum) < 1e-6);
        for (std::size_t i = 0; i < found.products.size(); ++i)
          REQUIRE(std::abs(found.products[i] - expected.products[i]) < 1e-6);
      };
      check(Slope::value, whole_matrix(formula, points));
      const auto scale_argument = [](Formula& moved, double step) {
        moved.gamma *= std::exp(step / row_of(moved).slopes.gamma_power);
      };
      check(Slope::log_argument, is_linear(formula)  // whose map does not read gamma
                                     ? whole_matrix(formula, points)
                                     : central_difference(formula, points, scale_argument));
      for (int i = 0; i < kMaxParameters; ++i) {
        const auto slope = static_cast<Slope>(static_cast<int>(Slope::parameter) + i);
        if (contracted(op, factor, slope, weights, vectors).sum == 0) continue;  // It is left out.
        check(slope, central_difference(formula, points, [&](Formula& moved, double step) {
                moved.parameters[i] += step;
                if (is_rational) moved.parameters[1] = 0.5 / moved.parameters[0];
              }));
      }
    }
  });
}

TEST_CASE("a contraction is the same on any number of threads") {
  const Points points(3000, 20), vectors(points.count, kVectorCount, 2);
  const Points weights(points.count - kPanelFirst, kPanelLast - kPanelFirst, 1);
  const Operator op = gaussian(0.05, points, points);
  const auto on = [&](int count) {
    const Threads threads(count);
    return contracted(op, op, Slope::log_argument, weights, vectors);
  };
  CHECK(on(1) == on(3));
}

TEST_CASE("the slope in the argument has its limit where two samples are equal") {
  const Points point(1, 2);
  const auto slope = [&](const char* name) {
    const Formula formula{find_kernel(name), 1, {2, 0.25}};
    const Index only[] = {0};
    double value = 1;
    argument_slopes(dense_operator(formula, point.matrix(), point.matrix()))
        .f64->block(only, only, &value);
    return value;
  };
  CHECK(slope("matern12") == 0);
  CHECK(slope("matern32") == doctest::Approx(-1.0 / 2));
  CHECK(slope("matern52") == doctest::Approx(-1.0 / 6));
  CHECK(slope("periodic") == doctest::Approx(-8 * std::pow(std::acos(-1.0), 2)));
}

}  // namespace kc
