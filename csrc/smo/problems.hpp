// Many problems over the segments of one layout, in arrays that the caller owns.
#pragma once

#include "smo/variables.hpp"

namespace kc {

// One segment's variables within a problem.
struct Part {
  Index segment;      // -1: the problem has no second part
  Index data_offset;  // where its p, low and high begin
  Index a_offset;     // where its a begin
};

// The samples that have variables, in segments such as classes. A sample may be in several.
struct SegmentLayout {
  std::vector<Index> samples, starts;

  Index segments() const { return std::ssize(starts) - 1; }
  Index size(Index segment) const { return starts[segment + 1] - starts[segment]; }
  Indices of(Index segment) const { return slice(samples, {starts[segment], starts[segment + 1]}); }
};

struct Problems {
  std::span<const std::array<Part, 2>> parts;
  const double *p, *low, *high;
  double* a;  // a feasible start, replaced by the solution
  double epsilon;
  bool grouped;        // whether each part keeps its own sum
  const double* tols;  // by problem
  Index step_limit;    // for each problem; negative: a generous one, so that every fit ends
  bool shrinking;
  // Unless it is null, `scored` has a flag for each term. Where it is set, the solution's (K a)_i
  // goes to `sums`, which is laid out as `a`. It is wrong by the problem's tolerance at most.
  const bool* scored = nullptr;
  double* sums = nullptr;
  // If not, an outcome may come from single precision, and its gap be a worst-case bound.
  bool exact_outcomes = true;

  std::span<const Part> parts_of(Index problem) const {
    return std::span(parts[problem]).first(parts[problem][1].segment < 0 ? 1 : 2);
  }
  // One problem's variables at its start, with p for their gradient.
  Variables variables_of(Index problem, const SegmentLayout& layout) const;
};

// Turns the guess in `problems.a` into a feasible point, changing few of its values. With `totals`,
// the first part of each problem adds up to its total, and the second to minus that. Without them
// the two parts add up to zero. Only the parts, `low`, `high` and `a` are read.
void make_feasible(const Problems& problems, Indices segment_starts, const double* totals);

}  // namespace kc
