#pragma once

namespace kc {

// A kernel on vectors is a metric, summed over the features, and a scalar map of that sum.
enum class Form {
  linear,      // x.z
  polynomial,  // (gamma x.z + coef0)^degree
  sigmoid,     // tanh(gamma x.z + coef0)
  gaussian,    // exp(-gamma |x - z|^2)
};

struct Formula {
  Form form;
  double gamma, coef0, degree;
};

}  // namespace kc
