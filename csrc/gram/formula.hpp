#pragma once

namespace kc {

// A kernel on vectors is a metric, summed over the features, and a scalar map of that sum.
enum class Form {
  linear,           // x.z
  polynomial,       // (gamma x.z + coef0)^degree
  sigmoid,          // tanh(gamma x.z + coef0)
  gaussian,         // exp(-gamma |x - z|^2)
  matern12,         // exp(-r), with r = gamma |x - z|
  matern32,         // (1 + r) exp(-r)
  matern52,         // (1 + r + r^2 / 3) exp(-r)
  minus_squared,    // -gamma^2 |x - z|^2
  minus_manhattan,  // -gamma |x - z|_1
  laplacian,        // exp(-gamma |x - z|_1)
  chi2,             // exp(-gamma c), with c = sum (x_k - z_k)^2 / (x_k + z_k)
  additive_chi2,    // -gamma c
};

enum class Metric { dot, squared, manhattan, chi_squared };

// The forms are listed by metric.
[[maybe_unused]] static constexpr Metric metric_of(Form form) {
  if (form < Form::gaussian) return Metric::dot;
  if (form < Form::minus_manhattan) return Metric::squared;
  return form < Form::chi2 ? Metric::manhattan : Metric::chi_squared;
}

struct Formula {
  Form form;
  double gamma, coef0, degree;
  // For the squared metric: a factor on each feature's square.
  const double* gammas = nullptr;
};

}  // namespace kc
