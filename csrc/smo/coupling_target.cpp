#include "smo/coupling.hpp"

#include "simd/math.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr Index kVectorLength = kLanes<double>;
// Pairwise probabilities are clipped to this distance from 0 and 1, as in LIBSVM.
constexpr double kMinProbability = 1e-7;
// This many pivots are eliminated in one pass over the rows below them.
constexpr int kPivots = 4;

void apply_sigmoids(double* values, Sigmoids sigmoids, Index count) {
  for (Index at = 0; at < count; at += kVectorLength) {
    const auto read = [&](const double* from) { return load_first(from + at, count - at); };
    const V z =
        min(max(read(values) * read(sigmoids.A) + read(sigmoids.B), splat(-40.0)), splat(40.0));
    const V r = 1 / (1 + exp2(z * kLog2E));
    store_first(values + at, min(max(r, splat(kMinProbability)), splat(1 - kMinProbability)),
                count - at);
  }
}

// The objective is p'Qp, with Q_ii = sum_{j != i} r_ji^2 and Q_ij = -r_ij r_ji. Adding 1 to every
// entry of Q adds sum(p)^2, which is constant under the constraint, and makes the matrix positive
// definite. The minimiser is then proportional to the solution of (Q + 1) p = 1. This function
// writes the upper triangle of Q + 1, with the right-hand side as an extra last column.
void build_coupling_system(const double* r, Index classes, double* __restrict Q,
                           double* __restrict diagonal_terms) {
  for (Index i = 0; i < classes; ++i) diagonal_terms[i] = 0;
  for (Index i = 0; i < classes; r += classes - ++i) {
    double* row = Q + i * (classes + 1);
    V row_terms{};
    for (Index j = i + 1; j < classes; j += kVectorLength) {
      const Index lanes = classes - j;
      const V r_ij = load_first(r + (j - i - 1), lanes), r_ji = r_ij > 0 ? 1 - r_ij : V{};
      store_first(row + j, 1 - r_ij * r_ji, lanes);
      store_first(diagonal_terms + j, fma(r_ij, r_ij, load_first(diagonal_terms + j, lanes)),
                  lanes);
      row_terms = fma(r_ji, r_ji, row_terms);
    }
    row[i] = 1 + (diagonal_terms[i] + reduce_sum(row_terms));
    row[classes] = 1;
  }
}

// Subtracts from rows [begin, end) of the upper triangle their multiples of `Count` pivot rows.
template <int Count>
KC_INLINE void eliminate(double* Q, Index stride, Index pivot, Index begin, Index end) {
  const double* pivots = Q + pivot * stride;
  double inverses[Count];
  KC_UNROLL for (int k = 0; k < Count; ++k) inverses[k] = -1 / pivots[k * stride + pivot + k];
  for (Index i = begin; i < end; ++i) {
    V factors[Count];
    KC_UNROLL for (int k = 0; k < Count; ++k) {
      factors[k] = splat(pivots[k * stride + i] * inverses[k]);
    }
    for (Index j = i; j < stride; j += kVectorLength) {
      V row = load_first(Q + i * stride + j, stride - j);
      KC_UNROLL for (int k = 0; k < Count; ++k) {
        row = fma(factors[k], load_first(pivots + k * stride + j, stride - j), row);
      }
      store_first(Q + i * stride + j, row, stride - j);
    }
  }
}

// Solves the system by Gaussian elimination, which needs no pivoting on a positive definite matrix.
void solve(double* Q, Index classes, double* p) {
  const Index stride = classes + 1;
  for (Index first = 0; first < classes; first += kPivots) {
    const Index end = scalar_min(first + kPivots, classes);
    for (Index pivot = first; pivot + 1 < end; ++pivot) {
      eliminate<1>(Q, stride, pivot, pivot + 1, end);
    }
    if (end < classes) eliminate<kPivots>(Q, stride, first, end, classes);
  }
  for (Index i = classes - 1; i >= 0; --i) {
    const double* row = Q + i * stride;
    double residual = row[classes];
    for (Index j = classes - 1; j > i; --j) residual -= row[j] * p[j];
    p[i] = residual / row[i];
  }
}

void couple(double* decisions, Sigmoids sigmoids, Index classes, double* work, double* p) {
  apply_sigmoids(decisions, sigmoids, classes * (classes - 1) / 2);
  if (classes == 2) {
    p[0] = decisions[0], p[1] = 1 - decisions[0];
    return;
  }
  build_coupling_system(decisions, classes, work, p);
  solve(work, classes, p);
  double sum = 0;
  for (Index i = 0; i < classes; ++i) sum += p[i] = p[i] < 1e-300 ? 1e-300 : p[i];
  for (Index i = 0; i < classes; ++i) p[i] /= sum;
}

constexpr CouplingRoutines kTable = {couple};

}  // namespace

KC_DEFINE_ROUTINES(CouplingRoutines, kTable)

}  // namespace kc
