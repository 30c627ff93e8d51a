#include "gram/linear/weights.hpp"

#include "gram/tile_shape.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr int kStep = kLanes<double>;

// The outputs [first, first + width), held in `Vectors` vectors of which only the last may be
// partial. Vectors == 0 stands for a single output, which needs no masked load or store.
template <int Vectors>
struct OutputBlock {
  static constexpr int kCount = Vectors == 0 ? 1 : Vectors;
  Index first, width;

  KC_INLINE V read(const double* row, int j) const {
    if constexpr (Vectors == 0) return splat(row[first]);
    const double* from = row + first + j * kStep;
    return j + 1 < Vectors ? load(from) : load_first(from, width - j * kStep);
  }
  KC_INLINE void write(double* row, const V (&sums)[kCount]) const {
    if constexpr (Vectors == 0) {
      row[first] = sums[0][0];
    } else {
      KC_UNROLL for (int j = 0; j < Vectors; ++j) {
        store_first(row + first + j * kStep, sums[j], width - j * kStep);
      }
    }
  }
};

// Calls use(output_block) for blocks of up to `MaxVectors` vectors that cover the outputs from
// `first` on.
template <int MaxVectors, class Use>
KC_INLINE void for_output_blocks(Index first, Index outputs, Use use) {
  if constexpr (MaxVectors == 0) {
    if (first < outputs) use(OutputBlock<0>{first, 1});
  } else {
    for (; outputs - first > (MaxVectors == 1 ? 1 : (MaxVectors - 1) * kStep);
         first += MaxVectors * kStep) {
      use(OutputBlock<MaxVectors>{first, outputs - first});
    }
    for_output_blocks<MaxVectors - 1>(first, outputs, use);
  }
}

template <int Rows, class Source, int Vectors>
KC_INLINE void dense_tile(Weights weights, OutputBlock<Vectors> output_block, const Source* x,
                          double* out) {
  constexpr int kCount = OutputBlock<Vectors>::kCount;
  V sums[Rows][kCount] = {};
  for (Index k = 0; k < weights.features; ++k) {
    V row[kCount];
    KC_UNROLL for (int j = 0; j < kCount; ++j) {
      row[j] = output_block.read(weights.values + k * weights.outputs, j);
    }
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      const V value = splat<double>(x[i * weights.features + k]);
      KC_UNROLL for (int j = 0; j < kCount; ++j) sums[i][j] = fma(value, row[j], sums[i][j]);
    }
  }
  KC_UNROLL for (int i = 0; i < Rows; ++i) output_block.write(out + i * weights.outputs, sums[i]);
}

template <class Source>
void dense_from(const Weights weights, const Source* x, Index rows, double* out) {
  for_output_blocks<kTileVectors>(
      0, weights.outputs, [&](auto output_block) __attribute__((noinline)) {
        Index i = 0;
        for (; i + kTileRows <= rows; i += kTileRows) {
          dense_tile<kTileRows>(weights, output_block, x + i * weights.features,
                                out + i * weights.outputs);
        }
        for (; i < rows; ++i) {
          dense_tile<1>(weights, output_block, x + i * weights.features, out + i * weights.outputs);
        }
      });
}

void dense(const Weights& weights, const DenseMatrix& rows, Range part, double* out) {
  const Index first = part.begin * rows.features, count = part.end - part.begin;
  if (rows.float32) {
    return dense_from(weights, static_cast<const float*>(rows.values) + first, count, out);
  }
  dense_from(weights, static_cast<const double*>(rows.values) + first, count, out);
}

template <class Source, class Integer>
void sparse_from(const Weights weights, const CsrView rows, Range part, double* out) {
  const auto *starts = static_cast<const Integer*>(rows.starts),
             *features = static_cast<const Integer*>(rows.features);
  const auto* values = static_cast<const Source*>(rows.values);
  for_output_blocks<4>(
      0, weights.outputs, [&](auto output_block) __attribute__((noinline)) {
        const Weights local = weights;  // a copy that no store can alias
        for (Index i = part.begin; i < part.end; ++i) {
          V sums[output_block.kCount] = {};
          const Index end = scalar_min<Index>(starts[i + 1], rows.entries);
          for (Index at = starts[i] < 0 ? 0 : starts[i]; at < end; ++at) {
            if (static_cast<std::size_t>(features[at]) >= static_cast<std::size_t>(local.features))
              continue;
            const double* row = local.values + features[at] * local.outputs;
            const V value = splat<double>(values[at]);
            KC_UNROLL for (int j = 0; j < output_block.kCount; ++j) {
              sums[j] = fma(value, output_block.read(row, j), sums[j]);
            }
          }
          output_block.write(out + (i - part.begin) * local.outputs, sums);
        }
      });
}

void sparse(const Weights& weights, const CsrView& rows, Range part, double* out) {
  const auto routine =
      rows.long_indices
          ? (rows.float32 ? sparse_from<float, std::int64_t> : sparse_from<double, std::int64_t>)
          : (rows.float32 ? sparse_from<float, std::int32_t> : sparse_from<double, std::int32_t>);
  routine(weights, rows, part, out);
}

// A feature index may fail to increase only where a row begins. So count such positions over all
// entries, and subtract those at the starts of rows. That needs no loop over each row.
template <class Integer>
bool is_canonical_as(const CsrView rows, Index width) {
  const auto *starts = static_cast<const Integer*>(rows.starts),
             *features = static_cast<const Integer*>(rows.features);
  if (starts[0] != 0 || starts[rows.rows] != rows.entries) return false;
  Integer non_increasing = 0, min_feature = rows.entries > 0 ? features[0] : 0,
          max_feature = min_feature;
  for (Index at = 1; at < rows.entries; ++at) {
    non_increasing += features[at] <= features[at - 1];
    min_feature = features[at] < min_feature ? features[at] : min_feature;
    max_feature = features[at] > max_feature ? features[at] : max_feature;
  }
  for (Index i = 0; i < rows.rows; ++i) {
    const Index at = starts[i + 1];
    if (at < starts[i] || at > rows.entries) return false;
    if (at > starts[i] && at < rows.entries) non_increasing -= features[at] <= features[at - 1];
  }
  return non_increasing == 0 && min_feature >= 0 && max_feature < width;
}

bool is_canonical(const CsrView& rows, Index features) {
  return rows.long_indices ? is_canonical_as<std::int64_t>(rows, features)
                           : is_canonical_as<std::int32_t>(rows, features);
}

constexpr WeightRoutines kTable = {dense, sparse, is_canonical};

}  // namespace

KC_DEFINE_ROUTINES(WeightRoutines, kTable)

}  // namespace kc
