#include "gram/kept.hpp"

#include <algorithm>

#include "runtime/lazy.hpp"

namespace kc {

template <class T>
struct KeptForms {
  explicit KeptForms(Index count) : samples(first_indices(count)) {}

  const std::vector<Index> samples;
  Lazy<Packed> rows, columns;
  Lazy<EntryBounds> bounds;
};

namespace {

template <class T>
class KeptGram final : public Gram<T> {
 public:
  KeptGram(std::shared_ptr<const Gram<T>> inner, std::shared_ptr<const KeptForms<T>> kept)
      : inner_(std::move(inner)), kept_(std::move(kept)) {}

  Traits traits() const override {
    Traits traits = inner_->traits();
    traits.keeps_columns = traits.mirrors_exactly;
    return traits;
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return pack(rows, kept_->rows, [&] { return inner_->pack_rows(rows); });
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack(columns, kept_->columns, [&] { return inner_->pack_columns(columns); });
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    inner_->fill(inside(rows), r, inside(columns), c, out, stride);
  }
  void accumulate(const Packed& rows, Range r, const Packed& columns, Range c, const T* weights,
                  double* out) const override {
    inner_->accumulate(inside(rows), r, inside(columns), c, weights, out);
  }
  void diagonal(Selection samples, T* out) const override { inner_->diagonal(samples, out); }

  EntryBounds bounds(Selection samples) const override {
    if (!is_kept(samples)) return inner_->bounds(samples);
    return kept_->bounds.get(
        [&] { return std::make_unique<EntryBounds>(inner_->bounds(samples)); });
  }

 private:
  struct Handle : Packed {
    std::unique_ptr<Packed> owned;  // null if the samples are the kept ones
    const Packed* packed;
  };
  static const Packed& inside(const Packed& handle) {
    return *static_cast<const Handle&>(handle).packed;
  }

  bool is_kept(Selection selection) const {
    return selection.side == Side::right && std::ranges::equal(selection.samples, kept_->samples);
  }

  template <class Make>
  std::unique_ptr<Packed> pack(Selection selection, const Lazy<Packed>& kept, Make make) const {
    auto handle = std::make_unique<Handle>();
    if (!is_kept(selection)) handle->owned = make();
    handle->packed = handle->owned ? handle->owned.get() : &kept.get(make);
    handle->surely_finite = handle->packed->surely_finite;
    return handle;
  }

  const std::shared_ptr<const Gram<T>> inner_;
  const std::shared_ptr<const KeptForms<T>> kept_;
};

}  // namespace

KeptSide::KeptSide(Index samples)
    : f64_(std::make_shared<KeptForms<double>>(samples)),
      f32_(std::make_shared<KeptForms<float>>(samples)) {}

Operator KeptSide::share_with(const Operator& op) const {
  return {std::make_shared<KeptGram<double>>(op.f64, f64_),
          std::make_shared<KeptGram<float>>(op.f32, f32_)};
}

}  // namespace kc
