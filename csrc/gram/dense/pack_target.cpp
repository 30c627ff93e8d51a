#include "gram/dense/pack.hpp"

#include "gram/dense/feature_sums.hpp"

namespace kc {
namespace {

// Loads the first `count` values as one vector of doubles.
KC_INLINE Vector<double> load_doubles(const double* from, Index count) {
  return load_first(from, count);
}

KC_INLINE Vector<double> load_doubles(const float* from, Index count) {
  return widen(load_first(from, scalar_min<Index>(count, kLanes<double>)));
}

// Loads the features [k, k + count) of one sample, shifted and scaled.
template <class T, class Source>
KC_INLINE Vector<T> load_scaled(const PackJob<T>& job, const Source* x, Index k, Index count) {
  const auto part = [&](Index at, Index lanes) KC_INLINE_LAMBDA {
    return (load_doubles(x + at, lanes) - load_first(job.centre + at, lanes)) *
           load_first(job.scales + at, lanes);
  };
  constexpr Index kHalf = kLanes<double>;
  if constexpr (sizeof(T) == 8)
    return part(k, count);
  else
    return narrow(part(k, count),
                  count > kHalf ? part(k + kHalf, count - kHalf) : Vector<double>{});
}

// Packs as many samples at a time as a vector has lanes, in square blocks that are transposed in
// registers.
template <class T, class Source, bool kPanels>
void pack_from(const PackJob<T> job) {
  constexpr int kSide = kLanes<T>;
  const Index features = job.data.features;
  const Index end =
      kPanels ? (job.count + kPanelWidth<T> - 1) / kPanelWidth<T> * kPanelWidth<T> : job.count;
  for (Index first = 0; first < end; first += kSide) {
    const Source* x[kSide];
    for (int i = 0; i < kSide; ++i) {  // past the end, the last sample repeats
      x[i] = static_cast<const Source*>(job.data.values) +
             job.samples[scalar_min(first + i, job.count - 1)] * features;
    }
    const auto pack_square = [&](Index k, Index count, Vector<T>& norms) KC_INLINE_LAMBDA {
      Vector<T> block[kSide];
      KC_UNROLL for (int i = 0; i < kSide; ++i) {
        block[i] = load_scaled(job, x[i], k, count);
        if (!kPanels && first + i < job.count)
          store_first(job.values + (first + i) * job.stride + k, block[i], count);
      }
      transpose(block);
      KC_UNROLL for (int j = 0; j < kSide; ++j) {
        norms = fma(block[j], block[j], norms);
        if (kPanels && j < count) {
          store(job.values + first / kPanelWidth<T> * job.stride + (k + j) * kPanelWidth<T> +
                    first % kPanelWidth<T>,
                block[j]);
        }
      }
    };
    alignas(64) T norms[kSide];
    // Inlined into the loops over runs, this took Clang's sanitizer builds ten minutes to compile.
    sum_in_runs<1>(
        features, job.run_length, norms, [&](Index k, Index last) __attribute__((noinline)) {
          Vector<T> sums[1] = {};
          for (; k + kSide <= last; k += kSide) pack_square(k, kSide, sums[0]);
          if (k < last) pack_square(k, last - k, sums[0]);
          add_to(norms, sums);
        });
    store(job.half_norms + first, load(norms) / 2);
  }
}

template <class T, bool kPanels>
void pack(const PackJob<T>& job) {
  [[maybe_unused]] const FlushToZero flush;
  if (job.data.float32) return pack_from<T, float, kPanels>(job);
  pack_from<T, double, kPanels>(job);
}

template <class T, class Source>
void sum_rows_from(const PackJob<T> job, const double* weights, RowSums* out) {
  using V = Vector<double>;
  const Index features = job.data.features;
  for (Index i = 0; i < job.count; ++i) {
    const Source* x = static_cast<const Source*>(job.data.values) + job.samples[i] * features;
    V squares{}, weighted{}, nonzeros{};
    for (Index k = 0; k < features; k += kLanes<double>) {
      const Index lanes = features - k;
      const V values = (load_doubles(x + k, lanes) - load_first(job.centre + k, lanes)) *
                       load_first(job.scales + k, lanes);
      squares += values * values;
      weighted += values * values * load_first(weights + k, lanes);
      nonzeros += values == 0 ? V{} : splat(1.0);
    }
    out[i] = {reduce_sum(squares), reduce_sum(weighted), reduce_sum(nonzeros)};
  }
}

template <class T>
void sum_rows(const PackJob<T>& job, const double* weights, RowSums* out) {
  if (job.data.float32) return sum_rows_from<T, float>(job, weights, out);
  sum_rows_from<T, double>(job, weights, out);
}

template <class T>
constexpr PackRoutines<T> kTable = {kPanelWidth<T>, pack<T, false>, pack<T, true>, sum_rows<T>};

}  // namespace

KC_DEFINE_ROUTINES(PackRoutines<float>, kTable<float>)
KC_DEFINE_ROUTINES(PackRoutines<double>, kTable<double>)

}  // namespace kc
