// Which variables the next round works on.
#pragma once

#include "smo/variables.hpp"

namespace kc {

// The variables that are part of some violating pair, by rising position. The rest are stuck.
std::vector<Index> active_variables(const Variables& variables, const GroupThresholds& thresholds);

class WorkingSetSelector {
 public:
  // Keeps up to half of the last set, free variables first, or else all free variables, which must
  // fit. Fills up to `size` with the worst violators from both ends of each group. Returns rising
  // positions.
  std::vector<Index> next(const Variables& variables, const GroupThresholds& thresholds,
                          Indices active_set, Index size, bool all_free = false);

 private:
  std::vector<Index> members_;  // the newest first
  std::vector<char> is_member_;
};

}  // namespace kc
