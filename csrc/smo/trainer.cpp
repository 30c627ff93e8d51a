#include "smo/trainer.hpp"

#include <algorithm>
#include <optional>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// Rows are cached when an entry costs more cycles than this for each of its bytes: from 150 dense
// features on. At 123 features, computing rows again took 0.6 of the time; at 256, caching won.
constexpr double kCacheAboveCost = 2.5;
// Below this cost, a fit spends as long reading cached rows as making them, so short ones pay.
constexpr double kMemoryBoundCost = 100;
// Single precision is left out where it keeps fewer than three digits, or is near its range's end.
constexpr double kGreatestRelativeError = 1e-3, kGreatestMagnitude = 1e30;
// A smaller problem is solved sooner in double precision than it is checked there.
constexpr Index kLeastForCoarse = 200;
// Without max_iter, a problem gets this many steps, and more for each variable.
constexpr Index kStepsForAny = 30'000'000, kStepsPerVariable = 500;

// Pages are short enough that a segment's last one wastes little.
Index page_bytes_for(Indices segment_starts) {
  const Index mean = segment_starts.back() / (std::ssize(segment_starts) - 1);
  return sizeof(float) * 192 * std::clamp<Index>(mean / (4 * 192), 1, 8);
}

bool is_usable(const EntryBounds& bounds) {
  double magnitudes = 0, errors = 0;
  for (const EntryBound bound : bounds) {
    if (!(bound.magnitude < kGreatestMagnitude)) return false;
    magnitudes += bound.magnitude, errors += bound.error;
  }
  return errors < kGreatestRelativeError * magnitudes;
}

}  // namespace

template <class T>
struct Trainer::Shared {
  Arithmetic<T> arithmetic;
  typename Columns<T>::Segments segments;

  Shared(const Gram<T>& gram, RowCache& cache, Selection all, Indices samples, Indices starts)
      : arithmetic{gram,
                   gram.traits().cost > kCacheAboveCost * sizeof(T) ? &cache : nullptr,
                   std::vector<T>(all.size()),
                   {}} {
    gram.diagonal(all, arithmetic.diagonal.data());
    for (std::size_t s = 0; s + 1 < starts.size(); ++s) {
      const Indices members = slice(samples, {starts[s], starts[s + 1]});
      segments.push_back(std::make_shared<Segment<T>>(gram, arithmetic.cache,
                                                      std::vector(members.begin(), members.end())));
    }
  }

  Workspace<T> workspace(std::span<const Part> parts) const {
    typename Columns<T>::Segments chosen;
    for (const Part& part : parts) chosen.push_back(segments[part.segment]);
    return {arithmetic, {arithmetic.gram, arithmetic.cache, std::move(chosen)}};
  }
};

Trainer::Trainer(Operator op, Indices samples, Indices segment_starts, Index cache_bytes)
    : operator_(std::move(op)),
      layout_{{samples.begin(), samples.end()}, {segment_starts.begin(), segment_starts.end()}},
      cache_(cache_bytes, page_bytes_for(segment_starts)) {
  const std::vector<Index> every =
      first_indices(*std::max_element(samples.begin(), samples.end()) + 1);
  const Selection all{Side::left, every};
  const Traits traits = operator_.exact->traits();
  if (operator_.is_coarse_faster() || (traits.symmetric && traits.cost < kMemoryBoundCost)) {
    if (const EntryBounds bounds = operator_.coarse->bounds(all); is_usable(bounds)) {
      coarse_ =
          std::make_unique<Shared<float>>(*operator_.coarse, cache_, all, samples, segment_starts);
      coarse_->arithmetic.factors = single_precision_factors(bounds, traits);
    }
  }
  exact_ = std::make_unique<Shared<double>>(*operator_.exact, cache_, all, samples, segment_starts);
  exact_->arithmetic.factors = double_precision_factors(exact_->arithmetic.diagonal);
  require_finite(exact_->arithmetic.diagonal.data(), all.size());
}

Trainer::~Trainer() = default;

std::vector<Outcome> Trainer::solve(const Problems& problems) const {
  std::vector<Outcome> outcomes(problems.parts.size());
  const auto one = [&](Index which) {
    outcomes[which] = solve_one(problems, which);
    report_done();
  };
  parallel_for(std::ssize(outcomes), one, operator_.exact->traits().threaded);
  return outcomes;
}

Outcome Trainer::solve_one(const Problems& problems, Index which) const {
  const std::span<const Part> parts = problems.parts_of(which);
  Variables variables = problems.variables_of(which, layout_);
  const Index count = variables.size();
  const Index limit =
      problems.step_limit < 0 ? kStepsForAny + kStepsPerVariable * count : problems.step_limit;
  const Outcome outcome =
      solve_movable(variables, parts, problems.tols[which], {count, limit, problems.shrinking});
  const double* solution = variables.a.data();
  for (const Part& part : parts) {
    std::copy_n(solution, layout_.size(part.segment), problems.a + part.coefficients);
    solution += layout_.size(part.segment);
  }
  return outcome;
}

// A fold's held-out samples cannot move. They stay only where cached rows include them anyway.
Outcome Trainer::solve_movable(Variables& variables, std::span<const Part> parts, double tol,
                               Budget budget) const {
  std::vector<Index> movable = first_indices(variables.size());
  std::erase_if(movable, [&](Index i) { return variables.low[i] == variables.high[i]; });
  const bool compact = std::ssize(movable) < variables.size() && !movable.empty() &&
                       exact_->arithmetic.cache == nullptr;
  const auto workspace = [&](const auto& shared) {
    const auto whole = shared.workspace(parts);
    return compact ? decltype(whole){whole.arithmetic, whole.columns.subset(movable)} : whole;
  };
  const auto coarse = coarse_ && variables.size() >= kLeastForCoarse
                          ? std::optional(workspace(*coarse_))
                          : std::nullopt;
  Variables part = compact ? variables.subset(movable) : Variables{};
  const Outcome outcome = kc::solve(compact ? part : variables, workspace(*exact_),
                                    coarse ? &*coarse : nullptr, tol, budget);
  if (compact) assign(variables, movable, part.a);
  return outcome;
}

}  // namespace kc
