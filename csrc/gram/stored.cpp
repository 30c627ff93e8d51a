#include "gram/stored.hpp"

#include <algorithm>

#include "gram/apply.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// Rows that are multiplied at a time: a multiple of 16, as `both_ways` needs of a width.
constexpr Index kBandRows = 48;
// So many values of the vectors, and as many sums, stay in L2 while a band streams past.
constexpr Index kResidentValues = 16 << 10;
// Bands are dealt to tasks with sums of their own. The number of tasks depends on the size alone,
// so the order of additions is the same on any number of threads.
constexpr Index kRowsPerTask = 160, kMaxTasks = 32;

}  // namespace

// Blocks have the source's height, so that sums over rows round as they do there.
Traits StoredGram::traits() const {
  return {.cost = 2,
          .block_rows = source_.block_rows,
          .block_columns = 8 * kPanelColumns,
          .symmetric = source_.symmetric,
          .mirrors_exactly = true};
}

// The matrix is symmetric, so either side's samples are read as rows.
void StoredGram::fill(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
                      Index stride) const {
  if (c.size() == 0) return;
  const Indices across = PackedSelection::part(columns, c).samples;
  const auto is_gap = [](Index a, Index b) { return b != a + 1; };
  const bool consecutive = std::ranges::adjacent_find(across, is_gap) == across.end();
  for (Index row : PackedSelection::part(rows, r).samples) {
    const double* line = matrix_ + row * size_;
    if (consecutive) {
      std::copy_n(line + across[0], c.size(), out);
    } else {
      for (Index j = 0; j < c.size(); ++j) out[j] = line[across[j]];
    }
    out += stride;
  }
}

void StoredGram::diagonal(Selection samples, double* out) const {
  for (Index i : samples.samples) *out++ = matrix_[i * size_ + i];
}

void StoredGram::multiply(Indices samples, const double* vectors, Index count, double* out) const {
  const Index n = std::ssize(samples), step = round_up(size_, 16);
  // A small part of the matrix is gathered sooner than all of it is read.
  if (2 * n < size_ || count == 0) return apply_symmetric(*this, samples, vectors, count, out);
  std::vector<double> spread(count * step);
  for (Index v = 0; v < count; ++v) {
    for (Index i = 0; i < n; ++i) spread[v * step + samples[i]] += vectors[v * n + i];
  }
  const Index most_tasks = std::clamp<Index>(size_ / (4 * count), 1, kMaxTasks);
  const Index tasks = std::clamp<Index>(size_ / kRowsPerTask, 1, most_tasks);
  const Buffer<double> sums(tasks * count * step);
  parallel_for(tasks, [&](Index task) {
    double* own = sums.data() + task * count * step;
    std::fill_n(own, count * step, 0.0);
    for (Index band = task; band < ceil_div(size_, kBandRows); band += tasks) {
      checkpoint();
      add_band(piece({0, size_}, kBandRows, band), spread.data(), count, step, own);
    }
  });
  for (Index task = 1; task < tasks; ++task) {
    for (Index i = 0; i < count * step; ++i) sums[i] += sums[task * count * step + i];
  }
  for (Index v = 0; v < count; ++v) {
    for (Index i = 0; i < n; ++i) out[v * n + i] = sums[v * step + samples[i]];
  }
  require_finite(out, count * n);
}

void StoredGram::add_band(Range band, const double* vectors, Index count, Index step,
                          double* sums) const {
  const auto add = [&](const double* block, Index block_stride, Range across) {
    routines<SumRoutines<double>>().both_ways(
        {block, band.size(), step, count, vectors + band.begin, sums + band.begin, step,
         vectors + across.begin, sums + across.begin, across.size(), block_stride});
  };
  const double* rows = matrix_ + band.begin * size_;
  const Index width = round_up(ceil_div(kResidentValues, count), 16);
  for (Index j = 0; j < ceil_div(band.begin, width); ++j) {
    const Range across = piece({0, band.begin}, width, j);
    add(rows + across.begin, size_, across);
  }
  // The square on the diagonal is added both ways too, so it is halved.
  double square[kBandRows * kBandRows] = {};
  for (Index i = 0; i < band.size(); ++i) {
    for (Index j = 0; j < band.size(); ++j)
      square[i * kBandRows + j] = rows[i * size_ + band.begin + j] / 2;
  }
  add(square, kBandRows, {band.begin, round_up(band.end, 16)});
}

}  // namespace kc
