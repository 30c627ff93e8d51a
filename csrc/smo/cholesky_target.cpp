#include "smo/cholesky.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr int kRows = kLanes<double>, kVectors = 3, kPanelWidth = kRows * kVectors;

double* panel_of(PackedTriangle matrix, Index p) {
  return matrix.values + kPanelWidth * kPanelWidth * p * (p + 1) / 2;
}

// Subtracts U[:first, first + i]' U[:first, panel] from row first + i of the panel, for each i <
// kRows. `above` points to U[0, first].
KC_INLINE void eliminate(const double* above, double* panel, Index first) {
  V sums[kRows][kVectors] = {};
  for (Index at = 0; at < first * kPanelWidth; at += kPanelWidth) {
    V row[kVectors];
    KC_UNROLL for (int j = 0; j < kVectors; ++j) row[j] = load(panel + at + j * kRows);
    KC_UNROLL for (int i = 0; i < kRows; ++i) {
      KC_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = fma(splat(above[at + i]), row[j], sums[i][j]);
      }
    }
  }
  KC_UNROLL for (int i = 0; i < kRows; ++i) {
    KC_UNROLL for (int j = 0; j < kVectors; ++j) {
      double* to = panel + (first + i) * kPanelWidth + j * kRows;
      store(to, load(to) - sums[i][j]);
    }
  }
}

// The entries below the diagonal of a diagonal block are overwritten, but never read as part of U.
bool factor_block(PackedTriangle matrix, Index q, Index p) {
  [[maybe_unused]] const FlushToZero flush;
  double* panel = panel_of(matrix, p);
  for (Index first = q * kPanelWidth; first < (q + 1) * kPanelWidth; first += kRows) {
    double* above = panel_of(matrix, first / kPanelWidth) + first % kPanelWidth;
    eliminate(above, panel, first);
    for (Index i = first; i < first + kRows; ++i) {
      double *row = panel + i * kPanelWidth, *column = above + (i - first);
      for (Index k = first; k < i; ++k) {
        const V factor = splat(-column[k * kPanelWidth]);
        KC_UNROLL for (int j = 0; j < kPanelWidth; j += kRows) {
          store(row + j, fma(factor, load(panel + k * kPanelWidth + j), load(row + j)));
        }
      }
      double inverse = column[i * kPanelWidth];
      if (q == p) {
        if (!(inverse > 0)) return false;
        inverse = 1 / __builtin_sqrt(inverse);
      }
      KC_UNROLL for (int j = 0; j < kPanelWidth; j += kRows)
          store(row + j, load(row + j) * inverse);
      if (q == p) column[i * kPanelWidth] = inverse;
    }
  }
  return true;
}

void solve_forward(PackedTriangle factor, double* x, Index first) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index p = first / kPanelWidth; p < factor.panels; ++p) {
    const double *panel = panel_of(factor, p),
                 *diagonal_block = panel + p * kPanelWidth * kPanelWidth;
    double* x_panel = x + p * kPanelWidth;
    V sums[kVectors] = {};
    for (Index k = first; k < p * kPanelWidth; ++k) {
      KC_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[j] = fma(splat(x[k]), load(panel + k * kPanelWidth + j * kRows), sums[j]);
      }
    }
    KC_UNROLL for (int j = 0; j < kVectors; ++j) {
      store(x_panel + j * kRows, load(x_panel + j * kRows) - sums[j]);
    }
    KC_UNROLL for (int i = 0; i < kPanelWidth; ++i) {
      const double value = x_panel[i] *= diagonal_block[i * kPanelWidth + i];
      KC_UNROLL for (int j = i + 1; j < kPanelWidth; ++j) x_panel[j] -=
          value * diagonal_block[i * kPanelWidth + j];
    }
  }
}

// This handles kRows rows at a time, so that each row keeps one accumulator across all later
// panels.
void solve_backward(PackedTriangle factor, double* x) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index p = factor.panels; p-- > 0;) {
    double* x_panel = x + p * kPanelWidth;
    for (int first = 0; first < kPanelWidth; first += kRows) {
      V sums[kRows] = {};
      for (Index later = p + 1; later < factor.panels; ++later) {
        const double* rows = panel_of(factor, later) + (p * kPanelWidth + first) * kPanelWidth;
        KC_UNROLL for (int j = 0; j < kPanelWidth; j += kRows) {
          const V solved = load(x + later * kPanelWidth + j);
          KC_UNROLL for (int i = 0; i < kRows; ++i) {
            sums[i] = fma(load(rows + i * kPanelWidth + j), solved, sums[i]);
          }
        }
      }
      KC_UNROLL for (int i = 0; i < kRows; ++i) x_panel[first + i] -= reduce_sum(sums[i]);
    }
    const double* diagonal_block = panel_of(factor, p) + p * kPanelWidth * kPanelWidth;
    KC_UNROLL for (int j = kPanelWidth - 1; j >= 0; --j) {
      const double value = x_panel[j] *= diagonal_block[j * kPanelWidth + j];
      KC_UNROLL for (int i = 0; i < j; ++i) x_panel[i] -=
          value * diagonal_block[i * kPanelWidth + j];
    }
  }
}

void project_out(const double* unit, Index length, double* x) {
  V sums[kVectors] = {};
  for (Index at = 0; at < length; at += kPanelWidth) {
    KC_UNROLL for (int j = 0; j < kVectors; ++j) {
      sums[j] = fma(load(unit + at + j * kRows), load(x + at + j * kRows), sums[j]);
    }
  }
  const V factor = splat(-reduce_sum(sums[0] + sums[1] + sums[2]));
  for (Index at = 0; at < length; at += kRows)
    store(x + at, fma(factor, load(unit + at), load(x + at)));
}

constexpr CholeskyRoutines kTable = {kPanelWidth, factor_block, solve_forward, solve_backward,
                                     project_out};

}  // namespace

KC_DEFINE_ROUTINES(CholeskyRoutines, kTable)

}  // namespace kc
