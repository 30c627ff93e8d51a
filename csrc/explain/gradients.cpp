#include "explain/gradients.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "explain/loops.hpp"
#include "gram/backend.hpp"
#include "gram/kernel_table.hpp"
#include "runtime/pool.hpp"

namespace kc {

void metric_gradients(Metric metric, const double* queries, Index rows, const double* S,
                      const double* weights, const TransposedVectors& z, double* out) {
  constexpr Index kRun = 1024;  // The vectors of a run stay in the cache for all rows of a task.
  const auto weighted_slopes = routines<ExplanationRoutines>().weighted_slopes;
  std::fill_n(out, rows * z.features, 0.0);
  parallel_ranges(rows, 0.5 * z.count * (z.features + 1), 1, [&](Range task) {
    double s[kRun];
    for (Index first = 0; first < z.count; first += kRun) {
      const Index count = std::min(kRun, z.count - first);
      for (Index i = task.begin; i < task.end; ++i) {
        for (Index j = 0; j < count; ++j) s[j] = S[i * z.count + first + j] * weights[first + j];
        for (Index k = 0; k < z.features; ++k) {
          const Index at = i * z.features + k;
          out[at] += weighted_slopes(metric, s, queries[at], z.values + k * z.count + first, count);
        }
      }
    }
  });
}

void SmallProcess::evaluate(const double* query, bool gradients, double* out) const {
  const ExplanationRoutines& loops = routines<ExplanationRoutines>();
  const KernelRow& row = row_of(formula);
  const Index n = samples.count, d = samples.features, padded = round_up(n + 1, kPanelColumns);
  const auto gamma_of = [&](Index k) { return formula.gammas ? formula.gammas[k] : 1; };
  std::vector<double> memory(3 * padded);
  double *sums = memory.data(), *v = sums + padded, *slopes = v + padded;
  const double unit = row.expands_distance ? -formula.gamma * std::numbers::log2e : 1;
  for (Index k = 0; k < d; ++k) {
    const double *z = samples.values + k * n, gamma = gamma_of(k) * unit;
    for (Index j = 0; j < n; ++j) sums[j] += gamma * (query[k] - z[j]) * (query[k] - z[j]);
  }
  double* wanted[kSlopeCount] = {v, slopes};
  row.slopes.of_sums(formula, sums, n + 1, wanted);  // The last sum is the query's with itself.
  for (Index j = 0; j <= n; ++j) v[j] = constant + scale * v[j];
  double* variance = out + (gradients ? d + 1 : 1);
  *out = loops.dot(v, coefficients, n);
  for (Index i = 0; i < n; ++i) v[i] = (v[i] - loops.dot(factor + i * n, v, i)) / factor[i * n + i];
  *variance = v[n] - loops.dot(v, v, n);
  if (!gradients) return;

  for (Index i = n - 1; i >= 0; --i) {
    const double solved = v[i] /= factor[i * n + i];
    for (Index j = 0; j < i; ++j) v[j] -= solved * factor[i * n + j];
  }
  metric_gradients(Metric::squared, query, 1, slopes, coefficients, samples, out + 1);
  metric_gradients(Metric::squared, query, 1, slopes, v, samples, variance + 1);
  const double outer = scale * std::pow(formula.gamma, row.slopes.gamma_power);
  for (Index k = 0; k < d; ++k)
    out[1 + k] *= outer * gamma_of(k), variance[1 + k] *= -2 * outer * gamma_of(k);
}

}  // namespace kc
