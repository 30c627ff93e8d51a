// Tests the accuracy of the scalar maps, and the dense engine's blocks and products.
#include <doctest/doctest.h>

#include <limits>
#include <numbers>
#include <numeric>

#include "gram/apply.hpp"
#include "gram/block.hpp"
#include "gram/mirror.hpp"
#include "tests/fixtures.hpp"

namespace kc {

template <class T>
constexpr double kGaussianTolerance = sizeof(T) == 4 ? 1e-5 : 1e-12;

TEST_CASE_TEMPLATE("2^t and tanh are right to a few units in the last place", T, float, double) {
  on_every_target([] {
    const auto map = [](const char* name, T* values, Index count) {
      const Formula formula{find_kernel(name), 1};
      tiles_of<T>(formula).map(formula, values, count);
    };
    const double epsilon = std::numeric_limits<T>::epsilon();
    std::vector<T> arguments;
    for (double size = 1e-20; size < 120; size *= 1.003) arguments.push_back(-size);
    std::vector<T> powers = arguments, tanhs = arguments;
    map("gaussian", powers.data(), std::ssize(powers));
    map("sigmoid", tanhs.data(), std::ssize(tanhs));
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      REQUIRE(powers[i] <= 1);
      REQUIRE(std::abs(powers[i] / std::exp2(double(arguments[i])) - 1) < 3 * epsilon);
      REQUIRE(std::abs(tanhs[i] / std::tanh(double(arguments[i])) - 1) < 8 * epsilon);
    }
    T edges[] = {0, -5000, -std::numeric_limits<T>::infinity(),
                 std::numeric_limits<T>::quiet_NaN()};
    map("gaussian", edges, 4);
    CHECK(edges[0] == 1);
    CHECK(edges[1] == 0);
    CHECK(edges[2] == 0);
    CHECK(std::isnan(edges[3]));
  });
}

TEST_CASE_TEMPLATE("the maps with a logarithm or a sine are accurate for any argument", T, float,
                   double) {
  on_every_target([] {
    const long double epsilon = std::numeric_limits<T>::epsilon();
    const auto value = [](const Formula& formula, T squares) {
      tiles_of<T>(formula).map(formula, &squares, 1);
      return squares;
    };
    for (double size = 1e-18; size < 1e18; size *= 1.01) {
      const T s = size;
      for (const T alpha : {0x1p-20, 0.5, 3.0, 0x1p30}) {
        const Formula formula{find_kernel("rational_quadratic"), 1, {alpha, 0.5 / alpha}};
        const long double expected = std::exp(-alpha * std::log1p(s / (2.0L * alpha)));
        REQUIRE(std::abs(value(formula, s) - expected) < 4 * epsilon);
      }
      // The square root of x * x is exact, because x has only 12 significant bits.
      int exponent = 0;
      const double fraction = std::round(std::frexp(size, &exponent) * 4096) / 4096;
      const T x = std::ldexp(fraction, exponent);
      const long double sine = std::sin(std::numbers::pi_v<long double> * std::remainder(x, 1));
      for (const T inverse_scale : {0.5, 1.0, 1000.0}) {
        const long double expected = std::exp(-2 * std::pow(sine * inverse_scale, 2));
        const Formula formula{find_kernel("periodic"), 1, {inverse_scale}};
        REQUIRE(std::abs(value(formula, x * x) - expected) < 6 * epsilon);
      }
    }
  });
}

TEST_CASE_TEMPLATE("blocks equal the plain loop and write nothing past their end", T, float,
                   double) {
  on_every_target([] {
    for (Index d : {1, 7, 17, 256}) {
      for (const Range shape : {Range{1, 1}, {2, 49}, {11, 47}, {197, 100}}) {
        const Index n = shape.begin, m = shape.end;
        const Points X(n, d, 1), Y(m, d, 2);
        std::vector<T> K(n * m + 1, -7);
        gram_of<T>(gaussian(1.0 / d, X, Y)).block(first_indices(n), first_indices(m), K.data());
        REQUIRE(K.back() == -7);
        for (Index at = 0; at < n * m; ++at) {
          REQUIRE(std::abs(K[at] - plain_gaussian(1.0 / d, X[at / m], Y[at % m], d)) <
                  kGaussianTolerance<T>);
        }
      }
    }
  });
}

TEST_CASE_TEMPLATE("the fused product is bit-identical to a product with stored blocks", T, float,
                   double) {
  on_every_target([] {
    const Points X(205, 5), weights(205, 1, 3);
    const Operator op = gaussian(3, X, X);  // narrow, so that some entries are recomputed
    const Gram<T>& gram = gram_of<T>(op);
    const auto all = first_indices(205);
    const auto rows = gram.pack_rows({Side::left, all}),
               columns = gram.pack_columns({Side::right, all});
    const std::vector<T> w(weights.values.begin(), weights.values.end());
    std::vector<double> fused(205), stored(205);
    gram.accumulate(*rows, {0, 205}, *columns, {0, 205}, w.data(), fused.data());
    gram.Gram<T>::accumulate(*rows, {0, 205}, *columns, {0, 205}, w.data(), stored.data());
    CHECK(fused == stored);
  });
}

TEST_CASE_TEMPLATE("a sub-block is copied across the diagonal, and nothing else changes", T, float,
                   double) {
  constexpr Index n = 53, kCuts[] = {0, 3, 16, 21, 40, n};
  const auto check = [&](Range r, Range c) {
    std::vector<T> matrix(n * n);
    std::iota(matrix.begin(), matrix.end(), T{0});
    std::vector<T> expected = matrix;
    for (Index i = r.begin; i < r.end; ++i) {
      for (Index j = c.begin; j < std::min(c.end, i); ++j) expected[j * n + i] = matrix[i * n + j];
    }
    copy_lower_to_upper(r, c, matrix.data(), n);
    REQUIRE(matrix == expected);
  };
  on_every_target([&] {
    for (Index first : kCuts) {
      for (Index second : kCuts) {
        check({first, n}, {0, second});
        check({0, first}, {second, n});
        check({first, n}, {second, n});
      }
    }
  });
}

TEST_CASE("the symmetric product equals the plain sum") {
  on_every_target([] {
    for (const auto& [n, count] : {std::pair<Index, Index>{1300, 2}, {301, 23}}) {
      const Points X(n, 3);
      Points vectors(count, n, 5);
      // A square skips the vectors that are zero along both of its sides.
      for (Index v = 0; v < count; v += 5) std::fill_n(&vectors.values[v * n], n * 5 / 6, 0.0);
      std::vector<double> product(count * n);
      gaussian(0.5, X, X).f64->apply_symmetric(first_indices(n), vectors[0], count, product.data());
      for (Index at = 0; at < count * n; at += 13) {
        double sum = 0;
        for (Index j = 0; j < n; ++j)
          sum += plain_gaussian(0.5, X[at % n], X[j], 3) * vectors[at / n][j];
        REQUIRE(std::abs(product[at] - sum) < 1e-11);
      }
    }
  });
}

TEST_CASE_TEMPLATE("many vectors at once give the bits of one at a time", T, float, double) {
  constexpr Index kHeight = 203, kWidth = 107, kCount = 19;
  const Points block(kHeight, kWidth), vectors(kCount, kHeight, 5);
  const std::vector<T> entries(block.values.begin(), block.values.end()),
      weights(vectors.values.begin(), vectors.values.end());
  std::vector<T> transposed(entries.size());
  std::vector<const T*> rows;
  for (Index i = 0; i < kHeight; ++i) {
    rows.push_back(&entries[i * kWidth]);
    for (Index j = 0; j < kWidth; ++j) transposed[j * kHeight + i] = rows[i][j];
  }
  on_every_target([&] {
    const auto& sums = routines<SumRoutines<T>>();
    std::vector<double> alone(kCount * kWidth), together(alone), from_transposed(alone);
    for (Index v = 0; v < kCount; ++v)
      sums.add_weighted_rows(rows.data(), &weights[v * kHeight], kHeight, kWidth,
                             &alone[v * kWidth]);
    sums.add_block_product({entries.data(), kWidth, kHeight, kWidth, false, weights.data(), kHeight,
                            kCount, together.data(), kWidth});
    sums.add_block_product({transposed.data(), kHeight, kHeight, kWidth, true, weights.data(),
                            kHeight, kCount, from_transposed.data(), kWidth});
    CHECK(together == alone);
    CHECK(from_transposed == alone);
  });
}

}  // namespace kc
