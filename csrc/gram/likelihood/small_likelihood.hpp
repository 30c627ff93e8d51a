// The log marginal likelihood of a Gaussian process on a few hundred samples, with its gradient and
// its average information matrix. kernelcore/gaussian_process/_likelihood.py has the formulas.
//
// At this size, binding operators and calling LAPACK cost more than the arithmetic. So this class
// keeps every matrix, runs on one thread, and allocates nothing after its first evaluation.
#pragma once

#include <vector>

#include "gram/kernel_table.hpp"
#include "gram/likelihood/routines.hpp"
#include "runtime/buffer.hpp"

namespace kc {

// The number factor * exp(rate * the sum of the logarithms at these positions).
struct Monomial {
  double factor, rate;
  std::vector<Index> positions;
};

// The covariance is diag(noise) plus a sum of terms. Each is an amplitude times a matrix.
class SmallLikelihood {
 public:
  // `targets` has one row of `size` values for each target.
  SmallLikelihood(Index size, const double* targets, Index n_targets, const double* noise,
                  Index n_parameters);

  void add_identity(const Monomial& amplitude);
  // Only the upper half of the matrix is read.
  void add_matrix(const Monomial& amplitude, const double* matrix);
  // The matrix is f(u), where u = sum_f weights[f] (x_f - z_f)^2 and f is the formula's map. There
  // is a row of `size` values for each feature, and one weight for each or one for all.
  void add_radial(const Monomial& amplitude, const Formula& formula, const double* features,
                  Index n_features, const std::vector<Monomial>& weights);

  // Returns the value at these logarithms of the parameters. It is NaN if the matrix overflows, or
  // a pivot is so small that rounding errors may have decided it.
  double evaluate(const double* logarithms);
  // Writes the derivatives at the last evaluation, which must have given a number, and uses up its
  // factor. `curvature` may be null.
  void differentiate(double* gradient, double* curvature);
  // Writes A^-1 y of the last evaluation, in the shape of the targets.
  void dual_coefficients(double* out) const;

 private:
  struct Term {
    Monomial amplitude;
    double scale = 0;
    // Triangles. The identity has neither, and only a radial term has slopes: dk/du if it has a
    // weight for each feature, and otherwise u dk/du.
    Buffer<double> values, slopes;
    Formula formula{};
    Buffer<double> features;
    std::vector<Monomial> weights;
    std::vector<double> weight_values;
  };

  Term& add_term(const Monomial& amplitude);
  Buffer<double> padded_rows(const double* rows, Index count) const;
  void compute_radial(Term& term, const double* logarithms);
  void keep_upper_half(double* triangle) const;
  bool factorise();

  const LikelihoodRoutines& routines_ = routines<LikelihoodRoutines>();
  SmallLayout layout_;
  Index n_targets_, n_parameters_, triangle_size_ = 0;
  std::vector<Term> terms_;
  std::vector<double> noise_;
  Buffer<double> targets_, dual_, floors_, reciprocals_, sums_, square_, inverse_factor_, products_;
};

}  // namespace kc
