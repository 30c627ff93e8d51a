// Shrinking and working set selection: which variables the next outer iteration optimises.
#pragma once

#include "smo/variables.hpp"

namespace kc {

// Returns the active set, in increasing order: the variables that could form a violating pair with
// some other variable. Shrinking removes the rest, by the same rule as in LIBSVM.
std::vector<Index> active_variables(const Variables& variables, const GroupThresholds& thresholds);
// Returns those of them that are among `positions`, which must be in increasing order.
std::vector<Index> active_variables(const Variables& variables, const GroupThresholds& thresholds,
                                    std::vector<Index> positions);

// Chooses successive working sets. It remembers the last one, so that consecutive sets overlap.
class WorkingSetSelector {
 public:
  // Returns the positions of the next working set, in increasing order.
  //
  // Up to size / 2 variables of the last set are kept, free ones first. With `all_free`, every free
  // variable is taken instead, and they must fit in `size`. The set is then filled up to `size`
  // with the worst violators, in equal numbers from I_up and I_low of each group.
  std::vector<Index> next(const Variables& variables, const GroupThresholds& thresholds,
                          Indices active_set, Index size, bool all_free = false);

 private:
  std::vector<Index> members_;  // the last working set, most recently added first
  std::vector<char> is_member_;
};

}  // namespace kc
