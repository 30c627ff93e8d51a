#include "gram/linear/weights.hpp"

#include "gram/tile_shape.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr int kSide = kLanes<double>;

// Outputs [first, first + width), in `Vectors` vectors of which only the last may be partial. With
// no vectors it is one output, which needs no mask.
template <int Vectors>
struct Band {
  static constexpr int kCount = Vectors == 0 ? 1 : Vectors;
  Index first, width;

  KC_INLINE V read(const double* line, int j) const {
    if constexpr (Vectors == 0) return splat(line[first]);
    const double* from = line + first + j * kSide;
    return j + 1 < Vectors ? load(from) : load_first(from, width - j * kSide);
  }
  KC_INLINE void write(double* line, const V (&sums)[kCount]) const {
    if constexpr (Vectors == 0) {
      line[first] = sums[0][0];
    } else {
      KC_UNROLL for (int j = 0; j < Vectors; ++j) {
        store_first(line + first + j * kSide, sums[j], width - j * kSide);
      }
    }
  }
};

// Calls use(band) for bands of up to `Most` vectors that cover the outputs from `first` on.
template <int Most, class Use>
KC_INLINE void for_bands(Index first, Index outputs, Use use) {
  if constexpr (Most == 0) {
    if (first < outputs) use(Band<0>{first, 1});
  } else {
    for (; outputs - first > (Most == 1 ? 1 : (Most - 1) * kSide); first += Most * kSide) {
      use(Band<Most>{first, outputs - first});
    }
    for_bands<Most - 1>(first, outputs, use);
  }
}

template <int Rows, class Source, int Vectors>
KC_INLINE void dense_tile(Weights weights, Band<Vectors> band, const Source* x, double* out) {
  constexpr int kCount = Band<Vectors>::kCount;
  V sums[Rows][kCount] = {};
  for (Index k = 0; k < weights.features; ++k) {
    V line[kCount];
    KC_UNROLL for (int j = 0; j < kCount; ++j) {
      line[j] = band.read(weights.values + k * weights.outputs, j);
    }
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      const V value = splat<double>(x[i * weights.features + k]);
      KC_UNROLL for (int j = 0; j < kCount; ++j) sums[i][j] = fma(value, line[j], sums[i][j]);
    }
  }
  KC_UNROLL for (int i = 0; i < Rows; ++i) band.write(out + i * weights.outputs, sums[i]);
}

template <class Source>
void dense_from(const Weights weights, const Source* x, Index rows, double* out) {
  for_bands<kTileVectors>(
      0, weights.outputs, [&](auto band) __attribute__((noinline)) {
        Index i = 0;
        for (; i + kTileRows <= rows; i += kTileRows) {
          dense_tile<kTileRows>(weights, band, x + i * weights.features, out + i * weights.outputs);
        }
        for (; i < rows; ++i) {
          dense_tile<1>(weights, band, x + i * weights.features, out + i * weights.outputs);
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
void sparse_from(const Weights weights, const CompressedRows rows, Range part, double* out) {
  const auto *starts = static_cast<const Integer*>(rows.starts),
             *features = static_cast<const Integer*>(rows.features);
  const auto* values = static_cast<const Source*>(rows.values);
  for_bands<4>(
      0, weights.outputs, [&](auto band) __attribute__((noinline)) {
        const Weights own = weights;  // a copy that no store can alias
        for (Index i = part.begin; i < part.end; ++i) {
          V sums[band.kCount] = {};
          const Index end = lesser<Index>(starts[i + 1], rows.entries);
          for (Index at = starts[i] < 0 ? 0 : starts[i]; at < end; ++at) {
            if (static_cast<std::size_t>(features[at]) >= static_cast<std::size_t>(own.features))
              continue;
            const double* line = own.values + features[at] * own.outputs;
            const V value = splat<double>(values[at]);
            KC_UNROLL for (int j = 0; j < band.kCount; ++j) {
              sums[j] = fma(value, band.read(line, j), sums[j]);
            }
          }
          band.write(out + (i - part.begin) * own.outputs, sums);
        }
      });
}

void sparse(const Weights& weights, const CompressedRows& rows, Range part, double* out) {
  const auto run =
      rows.long_indices
          ? (rows.float32 ? sparse_from<float, std::int64_t> : sparse_from<double, std::int64_t>)
          : (rows.float32 ? sparse_from<float, std::int32_t> : sparse_from<double, std::int32_t>);
  run(weights, rows, part, out);
}

// A feature may fail to rise only where a row begins. Counting such places over all entries at
// once, and then at the rows' starts, needs no loop over a row.
template <class Integer>
bool is_canonical_as(const CompressedRows rows, Index width) {
  const auto *starts = static_cast<const Integer*>(rows.starts),
             *features = static_cast<const Integer*>(rows.features);
  if (starts[0] != 0 || starts[rows.rows] != rows.entries) return false;
  Integer falls = 0, least = rows.entries > 0 ? features[0] : 0, greatest = least;
  for (Index at = 1; at < rows.entries; ++at) {
    falls += features[at] <= features[at - 1];
    least = features[at] < least ? features[at] : least;
    greatest = features[at] > greatest ? features[at] : greatest;
  }
  for (Index i = 0; i < rows.rows; ++i) {
    const Index at = starts[i + 1];
    if (at < starts[i] || at > rows.entries) return false;
    if (at > starts[i] && at < rows.entries) falls -= features[at] <= features[at - 1];
  }
  return falls == 0 && least >= 0 && greatest < width;
}

bool is_canonical(const CompressedRows& rows, Index features) {
  return rows.long_indices ? is_canonical_as<std::int64_t>(rows, features)
                           : is_canonical_as<std::int32_t>(rows, features);
}

constexpr WeightRoutines kTable = {dense, sparse, is_canonical};

}  // namespace

KC_DEFINE_ROUTINES(WeightRoutines, kTable)

}  // namespace kc
