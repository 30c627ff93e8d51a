// Every kernel on vectors that the core computes. docs/adding-a-kernel.md shows how to add one.
//
// A row gives, in this order:
//   the metric   DotProduct, SquaredDistance, ManhattanDistance or ChiSquaredDistance;
//   the name     by which a Python class asks for the kernel;
//   the cost     of the scalar map, in cycles for one vector: 12 for an exponential;
//   the bound    on the error of float32, from those in rounding.hpp;
//   the map      from a vector of sums of the metric to the kernel's values. It may use the
//                functions in simd/math.hpp and simd/vector.hpp. `c.gamma` is the formula's gamma,
//                and c[0], c[1], ... are its other parameters;
//   the slopes   {dk/du, {dk/dc[0], dk/dc[1], ...}}, from the kernel's argument u and its value k.
//                u is gamma times the sum, or gamma^2 times the sum of SquaredDistance. The slope
//                of a parameter that is never learned may be left out;
//   the log      of k, from one u. It is optional, and keeps the digits of 1 - k for near samples.
//
// The order of the rows has no meaning. Dense and sparse samples, both precisions and every
// instruction set follow from the row.
#include "gram/kernel_table.hpp"

#include "gram/kernel_row.hpp"
#include "gram/rounding.hpp"
#include "simd/math.hpp"

namespace kc {
namespace {

// (1 + linear r + square r^2) exp(-r), where r = gamma |x - z|.
template <class T>
KC_INLINE Vector<T> matern(Vector<T> squares, T gamma, T linear, T square) {
  const Vector<T> r = min(splat<T>(1e4), sqrt(squares) * gamma);
  const Vector<T> factor = fma(fma(r, splat(square), splat(linear)), r, splat<T>(1));
  return min(splat<T>(1), factor * exp2(r * T(-kLog2E)));
}

// log((1 + r + square r^2) exp(-r)), where u = r^2.
double log_matern(double u, double square) {
  return __builtin_log1p(__builtin_sqrt(u) + square * u) - __builtin_sqrt(u);
}

constexpr auto kPolynomialSlopes = [](Doubles u, Doubles, const Constants<double>& c) {
  const Doubles slope = c[1] == 0 ? Doubles{} : pow(u + c[0], c[1] - 1) * c[1];
  return Slopes{slope, {slope}};
};
constexpr auto kExponentialSlopes = [](Doubles, Doubles k, const auto&) { return Slopes{-k}; };
constexpr auto kNegatedSlopes = [](Doubles, Doubles, const auto&) { return Slopes{splat(-1.0)}; };

// clang-format off
constexpr KernelRow kKernels[] = {
    // x.z
    fused_row<DotProduct>("linear", 1, linear_bound, Identity{},
        [](Doubles, Doubles, const auto&) { return Slopes{splat(1.0)}; }),

    // (gamma x.z + c[0])^c[1]
    row<DotProduct>("polynomial", 12, polynomial_bound,
        []<class T>(Vector<T> dot, const Constants<T>& c) {
          return pow(fma(dot, splat(c.gamma), splat(c[0])), c.parameters[1]);
        },
        kPolynomialSlopes),

    // The same for c[1] = 2 or 3, without a branch. The last factor is 1 or the base.
    fused_row<DotProduct>("square_or_cube", 12, polynomial_bound,
        []<class T>(Vector<T> dot, const Constants<T>& c) KC_INLINE_LAMBDA {
          const Vector<T> base = fma(dot, splat(c.gamma), splat(c[0]));
          return base * base * (splat(c[1]) == 3 ? base : splat<T>(1));
        },
        kPolynomialSlopes),

    // tanh(gamma x.z + c[0])
    row<DotProduct>("sigmoid", 12, sigmoid_bound,
        []<class T>(Vector<T> dot, const Constants<T>& c) {
          return tanh(fma(dot, splat(c.gamma), splat(c[0])));
        },
        [](Doubles, Doubles k, const auto&) { return Slopes{1 - k * k, {1 - k * k}}; }),

    // exp(-gamma |x - z|^2). The map takes several vectors at once, to overlap their polynomials.
    fused_row<GaussianExponent>("gaussian", 12, gaussian_bound,
        []<class T, int Count>(Vector<T> (&exponents)[Count], const Constants<T>&)
            KC_INLINE_LAMBDA { exp2_at_most_one(exponents); },
        kExponentialSlopes),

    // The Matern kernels for nu = 1/2, 3/2 and 5/2. The first has a cusp at 0, where its slope is
    // taken as 0.
    row<SquaredDistance>("matern12", 12, decay_bound,
        []<class T>(Vector<T> squares, const Constants<T>& c) {
          return matern<T>(squares, c.gamma, 0, 0);
        },
        [](Doubles u, Doubles k, const auto&) { return Slopes{u > 0 ? k / (-2 * sqrt(u)) : u}; },
        [](double u, const auto&) { return -__builtin_sqrt(u); }),
    row<SquaredDistance>("matern32", 12, decay_bound,
        []<class T>(Vector<T> squares, const Constants<T>& c) {
          return matern<T>(squares, c.gamma, 1, 0);
        },
        [](Doubles u, Doubles k, const auto&) { return Slopes{k / (-2 - 2 * sqrt(u))}; },
        [](double u, const auto&) { return log_matern(u, 0); }),
    row<SquaredDistance>("matern52", 12, decay_bound,
        []<class T>(Vector<T> squares, const Constants<T>& c) {
          return matern<T>(squares, c.gamma, 1, T(1) / 3);
        },
        [](Doubles u, Doubles k, const auto&) {
          return Slopes{k * (1 + sqrt(u)) / (-6 * (1 + sqrt(u)) - 2 * u)};
        },
        [](double u, const auto&) { return log_matern(u, 1.0 / 3); }),

    // (1 + c[1] r^2)^-c[0], where r = gamma |x - z| and c[1] = 1 / (2 c[0]). The slope in c[0]
    // includes the change of c[1].
    row<SquaredDistance>("rational_quadratic", 30, decay_bound,
        []<class T>(Vector<T> squares, const Constants<T>& c) {
          return exp2(log2_1p(squares * c.gamma * c.gamma * c[1]) * -c[0]);
        },
        [](Doubles u, Doubles k, const auto& c) {
          const Doubles v = u * c[1], slope = k / (1 + v);
          return Slopes{slope * -(c[0] * c[1]), {slope * v - k * log2_1p(v) * (1 / kLog2E)}};
        },
        [](double u, const auto& c) { return -c[0] * __builtin_log1p(u * c[1]); }),

    // exp(-2 (c[0] sin(pi r))^2), where r = gamma |x - z|. Its slope is below 4 c[0].
    row<SquaredDistance>("periodic", 30,
        [](const Formula& formula, const SampleRounding& sample) {
          return lipschitz_bound(formula, sample, 4 * formula.parameters[0]);
        },
        []<class T>(Vector<T> squares, const Constants<T>& c) {
          const Vector<T> sine = abs_sin_pi(sqrt(squares) * c.gamma) * c[0];
          return exp2(sine * sine * T(-2 * kLog2E));
        },
        [](Doubles u, Doubles k, const auto& c) {
          const Doubles r = max(splat(1e-150), sqrt(u)), sine = abs_sin_pi(sqrt(u));
          return Slopes{k * c[0] * c[0] * -kPi * (sin_2pi(r) / r), {k * sine * sine * (-4 * c[0])}};
        }),

    // exp(-gamma |x - z|_1)
    row<ManhattanDistance>("laplacian", 12, decay_bound,
        []<class T>(Vector<T> distance, const Constants<T>& c) {
          return exp2(distance * (c.gamma * T(-kLog2E)));
        },
        kExponentialSlopes),

    // exp(-gamma sum_k (x_k - z_k)^2 / (x_k + z_k))
    row<ChiSquaredDistance>("chi2", 12, decay_bound,
        []<class T>(Vector<T> distance, const Constants<T>& c) {
          return exp2(distance * (c.gamma * T(-kLog2E)));
        },
        kExponentialSlopes),

    // The negated distances themselves, by which nearest neighbours are ranked.
    row<SquaredDistance>("minus_squared", 12, distance_bound,
        []<class T>(Vector<T> squares, const Constants<T>& c) {
          return squares * -(c.gamma * c.gamma);
        },
        kNegatedSlopes),
    row<ManhattanDistance>("minus_manhattan", 12, distance_bound,
        []<class T>(Vector<T> distance, const Constants<T>& c) { return distance * -c.gamma; },
        kNegatedSlopes),
    row<ChiSquaredDistance>("additive_chi2", 12, distance_bound,
        []<class T>(Vector<T> distance, const Constants<T>& c) { return distance * -c.gamma; },
        kNegatedSlopes),
};
// clang-format on

constexpr KernelTable kTable{kKernels, sizeof kKernels / sizeof kKernels[0]};

}  // namespace

KC_DEFINE_ROUTINES(KernelTable, kTable)

}  // namespace kc
