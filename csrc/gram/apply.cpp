#include "gram/apply.hpp"

#include <algorithm>

#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// These limits keep a task's sums and packed columns near the size of L2.
constexpr Index kMaxSumsPerTask = 32 << 10, kMaxColumnsPerTask = 1536;
// The symmetric product divides the matrix into square blocks. These are the limits on their side,
// and the number of rows of a square that are in cache at a time.
constexpr Index kMinSquareSide = 96, kMaxSquareSide = 384, kSquareStripRows = 24;
// With this many vectors, packing a block for a matrix product saves more than it costs.
constexpr Index kMinVectorsToPack = 4, kMinVectorsToTranspose = 20;

// The squares on the diagonal are computed in full, which wastes half of their entries. To limit
// that waste, a small matrix is divided into eight squares along each side.
Index symmetric_square_side(const Traits& traits, Index n) {
  const Index side = std::clamp(round_up(n / 8, kPanelColumns), kMinSquareSide, kMaxSquareSide);
  return round_up(side, traits.block_columns);
}

// Every task reads all the rows from memory, so tasks are made wide when there are enough columns.
Index product_columns_per_task(const Traits& traits, Index height, Index width, Index outputs) {
  const Index columns_per_chunk = ceil_div(width, 8 * thread_count());
  const Index wanted = std::max(columns_per_chunk, task_size(width, 20 + height * traits.cost));
  const Index max_columns =
      std::clamp<Index>(kMaxSumsPerTask / std::max<Index>(outputs, 1), 1, kMaxColumnsPerTask);
  const Index step = round_up(std::min(wanted, max_columns), traits.block_columns);
  if (!traits.threaded || width <= step) return step;
  // Wide blocks give few tasks. Narrow them, by half at most, so that every thread gets the same
  // number.
  const Index tasks = round_up(ceil_div(width, step), thread_count());
  return round_up(std::max(ceil_div(width, tasks), step / 2), kPanelColumns);
}

// Counts the runs from `first` on that have the same consecutive rows, and consecutive outputs.
template <class T>
Index count_dense_runs(const Terms<T>& terms, std::span<const TermRun> runs, Index first) {
  const TermRun& lead = runs[first];
  const int row = terms.rows[lead.first];
  Index count = 0;
  for (const TermRun& run : runs.subspan(first)) {
    if (run.count != lead.count || run.output != lead.output + count ||
        terms.rows[run.first] != row ||
        terms.rows[run.first + run.count - 1] != row + run.count - 1)
      break;
    ++count;
  }
  return count;
}

// Fills one block at a time, and adds its weighted rows to the sums of every output. It skips the
// blocks whose coefficients are all zero.
template <class T>
void add_terms_by_block(const Gram<T>& gram, const Packed& rows, Index height,
                        const Packed& columns, Index width, const Terms<T>& terms, double* sums) {
  const Traits traits = gram.traits();
  const Index stride = std::min(traits.block_columns, round_up(width, 16));
  const Buffer<T> block(std::min(height, traits.block_rows) * stride);
  const auto& sum_routines = routines<SumRoutines<T>>();
  std::vector<const T*> row_pointers;
  for (Index i = 0; i < terms.blocks(); ++i) {
    const auto runs = terms.runs_of(i);
    if (runs.empty()) continue;
    checkpoint();
    row_pointers.clear();  // The first block of columns lists them, and the others read the list.
    for (Index j = 0; j < ceil_div(width, traits.block_columns); ++j) {
      const Range column_range = piece({0, width}, traits.block_columns, j);
      gram.fill(rows, piece({0, height}, traits.block_rows, i), columns, column_range, block.data(),
                stride);
      Index n_pointers = 0;
      for (Index k = 0, dense; k < std::ssize(runs); k += dense) {
        const TermRun& run = runs[k];
        const T* weights = terms.weights.data() + run.first;
        double* out = sums + run.output * width + column_range.begin;
        const auto row = [&](Index t) { return block.data() + terms.rows[run.first + t] * stride; };
        if ((dense = count_dense_runs(terms, runs, k)) >= kMinVectorsToPack) {
          sum_routines.add_block_product({row(0), stride, run.count, column_range.size(), false,
                                          weights, run.count, dense, out, width});
          continue;
        }
        for (Index t = 0; j == 0 && t < run.count; ++t) row_pointers.push_back(row(t));
        sum_routines.add_weighted_rows(&row_pointers[n_pointers], weights, run.count,
                                       column_range.size(), out);
        n_pointers += run.count;
        dense = 1;
      }
    }
  }
}

// One square block of the symmetric product. It adds to the sums of its rows and, if it lies off
// the diagonal, its transpose adds to the sums of its columns. Each vector and its sums have n
// entries.
template <class T>
struct Square {
  const Gram<T>& gram;
  const Packed &rows, &columns;
  Range row_range, column_range;
  std::span<const T> vectors;
  Index n;
  double* out;

  void add() const {
    // A vector that is zero along both sides adds nothing, as most indicators of clusters do.
    std::vector<Range> used;
    Index n_used = 0;
    for (Index v = 0; v < std::ssize(vectors) / n; ++v) {
      if (is_zero(v, row_range) && is_zero(v, column_range)) continue;
      if (used.empty() || used.back().end != v) used.push_back({v, v});
      ++used.back().end, ++n_used;
    }
    if (n_used >= kMinVectorsToTranspose)
      add_by_two_products(used);
    else if (n_used > 0)
      add_in_one_pass(used, n_used);
  }

  bool is_zero(Index v, Range range) const {
    return std::ranges::all_of(vectors.subspan(v * n + range.begin, range.size()),
                               [](T weight) { return weight == 0; });
  }

  void add_in_one_pass(const std::vector<Range>& used, Index count) const {
    const Index width = column_range.size(), stride = round_up(width, 16);
    const Index block_rows = gram.traits().block_rows;
    const Index step = block_rows == kSumRun ? kSquareStripRows : block_rows;
    const Index entries = std::min(step, row_range.size()) * stride;
    const Buffer<T> block(entries), weights(count * stride), sums(count * stride);
    if (width < stride) std::fill_n(block.data(), entries, T{0});
    std::fill_n(weights.data(), count * stride, T{0});
    std::fill_n(sums.data(), count * stride, T{0});
    // `at` is the place of a vector's column weights and column sums.
    const auto for_each_vector = [&](auto visit) {
      Index at = 0;
      for (const Range range : used) {
        for (Index v = range.begin; v < range.end; ++v, at += stride)
          visit(v * n + column_range.begin, at);
      }
    };
    for_each_vector(
        [&](Index from, Index at) { std::copy_n(&vectors[from], width, &weights[at]); });
    for (Index i = 0; i < ceil_div(row_range.size(), step); ++i) {
      const Range strip = piece(row_range, step, i);
      checkpoint();
      gram.fill(rows, strip, columns, column_range, block.data(), stride);
      Index at = 0;
      for (const Range range : used) {
        const Index first = range.begin * n + strip.begin;
        routines<SumRoutines<T>>().two_sided_product({block.data(), strip.size(), stride,
                                                      range.size(), &vectors[first], out + first, n,
                                                      &weights[at], &sums[at]});
        at += range.size() * stride;
      }
    }
    if (row_range.begin == column_range.begin) return;
    for_each_vector([&](Index to, Index at) {
      for (Index j = 0; j < width; ++j) out[to + j] += sums[at + j];
    });
  }

  void add_by_two_products(const std::vector<Range>& used) const {
    // The padding keeps the rows of a panel from sharing a few sets of the cache.
    const Index width = column_range.size(), stride = round_up(width, 16) + 16;
    const Index step = gram.traits().block_rows;
    const Buffer<T> block(std::min(step, row_range.size()) * stride);
    const auto multiply = routines<SumRoutines<T>>().add_plain_block_product;
    for (Index i = 0; i < ceil_div(row_range.size(), step); ++i) {
      const Range strip = piece(row_range, step, i);
      checkpoint();
      gram.fill(rows, strip, columns, column_range, block.data(), stride);
      for (const Range range : used) {
        const Index of_rows = range.begin * n + strip.begin,
                    of_columns = range.begin * n + column_range.begin;
        multiply({block.data(), stride, strip.size(), width, false, &vectors[of_rows], n,
                  range.size(), out + of_columns, n});
        if (row_range.begin == column_range.begin) continue;
        multiply({block.data(), stride, width, strip.size(), true, &vectors[of_columns], n,
                  range.size(), out + of_rows, n});
      }
    }
  }
};

}  // namespace

template <class T>
void compute_sums(const Gram<T>& gram, Selection rows, Selection columns, const Terms<T>& terms,
                  const SumsConsumer& consume) {
  const Traits traits = gram.traits();
  const Index height = rows.size(), outputs = terms.outputs;
  const auto packed_rows = gram.pack_rows(rows);
  // With one coefficient vector, Gram::accumulate avoids storing any block. But a sum of kernels
  // accumulates one operand at a time, which `add_term_runs` cannot reproduce bit for bit. So it is
  // not used where a prediction could also take that path (see expansion.cpp).
  const bool fused =
      !terms.output_ranges.empty() && (traits.bitwise_symmetric || !traits.caches_columns);

  const Index step = product_columns_per_task(traits, height, columns.size(), outputs);
  parallel_for(
      ceil_div(columns.size(), step),
      [&](Index task) {
        const Range column_range = piece({0, columns.size()}, step, task);
        const auto packed = gram.pack_columns({columns.side, slice(columns.samples, column_range)});
        std::vector<double> sums(outputs * column_range.size());
        if (fused) {
          for (const TermRun& range : terms.output_ranges) {
            gram.accumulate(*packed_rows, {range.first, range.first + range.count}, *packed,
                            {0, column_range.size()}, terms.weights.data() + range.first,
                            sums.data() + range.output * column_range.size());
          }
        } else {
          add_terms_by_block(gram, *packed_rows, height, *packed, column_range.size(), terms,
                             sums.data());
        }
        consume(column_range, sums.data());
      },
      traits.threaded);
}

template <class T>
void tiled_apply(const Gram<T>& gram, Selection rows, Selection columns,
                 const Coefficients& coefficients, double* out) {
  const Index outputs = coefficients.outputs;
  const Terms<T> terms(coefficients, gram.traits().block_rows);
  compute_sums(gram, rows, columns, terms, [&](Range column_range, const double* sums) {
    require_finite(sums, outputs * column_range.size());
    for (Index j = 0; j < column_range.size(); ++j) {
      double* out_row = out + (column_range.begin + j) * outputs;
      for (Index k = 0; k < outputs; ++k) out_row[k] = sums[k * column_range.size() + j];
    }
  });
}

double symmetric_fraction(const Traits& traits, Index samples) {
  return 0.5 + 0.5 * symmetric_square_side(traits, samples) / std::max<Index>(samples, 1);
}

template <class T>
void tiled_apply_symmetric(const Gram<T>& gram, Indices samples, const double* vectors, Index count,
                           double* out) {
  const Traits traits = gram.traits();
  const Index n = std::ssize(samples), side = symmetric_square_side(traits, n);
  const auto rows = gram.pack_rows({Side::left, samples});
  const auto columns = gram.pack_columns({Side::right, samples});
  const std::vector<T> weights(vectors, vectors + count * n);
  std::fill_n(out, count * n, 0.0);
  // Round r takes the squares (i, j) with i + j = r modulo `squares`. No two squares of a round add
  // to the same sums, so no locks are needed, and the order of additions is the same on any number
  // of threads.
  const Index squares = ceil_div(n, side);
  for (Index round = 0; round < squares; ++round) {
    parallel_for(
        squares,
        [&](Index i) {
          const Index j = (round + squares - i) % squares;
          if (i > j) return;
          Square<T>{gram,    *rows, *columns, piece({0, n}, side, i), piece({0, n}, side, j),
                    weights, n,     out}
              .add();
        },
        traits.threaded);
  }
  require_finite(out, count * n);
}

#define KC_INSTANTIATE(T)                                                                        \
  template void compute_sums(const Gram<T>&, Selection, Selection, const Terms<T>&,              \
                             const SumsConsumer&);                                               \
  template void tiled_apply(const Gram<T>&, Selection, Selection, const Coefficients&, double*); \
  template void tiled_apply_symmetric(const Gram<T>&, Indices, const double*, Index, double*);
KC_INSTANTIATE(float)
KC_INSTANTIATE(double)
#undef KC_INSTANTIATE

}  // namespace kc
