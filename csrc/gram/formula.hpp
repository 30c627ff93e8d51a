// A kernel on vectors is a metric, summed over the features, and a scalar map of that sum. Each
// such kernel is a row of the table in kernel_table_target.cpp.
#pragma once

namespace kc {

enum class Metric { dot, squared, manhattan, chi_squared };

constexpr int kMaxParameters = 4;

// A kernel of the table, with values for its constants.
struct Formula {
  int row;  // its position in the table, as find_kernel returns it
  // The factor on the dot product or on the distance. The dense engine moves part of a distance's
  // factor into the data, so a map must use the distance only as gamma times the distance.
  double gamma;
  // The kernel's other constants, which its row explains.
  double parameters[kMaxParameters] = {};
  // For the squared metric, a factor on each feature's squared difference. It may be null.
  const double* gammas = nullptr;
};

// Returns the position of the kernel with this name, or throws std::invalid_argument.
int find_kernel(const char* name);

Metric metric_of(const Formula& formula);
bool is_linear(const Formula& formula);

}  // namespace kc
