// Describes a batch of dual problems (variables.hpp), in arrays that the caller owns.
//
// The samples are divided into segments, typically one for each class. A problem has one or two
// parts, and each part has a variable for every sample of one segment. A one-versus-one problem,
// for example, has one part for each of its two classes. Problems that use the same segment share
// its kernel values.
#pragma once

#include "smo/variables.hpp"

namespace kc {

// The variables of one problem that belong to one segment.
struct Part {
  Index segment;      // -1 if the problem has no second part
  Index data_offset;  // where the part begins in p, low and high
  Index a_offset;     // where the part begins in a
};

// The samples of each segment: segment s is samples[starts[s] .. starts[s + 1]). A sample may
// belong to several segments.
struct SegmentLayout {
  std::vector<Index> samples, starts;

  Index segments() const { return std::ssize(starts) - 1; }
  Index size(Index segment) const { return starts[segment + 1] - starts[segment]; }
  Indices of(Index segment) const { return slice(samples, {starts[segment], starts[segment + 1]}); }
};

struct Problems {
  std::span<const std::array<Part, 2>> parts;
  const double *p, *low, *high;
  double* a;  // a feasible starting point, overwritten with the solution
  double epsilon;
  bool grouped;        // true if each part has its own equality constraint
  const double* tols;  // the tolerance of each problem
  // The limit on SMO steps for each problem. A negative value selects a generous default, so that
  // every fit terminates.
  Index step_limit;
  bool shrinking;
  // `scored` is null, or has a flag for each entry of p. Where the flag is set, (K a)_i of the
  // solution is written to `sums`, which has the layout of `a`. Its error is at most the problem's
  // tolerance.
  const bool* scored = nullptr;
  double* sums = nullptr;
  // If false, an outcome may come from float32 alone, and its gap is then a worst-case bound.
  bool f64_outcomes = true;

  std::span<const Part> parts_of(Index problem) const {
    return std::span(parts[problem]).first(parts[problem][1].segment < 0 ? 1 : 2);
  }
  // Returns one problem's variables at the starting point, with p in place of the gradient.
  Variables variables_of(Index problem, const SegmentLayout& layout) const;
};

// Turns the initial guess in `problems.a` into a feasible point, changing few of its values. If
// `totals` is given, the first part of problem k sums to totals[k] and the second to -totals[k].
// Otherwise the two parts together sum to zero. Only `parts`, `low`, `high` and `a` are read.
void make_feasible(const Problems& problems, Indices segment_starts, const double* totals);

}  // namespace kc
