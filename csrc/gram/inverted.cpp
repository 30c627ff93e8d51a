#include "gram/inverted.hpp"

namespace kc {

InvertedPanel::InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas,
                             bool lines)
    : gammas_(gammas), width_(std::ssize(samples)) {
  std::vector<Index> lists;
  for (Index sample : samples) {
    for (Index at = data.starts[sample]; at < data.starts[sample + 1]; ++at) {
      lists.push_back(features_.insert(data.features[at]));
    }
  }
  starts_.resize(features_.size() + 2);
  for (Index list : lists) ++starts_[list + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  postings_.resize(lists.size());
  auto list = lists.begin();
  for (Index column = 0; column < width_; ++column) {
    for (Index at = data.starts[samples[column]]; at < data.starts[samples[column] + 1]; ++at) {
      postings_[starts_[*list++ + 1]++] = {data.values[at] * scale_of(gammas, data.features[at]),
                                           column};
    }
  }
  if (lines) spread_popular();
}

void InvertedPanel::spread_popular() {
  const Index stride = round_up(width_, kLineUnit);
  Index place = 0;
  for (Index list = 0; list < features_.size(); ++list) place += is_popular(list_of(list)) * stride;
  lines_ = Buffer<double>(place);
  std::fill_n(lines_.data(), place, 0.0);
  for (Index list = 0; list < features_.size(); ++list) {
    if (!is_popular(list_of(list))) continue;
    place -= stride;
    for (const Posting& z : list_of(list)) lines_[place + z.column] = z.value;
    postings_[starts_[list]].column = place;
  }
}

}  // namespace kc
