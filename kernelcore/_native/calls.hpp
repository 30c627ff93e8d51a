// Adapters between Cython and the core. They replace the core's templates, spans of structures and
// other types that Cython cannot express by plain arguments.
#pragma once

#include <algorithm>

#include "distance/medoids.hpp"
#include "distance/nearest.hpp"
#include "gram/apply.hpp"
#include "gram/block.hpp"
#include "gram/indexed.hpp"
#include "gram/slopes.hpp"
#include "gram/stored.hpp"
#include "gram/sum_error.hpp"
#include "smo/trainer.hpp"

namespace kc::calls {

// These two functions act on the exception that is being handled, so they may be called only from a
// catch block. The first returns null unless that exception is a KernelOverflow.
inline const char* overflow_message() {
  try {
    throw;
  } catch (const KernelOverflow& error) {
    return error.what();
  } catch (...) {
    return nullptr;
  }
}

inline void rethrow() { throw; }

// Calls use(gram, T{}) with the operator's Gram of the requested precision T.
template <class Use>
void cast_result(const Operator& op, bool float32, Use use) {
  if (float32) return use(*op.f32, float{});
  use(*op.f64, double{});
}

inline void block(const Operator& op, bool float32, Indices rows, Indices columns, bool mirrored,
                  bool transposed, void* out) {
  cast_result(op, float32, [&]<class T>(const Gram<T>& gram, T) {
    if (mirrored) return gram.symmetric_block(rows, static_cast<T*>(out));
    if (transposed) return tiled_block(gram, rows, columns, static_cast<T*>(out), true);
    gram.block(rows, columns, static_cast<T*>(out));
  });
}

inline void diagonal(const Operator& op, bool float32, bool right, Indices samples, void* out) {
  cast_result(op, float32, [&]<class T>(const Gram<T>& gram, T) {
    gram.diagonal({right ? Side::right : Side::left, samples}, static_cast<T*>(out));
    require_finite(static_cast<T*>(out), std::ssize(samples));
  });
}

// Multiplies by K, or by its transpose. `summed` selects the samples that the coefficients belong
// to, and `outer` the samples of the other side, which each get a row of `out`.
inline void apply(const Operator& op, bool float32, Indices outer, Indices summed, bool transposed,
                  const Coefficients& coefficients, double* out) {
  const Selection rows{transposed ? Side::left : Side::right, summed};
  const Selection columns{transposed ? Side::right : Side::left, outer};
  cast_result(op, float32,
              [&](const auto& gram, auto) { gram.apply(rows, columns, coefficients, out); });
}

inline void apply_symmetric(const Operator& op, bool float32, Indices samples,
                            const double* vectors, Index count, double* out) {
  if (const auto* stored = dynamic_cast<const StoredGram*>(op.f64.get()))
    return stored->multiply(samples, vectors, count, out);
  cast_result(op, float32,
              [&](const auto& gram, auto) { gram.apply_symmetric(samples, vectors, count, out); });
}

inline double contract(const Operator& op, const Operator* factor,
                       const std::vector<SlopeTerm>& terms, const Contraction& contraction,
                       double* panel) {
  return kc::contract(*op.f64, factor ? factor->f64.get() : nullptr, terms, contraction, panel);
}

inline Traits traits(const Operator& op) { return op.f64->traits(); }

// Returns an operator that computes in float64 even when it is asked for float32 values.
inline Operator in_float64(const Operator& op) { return with_rounded_f32(op.f64); }

inline bool all_finite(const void* values, bool float32, Index count) {
  if (!float32)
    return routines<SumRoutines<double>>().all_finite(static_cast<const double*>(values), count);
  return routines<SumRoutines<float>>().all_finite(static_cast<const float*>(values), count);
}

// Unpacks `count` problems. `parts` has three indices for each of a problem's two parts.
inline std::vector<std::array<Part, 2>> parts_from(const Index* parts, Index count) {
  std::vector<std::array<Part, 2>> pairs(count);
  for (auto& pair : pairs) {
    for (Part& part : pair) part = {parts[0], parts[1], parts[2]}, parts += 3;
  }
  return pairs;
}

inline void make_feasible(const Index* parts, Index count, Problems problems, Indices starts,
                          const double* totals) {
  const auto pairs = parts_from(parts, count);
  problems.parts = pairs;
  kc::make_feasible(problems, starts, totals);
}

// `out` gets one row for each problem, which holds the fields of its Outcome in their order.
inline void solve(Trainer& trainer, const Index* parts, Index count, Problems problems,
                  double* out) {
  const auto pairs = parts_from(parts, count);
  problems.parts = pairs;
  for (const Outcome& outcome : trainer.solve(problems)) {
    *out++ = outcome.gap;
    *out++ = outcome.gradient_error;
    *out++ = outcome.rho[0];
    *out++ = outcome.rho[1];
    *out++ = outcome.b_up;
    *out++ = static_cast<double>(outcome.steps);
  }
}

inline void nearest(const Operator& op, Index queries, const double* offsets, Index width,
                    Index count, Index* positions, double* scores) {
  kc::nearest(*op.f64, queries, {offsets, offsets + width}, count, positions, scores);
}

inline Index best_medoid(const Operator& op, Indices samples) {
  return kc::best_medoid(*op.f64, samples);
}

inline Index swap_medoids(const Operator& op, Index samples, Index* medoids, Index count) {
  return kc::swap_medoids(*op.f64, samples, {medoids, medoids + count});
}

// Returns the greatest bound on the float32 error of an entry among these samples of the right
// side. It is infinite if no bound is known.
inline double max_float32_error(const Operator& op, Indices samples) {
  double max_error = 0;
  for (const EntryBound bound : op.f32->bounds({Side::right, samples})) {
    if (std::isnan(bound.error)) return INFINITY;
    max_error = std::max(max_error, bound.error);
  }
  return max_error;
}

// The float32 error of output k for query i is at most output_bounds[k] * query_factors[i].
inline void float32_errors(const Operator& op, Indices support, Indices queries,
                           const Coefficients& coefficients, double* output_bounds,
                           double* query_factors) {
  const auto factors = [&](Selection samples) {
    return factors_of(op.f32->bounds(samples), sum_factor);
  };
  std::ranges::copy(output_errors(factors({Side::right, support}), coefficients), output_bounds);
  std::ranges::copy(factors({Side::left, queries}), query_factors);
}

}  // namespace kc::calls
