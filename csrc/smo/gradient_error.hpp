// How wrong a gradient can be that was kept up to date by adding products with changes.
//
// Where an entry has the same bits however it is computed, the errors of the entries cancel as a
// coefficient goes up and down again, and only those of the additions drift. So the gradient of
// sample i is wrong by at most
//
//     entries[i] weight_of(the support, entries) + updates[i] weight_of(all changes, updates).
#pragma once

#include "gram/gram.hpp"
#include "smo/variables.hpp"

namespace kc {

// Each has a number for each sample.
struct ErrorFactors {
  std::vector<double> norms;  // entry (i, j) is at most about sizes[i] sizes[j]
  std::vector<double> entry_error, update_error;
};

// In single precision they are worst-case bounds. `same_bits` says that every product is a sum of
// the same entries.
ErrorFactors f32_error_factors(const EntryBounds& bounds, bool same_bits);
// Double precision is the reference, so its entries have no error. Its drift is an estimate, which
// tells when to compute the gradients afresh.
ErrorFactors f64_error_factors(std::span<const double> diagonal);

// The sum over the changes of the amount's size times the sample's factor. In single precision an
// amount counts for at least what its underflow could cost.
template <class T>
double weighted_l1_norm(const SparseCoefficients& changes, const std::vector<double>& factors);

}  // namespace kc
