#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "gram/remote.hpp"
#include "gram/sum_error.hpp"
#include "runtime/monitor.hpp"
#include "smo/screening.hpp"
#include "smo/selection.hpp"
#include "smo/trainer.hpp"
#include "tests/fixtures.hpp"

namespace kc {
namespace {

void insert_row(RowCache& cache, Index segment, Index sample) {
  cache.insert(segment, {&sample, 1}, cache.allocate(1, 64));
}

bool has_row(RowCache& cache, Index segment, Index sample) {
  return cache.find(segment, {&sample, 1})[0] != nullptr;
}

// Solves the dual of C-SVC on noisy labels, checks the KKT condition by brute force, and returns
// the coefficients. Several `copies` of the problem are solved in parallel, as folds are.
std::vector<double> classify(const Points& X, double gamma, Index cache_bytes, double tol,
                             double C = 2, Index copies = 1, const Operator* op = nullptr) {
  const Index n = X.count;
  std::vector<double> p(n), low(n), high(n), all(copies * n), tols(copies, tol);
  for (Index i = 0; i < n; ++i) {
    const bool positive = (X[i][0] > 0) != (i % 17 == 0);
    p[i] = positive ? -1 : 1, low[i] = positive ? 0 : -C, high[i] = positive ? C : 0;
  }
  std::vector<std::array<Part, 2>> parts;
  for (Index k = 0; k < copies; ++k) parts.push_back({{{0, 0, k * n}, {-1, 0, 0}}});
  Trainer trainer(op ? *op : gaussian(gamma, X, X), first_indices(n), std::vector<Index>{0, n},
                  cache_bytes);
  const Outcome outcome = trainer.solve(
      {parts, p.data(), low.data(), high.data(), all.data(), 0, false, tols.data(), -1, true})[0];
  const std::vector<double> a(all.begin(), all.begin() + n);
  CHECK(std::equal(a.begin(), a.end(), all.end() - n));

  double b_up = INFINITY, b_low = -INFINITY;
  for (Index i = 0; i < n; ++i) {
    double g = p[i];
    for (Index j = 0; j < n; ++j)
      g += a[j] == 0 ? 0 : a[j] * plain_gaussian(gamma, X[i], X[j], X.features);
    if (a[i] < high[i]) b_up = std::min(b_up, g);
    if (a[i] > low[i]) b_low = std::max(b_low, g);
  }
  CHECK(b_low - b_up <= tol);
  CHECK(std::abs(outcome.gap - (b_low - b_up)) < 1e-11 * C);
  CHECK(std::abs(std::accumulate(a.begin(), a.end(), 0.0)) < 1e-11 * C);
  return a;
}

// A remote back end that forwards to the processor's operator, and counts its calls. Its float32
// products are wrong by far more than rounding, which only the check in float64 can repair.
struct SloppyBackend {
  Operator inner;
  Index blocks = 0, products = 0;

  static SloppyBackend& of(void* context) { return *static_cast<SloppyBackend*>(context); }

  Operator with_latency(double latency) {
    const auto diagonal = [](void* context, bool, Indices samples, double* out) {
      of(context).inner.f64->diagonal({Side::left, samples}, out);
      return 0;
    };
    const auto block = [](void* context, bool float32, Indices left, Indices right, void* out) {
      ++of(context).blocks;
      float32 ? of(context).inner.f32->block(left, right, static_cast<float*>(out))
              : of(context).inner.f64->block(left, right, static_cast<double*>(out));
      return 0;
    };
    const auto apply = [](void* context, bool float32, bool, Indices outer, Indices summed,
                          const double* vectors, Index, double* out) {
      ++of(context).products;
      const Index starts[] = {0, std::ssize(summed)}, targets[] = {0};
      of(context).inner.f64->apply({Side::right, summed}, {Side::left, outer},
                                   {vectors, 1, starts, targets, 1}, out);
      for (Index j = 0; float32 && j < std::ssize(outer); ++j) out[j] *= 1 + 1e-3 * (outer[j] % 3);
      return 0;
    };
    return remote_operator({diagonal, block, apply, this, 2, 1, latency});
  }
};

}  // namespace

TEST_CASE("a remote back end meets the tolerance in float64, in fewer rounds if calls are slow") {
  const Points X(1500, 3);
  std::vector<Index> rounds;
  for (const double latency : {1.0, 5e5}) {
    SloppyBackend backend{gaussian(0.5, X, X)};
    const Operator op = backend.with_latency(latency);
    classify(X, 0.5, 1 << 20, 1e-4, 2, 1, &op);
    CHECK(backend.products > 0);
    rounds.push_back(backend.blocks);
  }
  CHECK(rounds[1] < rounds[0]);
}

TEST_CASE("the cache evicts the least recently used row") {
  RowCache cache(3 * 64, 64);
  for (Index sample : {0, 1, 2}) insert_row(cache, 0, sample);
  CHECK(has_row(cache, 0, 0));
  insert_row(cache, 1, 0);
  CHECK_FALSE(has_row(cache, 0, 1));
  CHECK((has_row(cache, 0, 0) && has_row(cache, 0, 2) && has_row(cache, 1, 0)));
  const CacheCounts counts = cache.counts();
  CHECK(counts.hits == 4);
  CHECK(counts.misses == 4);
  CHECK(counts.evictions == 1);
  CHECK(counts.peak_bytes == 3 * 64);
}

TEST_CASE("a row that is held outlives its eviction") {
  RowCache cache(64, 64);
  const Index sample = 5;
  const auto held = cache.allocate(1, 64);
  cache.insert(0, {&sample, 1}, held);
  const auto next = cache.allocate(1, 64);
  CHECK_FALSE(has_row(cache, 0, sample));
  CHECK(next[0]->pages[0] != held[0]->pages[0]);
}

TEST_CASE("a first working set holds the worst violators of I_up and of I_low") {
  const Index n = 1000;
  const std::vector<double> zeros(n);
  Variables variables{first_indices(n),
                      zeros,
                      std::vector(n, -1.0),
                      std::vector(n, 1.0),
                      Points(n, 1).values,
                      zeros,
                      zeros,
                      n,
                      0};
  std::vector<Index> expected = first_indices(n);
  std::sort(expected.begin(), expected.end(),
            [&](Index i, Index j) { return variables.gradient[i] < variables.gradient[j]; });
  expected.erase(expected.begin() + 40, expected.end() - 40);
  std::sort(expected.begin(), expected.end());
  CHECK(WorkingSetSelector().next(variables, variables.thresholds(), first_indices(n), 80) ==
        expected);
}

TEST_CASE("every target meets a tolerance that float32 cannot") {
  on_every_target([] { classify(Points(900, 4), 0.5, 1 << 20, 1e-8); });
}

TEST_CASE("the solution has the same bits with any cache and any number of threads") {
  const Points X(800, 170);
  const std::vector<double> with_large_cache = classify(X, 0.01, 1 << 26, 1e-6);
  const Threads threads(5);
  CHECK(classify(X, 0.01, 1 << 17, 1e-6, 2, 3) == with_large_cache);
  CHECK(classify(X, 0.01, 0, 1e-6) == with_large_cache);
}

TEST_CASE("a gradient in stripes gives the same bits on any number of threads") {
  const Points X(4200, 2);
  const std::vector<double> alone = [&] {
    const Threads threads(1);
    return classify(X, 20, 0, 1e-3);
  }();
  const Threads threads(4);
  CHECK(classify(X, 20, 1 << 22, 1e-3, 2, 2) == alone);
}

TEST_CASE("a nearly singular problem with a large C is solved") {
  classify(Points(700, 2), 0.1, 1 << 20, 1e-3, 1e5);
}

TEST_CASE("a cancelled fit unwinds on every thread") {
  const Threads threads(4);
  const Monitor monitor([](void*, double, double) { return -1; }, nullptr);
  CHECK_THROWS_AS(classify(Points(4000, 160), 0.001, 1 << 22, 1e-9, 1e9, 8), Cancelled);
}

TEST_CASE("the relative bound holds, and is tighter where the kernel's values are small") {
  for (const Index features : {1, 8, 28, 300}) {
    // Equal features have equal rounding errors, which is the worst case.
    for (const bool equal : {false, true}) {
      Points support(203, features, 1), queries(50, features, 2);
      for (Points* points : {&support, &queries}) {
        for (Index k = 0; equal && k < std::ssize(points->values); ++k)
          points->values[k] = points->values[k / features * features];
      }
      const std::vector<double> a(203, 0.7);
      const std::vector<Index> rows = first_indices(203), columns = first_indices(50);
      const Index starts[] = {0, 203}, targets[] = {0};
      const Coefficients coefficients{a.data(), 1, starts, targets, 1};
      on_every_target([&] {
        const Operator op = gaussian(1.0 / features, queries, support);
        double f64[50], f32[50];
        op.f64->apply({Side::right, rows}, {Side::left, columns}, coefficients, f64);
        op.f32->apply({Side::right, rows}, {Side::left, columns}, coefficients, f32);
        const EntryBounds row_bounds = op.f32->bounds({Side::right, rows});
        const EntryBounds column_bounds = op.f32->bounds({Side::left, columns});
        const RelativeSumError relative(row_bounds, a.data());
        const double absolute = output_errors(factors_of(row_bounds, sum_factor), coefficients)[0];
        for (Index j = 0; j < 50; ++j) {
          const double bound = relative(column_bounds[j], f32[j]);
          REQUIRE(std::abs(f32[j] - f64[j]) <= bound);
          if (!equal && features > 8)
            REQUIRE(bound < 0.6 * absolute * sum_factor(column_bounds[j]));
        }
      });
    }
  }
}

TEST_CASE("the vote of two classes is the sign of the decision value") {
  const Threads threads(3);
  const Points support(101, 6, 1), queries(333, 6, 2), a(1, 101, 3);
  const Index starts[] = {0, 40, 101}, targets[] = {0, 0};
  const double intercept = 0.1;
  on_every_target([&] {
    std::vector<Index> winners(333);
    const Expansion expansion({a[0], 1, starts, targets, 1});
    predict(expansion, gaussian(0.2, queries, support), 333,
            {Answer::winner, 1, 2, &intercept, 1, nullptr, {}, winners.data()});
    for (Index i = 0; i < 333; ++i) {
      double value = intercept;
      for (Index j = 0; j < 101; ++j)
        value += a[0][j] * plain_gaussian(0.2, queries[i], support[j], 6);
      REQUIRE(winners[i] == (value <= 0));
    }
  });
}

}  // namespace kc
