#include "gram/sum_error.hpp"

namespace kc {

std::vector<double> output_errors(std::span<const double> factors,
                                  const Coefficients& coefficients) {
  const Index count = std::ssize(factors);
  std::vector<double> errors(coefficients.outputs);
  for (Index s = 0; s + 1 < std::ssize(coefficients.segment_starts); ++s) {
    for (Index line = 0; line < coefficients.lines; ++line) {
      double sum = 0;
      for (Index i = coefficients.segment_starts[s]; i < coefficients.segment_starts[s + 1]; ++i) {
        sum += weight_bound(coefficients.values[line * count + i]) * factors[i];
      }
      errors[coefficients.targets[s * coefficients.lines + line]] += sum;
    }
  }
  return errors;
}

}  // namespace kc
