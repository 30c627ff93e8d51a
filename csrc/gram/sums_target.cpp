#include "gram/sums.hpp"

#include "gram/tile_shape.hpp"

namespace kc {
namespace {

static_assert(kTileRows + kSumRun / kTileRows <= kMaxSumRoundings);
// `add_weighted_rows` streams rows of at least kMinStreamBytes, in pieces of at most kStreamBytes.
constexpr std::size_t kMinStreamBytes = 3 << 10, kStreamBytes = 6 << 10;

// Adds the columns [at, at + width) of one run of rows, with the sums in registers. Only the last
// vector may be partial.
template <int Vectors, class T>
KC_INLINE void combine_in_registers(const T* const* rows, const T* weights, Index count, Index at,
                                    Index width, double* out) {
  Vector<T> sums[Vectors] = {};
  for (Index first = 0; first < count; first += kTileRows) {
    Vector<T> tile_sum[Vectors] = {};
    for (Index i = first; i < scalar_min(first + kTileRows, count); ++i) {
      const Vector<T> weight = splat(weights[i]);
      KC_UNROLL for (int j = 0; j < Vectors; ++j) {
        tile_sum[j] = fma(weight, load_first(rows[i] + at + j * kLanes<T>, width - j * kLanes<T>),
                          tile_sum[j]);
      }
    }
    KC_UNROLL for (int j = 0; j < Vectors; ++j) sums[j] += tile_sum[j];
  }
  KC_UNROLL for (int j = 0; j < Vectors; ++j) {
    add_first(out + at + j * kLanes<T>, sums[j], width - j * kLanes<T>);
  }
}

// Computes the same sums for long rows that come from main memory. `width` is a whole number of
// vectors. It reads one tile's rows at a time, which are few and long enough for the processor to
// prefetch them.
template <class T>
KC_INLINE void combine_streaming(const T* const* rows, const T* weights, Index count, Index at,
                                 Index width, double* out) {
  alignas(64) T sums[kStreamBytes / sizeof(T)];
  for (Index j = 0; j < width; j += kLanes<T>) store(sums + j, Vector<T>{});
  for (Index first = 0; first < count; first += kTileRows) {
    const Index height = scalar_min<Index>(kTileRows, count - first);
    const T* row_pointers[kTileRows];
    const T* next_rows[kTileRows];
    Vector<T> factors[kTileRows];
    KC_UNROLL for (int i = 0; i < kTileRows; ++i) {
      row_pointers[i] = rows[scalar_min(first + i, count - 1)] + at;
      next_rows[i] = rows[scalar_min(first + kTileRows + i, count - 1)] + at;
      factors[i] = splat(weights[scalar_min(first + i, count - 1)]);
    }
    for (Index j = 0; j < width; j += kLanes<T>) {
      Vector<T> tile_sum{};
      KC_UNROLL for (int i = 0; i < kTileRows; ++i) {
        if (i < height) tile_sum = fma(factors[i], load(row_pointers[i] + j), tile_sum);
        if (j * sizeof(T) % 64 == 0) __builtin_prefetch(next_rows[i] + j, 0, 2);
      }
      store(sums + j, load(sums + j) + tile_sum);
    }
  }
  for (Index j = 0; j < width; j += kLanes<T>) add_first(out + at + j, load(sums + j), kLanes<T>);
}

template <class T>
void add_weighted_rows(const T* const* rows, const T* weights, Index count, Index width,
                       double* out) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index first = 0; first < count; first += kSumRun) {
    const Index run = scalar_min(kSumRun, count - first);
    Index at = 0;
    for (Index length; (width - at) * sizeof(T) >= kMinStreamBytes; at += length) {
      length = scalar_min<Index>(width - at, kStreamBytes / sizeof(T)) / kLanes<T> * kLanes<T>;
      combine_streaming(rows + first, weights + first, run, at, length, out);
    }
    const auto combine_columns = [&]<int Vectors>() KC_INLINE_LAMBDA {
      for (; at + Vectors * kLanes<T> <= width; at += Vectors * kLanes<T>) {
        combine_in_registers<Vectors>(rows + first, weights + first, run, at, Vectors * kLanes<T>,
                                      out);
      }
    };
    combine_columns.template operator()<12>();
    combine_columns.template operator()<6>();
    combine_columns.template operator()<3>();
    for (; at < width; at += kLanes<T>) {
      combine_in_registers<1>(rows + first, weights + first, run, at, width - at, out);
    }
  }
}

// Sums one tile's terms. It uses the vector fma, so that it rounds exactly as `add_weighted_rows`
// does.
template <class T>
KC_INLINE T gathered_dot(const T* column, const int* rows, const T* weights, Index count) {
  Vector<T> tile_sum{};
  for (Index k = 0; k < count; ++k)
    tile_sum = fma(splat(weights[k]), splat(column[rows[k]]), tile_sum);
  return tile_sum[0];
}

template <class T>
void add_term_runs(const T* column, const TermRun* runs, Index count, const int* rows,
                   const T* weights, double* out) {
  [[maybe_unused]] const FlushToZero flush;
  for (const TermRun* run = runs; run != runs + count; ++run) {
    for (Index at = run->first, last = at + run->count; at < last;) {
      const Index end = scalar_min(at + kSumRun, last);
      T sum = 0;
      for (; at + kTileRows <= end; at += kTileRows) {
        sum += gathered_dot(column, rows + at, weights + at, kTileRows);
      }
      out[run->output] += sum + gathered_dot(column, rows + at, weights + at, end - at);
      at = end;
    }
  }
}

// Copies the rows [first, first + count) and one panel's columns from `at`, padded with zeros.
template <class T>
KC_INLINE void pack_panel(const BlockProduct<T>& job, Index first, Index count, Index at,
                          T* panel) {
  for (Index j = at; j < at + kPanelWidth<T>; j += kLanes<T>, panel += kLanes<T>) {
    const Index width = job.width - j;
    if (width <= 0) {
      for (Index i = 0; i < count; ++i) store(panel + i * kPanelWidth<T>, Vector<T>{});
    } else if (!job.transposed) {
      for (Index i = 0; i < count; ++i) {
        store(panel + i * kPanelWidth<T>,
              load_first(job.block + (first + i) * job.stride + j, width));
      }
    } else {
      for (Index i = 0; i < count; i += kLanes<T>) {
        Vector<T> square[kLanes<T>];
        KC_UNROLL for (int k = 0; k < kLanes<T>; ++k) {
          square[k] = k < width
                          ? load_first(job.block + (j + k) * job.stride + first + i, count - i)
                          : Vector<T>{};
        }
        transpose(square);
        KC_UNROLL for (int k = 0; k < kLanes<T>; ++k)
            store(panel + (i + k) * kPanelWidth<T>, square[k]);
      }
    }
  }
}

// Multiplies `Outputs` vectors by a packed panel of `count` rows, which it adds `Group` at a time.
template <int Outputs, int Group, class T>
KC_INLINE void multiply_panel(const T* panel, Index count, Index width, const T* weights,
                              Index weight_stride, double* out, Index out_stride) {
  Vector<T> sums[Outputs][kTileVectors] = {};
  const auto add_group = [&](Index first, Index height) KC_INLINE_LAMBDA {
    Vector<T> group_sums[Outputs][kTileVectors] = {};
    for (Index k = 0; k < height; ++k) {
      Vector<T> row[kTileVectors];
      KC_UNROLL for (int j = 0; j < kTileVectors; ++j) row[j] =
          load(panel + (first + k) * kPanelWidth<T> + j * kLanes<T>);
      KC_UNROLL for (int v = 0; v < Outputs; ++v) {
        const Vector<T> weight = splat(weights[v * weight_stride + first + k]);
        KC_UNROLL for (int j = 0; j < kTileVectors; ++j) group_sums[v][j] =
            fma(weight, row[j], group_sums[v][j]);
      }
    }
    KC_UNROLL for (int v = 0; v < Outputs; ++v) {
      KC_UNROLL for (int j = 0; j < kTileVectors; ++j) sums[v][j] += group_sums[v][j];
    }
  };
  KC_UNROLL for (int v = 0; v < Outputs; ++v) __builtin_prefetch(out + v * out_stride);
  Index first = 0;
  if constexpr (Group < kSumRun) {
    for (; first + Group <= count; first += Group) add_group(first, Group);
  }
  if (first < count) add_group(first, count - first);
  KC_UNROLL for (int v = 0; v < Outputs; ++v) {
    KC_UNROLL for (int j = 0; j < kTileVectors; ++j) {
      add_first(out + v * out_stride + j * kLanes<T>, sums[v][j], width - j * kLanes<T>);
    }
  }
}

template <int Group, class T>
void add_block_product(const BlockProduct<T>& job) {
  [[maybe_unused]] const FlushToZero flush;
  constexpr Index kColumns = 384 / sizeof(T);  // The panels of so many columns take 36 KiB.
  alignas(64) T panels[kSumRun * kColumns];
  for (Index begin = 0; begin < job.width; begin += kColumns) {
    const Index width = scalar_min(kColumns, job.width - begin);
    for (Index first = 0; first < job.height; first += kSumRun) {
      const Index count = scalar_min(kSumRun, job.height - first);
      for (Index at = 0; at < width; at += kPanelWidth<T>)
        pack_panel(job, first, count, begin + at, panels + at * kSumRun);
      Index v = 0;
      const auto multiply = [&]<int Outputs>() KC_INLINE_LAMBDA {
        for (; v + Outputs <= job.vectors; v += Outputs) {
          for (Index at = 0; at < width; at += kPanelWidth<T>) {
            multiply_panel<Outputs, Group>(
                panels + at * kSumRun, count, width - at,
                job.weights + v * job.weight_stride + first, job.weight_stride,
                job.out + v * job.out_stride + begin + at, job.out_stride);
          }
        }
      };
      multiply.template operator()<kTileRows>();
      multiply.template operator()<4>();
      multiply.template operator()<1>();
    }
  }
}

// Each entry is loaded once and used in 2 * Vectors products.
template <int Rows, int Vectors, class T>
KC_INLINE void two_sided_strip(const TwoSidedProduct<T> job, Index row, Index vector) {
  Vector<T> row_sums[Rows][Vectors] = {};
  const T* block = job.block + row * job.block_stride;
  const T* row_weights = job.row_weights + vector * job.row_vector_stride + row;
  for (Index at = 0; at < job.width; at += kLanes<T>) {
    Vector<T> entries[Rows];
    KC_UNROLL for (int i = 0; i < Rows; ++i) entries[i] = load(block + i * job.block_stride + at);
    KC_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Index offset = (vector + v) * job.stride + at;
      const Vector<T> weights = load(job.column_weights + offset);
      Vector<T> sum = load(job.column_sums + offset);
      KC_UNROLL for (int i = 0; i < Rows; ++i) {
        row_sums[i][v] = fma(entries[i], weights, row_sums[i][v]);
        sum = fma(entries[i], splat(row_weights[v * job.row_vector_stride + i]), sum);
      }
      store(job.column_sums + offset, sum);
    }
  }
  KC_UNROLL for (int v = 0; v < Vectors; ++v) {
    KC_UNROLL for (int i = 0; i < Rows; ++i)
        job.row_sums[(vector + v) * job.row_vector_stride + row + i] += reduce_sum(row_sums[i][v]);
  }
}

template <class T>
void two_sided_product(const TwoSidedProduct<T>& job) {
  [[maybe_unused]] const FlushToZero flush;
  constexpr int kRows = kVectorBytes == 64 ? 6 : 3;
  const auto strip = [&]<int Rows>(Index row) KC_INLINE_LAMBDA {
    Index vector = 0;
    for (; vector + 2 <= job.vectors; vector += 2) two_sided_strip<Rows, 2>(job, row, vector);
    if (vector < job.vectors) two_sided_strip<Rows, 1>(job, row, vector);
  };
  Index row = 0;
  for (; row + kRows <= job.height; row += kRows) strip.template operator()<kRows>(row);
  for (; row < job.height; ++row) strip.template operator()<1>(row);
}

template <class T>
T dot(const T* first, const T* second, Index count) {
  Vector<T> sums[4] = {};
  Index at = 0;
  while (at + 4 * kLanes<T> <= count) {
    KC_UNROLL for (int k = 0; k < 4; ++k, at += kLanes<T>) {
      sums[k] = fma(load(first + at), load(second + at), sums[k]);
    }
  }
  for (; at < count; at += kLanes<T>)
    sums[0] = fma(load_first(first + at, count - at), load_first(second + at, count - at), sums[0]);
  return reduce_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

template <class T>
bool all_finite(const T* values, Index count) {
  using Flags = Bits<Vector<T>>;
  Flags flags{};  // x - x has no bit set unless x is infinite or NaN
  for (Index at = 0; at < count; at += kLanes<T>) {
    const Vector<T> x = load_first(values + at, count - at);
    flags |= (Flags)(x - x);
  }
  return reduce_sum((Vector<T>)flags) == 0;
}

template <class T>
constexpr SumRoutines<T> kTable = {add_weighted_rows<T>,
                                   add_term_runs<T>,
                                   add_block_product<kTileRows, T>,
                                   add_block_product<kSumRun, T>,
                                   two_sided_product<T>,
                                   dot<T>,
                                   all_finite<T>};

}  // namespace

KC_DEFINE_ROUTINES(SumRoutines<float>, kTable<float>)
KC_DEFINE_ROUTINES(SumRoutines<double>, kTable<double>)

}  // namespace kc
