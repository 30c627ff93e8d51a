#include "gram/right_side_cache.hpp"

#include <algorithm>

#include "runtime/lazy.hpp"

namespace kc {

template <class T>
// The packed forms and error bounds of the whole right side. Each is computed on first use.
struct PackedCache {
  explicit PackedCache(Index count) : samples(first_indices(count)) {}

  const std::vector<Index> samples;
  Lazy<Packed> rows, columns;
  Lazy<EntryBounds> bounds;
};

namespace {

// Forwards to `inner`, but answers from the cache when it is asked for the whole right side.
template <class T>
class CachingGram final : public Gram<T> {
 public:
  CachingGram(std::shared_ptr<const Gram<T>> inner, std::shared_ptr<const PackedCache<T>> cache)
      : inner_(std::move(inner)), cache_(std::move(cache)) {}

  Traits traits() const override {
    Traits traits = inner_->traits();
    traits.caches_columns = traits.bitwise_symmetric;
    return traits;
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return pack(rows, cache_->rows, [&] { return inner_->pack_rows(rows); });
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack(columns, cache_->columns, [&] { return inner_->pack_columns(columns); });
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    inner_->fill(unwrap(rows), r, unwrap(columns), c, out, stride);
  }
  void accumulate(const Packed& rows, Range r, const Packed& columns, Range c, const T* weights,
                  double* out) const override {
    inner_->accumulate(unwrap(rows), r, unwrap(columns), c, weights, out);
  }
  const Formula* formula() const override { return inner_->formula(); }
  void fill_sums(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
                 Index stride) const override {
    inner_->fill_sums(unwrap(rows), r, unwrap(columns), c, out, stride);
  }
  void diagonal(Selection samples, T* out) const override { inner_->diagonal(samples, out); }

  EntryBounds bounds(Selection samples) const override {
    if (!is_cached(samples)) return inner_->bounds(samples);
    return cache_->bounds.get(
        [&] { return std::make_unique<EntryBounds>(inner_->bounds(samples)); });
  }

 private:
  struct Handle : Packed {
    std::unique_ptr<Packed> owned;  // null if `packed` points into the cache
    const Packed* packed;
  };
  static const Packed& unwrap(const Packed& handle) {
    return *static_cast<const Handle&>(handle).packed;
  }

  bool is_cached(Selection selection) const {
    return selection.side == Side::right && std::ranges::equal(selection.samples, cache_->samples);
  }

  template <class Make>
  std::unique_ptr<Packed> pack(Selection selection, const Lazy<Packed>& cache, Make make) const {
    auto handle = std::make_unique<Handle>();
    if (!is_cached(selection)) handle->owned = make();
    handle->packed = handle->owned ? handle->owned.get() : &cache.get(make);
    handle->known_finite = handle->packed->known_finite;
    return handle;
  }

  const std::shared_ptr<const Gram<T>> inner_;
  const std::shared_ptr<const PackedCache<T>> cache_;
};

}  // namespace

RightSideCache::RightSideCache(Index samples)
    : f64_(std::make_shared<PackedCache<double>>(samples)),
      f32_(std::make_shared<PackedCache<float>>(samples)) {}

Operator RightSideCache::attach_to(const Operator& op) const {
  return {std::make_shared<CachingGram<double>>(op.f64, f64_),
          std::make_shared<CachingGram<float>>(op.f32, f32_)};
}

}  // namespace kc
