// The gradient of a problem while the decomposition method works on it. It lies in the problem's
// Variables, unless the back end keeps it (gradient_keeper.hpp) or it is updated in stripes
// (stripes.hpp). In those cases, the Variables are up to date only at the candidates and in the
// last working set, until `fetch` is called.
#pragma once

#include <functional>

#include "smo/stripes.hpp"

namespace kc {

template <class T>
class Gradient {
 public:
  // Stripes are used only if there are at least two.
  Gradient(Variables& variables, const KernelColumns<T>& columns, Index n_stripes);

  // Starts a round. If there are at most `max_free` free variables, the candidates will hold them.
  GroupThresholds thresholds(Index max_free);
  // Whether the thresholds are those of one stripe and the last working set alone. The true KKT gap
  // may then be larger, and `n_active` is an estimate.
  bool is_striped() const { return is_striped_; }

  // Returns the part of the active set from which the next working set is chosen, in increasing
  // order. It is the whole active set if the Variables are up to date.
  std::vector<Index> candidates(const GroupThresholds& thresholds) const;
  Index n_active(Indices candidates) const;
  Index n_free(Indices candidates) const;

  // Calls `work`, which must not change the Variables, while other threads update a stripe.
  void overlap_with(const std::function<void()>& work);

  // Assigns new values to a working set, and follows the changes, which it returns. `gradient` is
  // what the subproblem made of the set's own gradient. `is_finite` then says if all went well.
  SparseCoefficients update(Indices working_set, std::span<const double> a,
                            std::span<const double> gradient);
  bool is_finite() const { return is_finite_; }

  // Brings the whole gradient in the Variables up to date. Returns whether that was needed.
  bool fetch();
  // Does the same, and uses no stripes from now on.
  void stop_striping() { fetch(), n_stripes_ = 0; }

 private:
  GroupThresholds survey(Index max_free);

  Variables& variables_;
  const KernelColumns<T>& columns_;
  const GradientKeeper* const keeper_;
  Index n_stripes_, n_changes_ = 0;
  std::optional<Stripes<T>> stripes_;
  bool is_away_ = false, is_striped_ = false, is_finite_ = true;
  Survey survey_{};
  // The last working set, and its union with the current stripe.
  std::vector<Index> working_set_, up_to_date_;
};

}  // namespace kc
