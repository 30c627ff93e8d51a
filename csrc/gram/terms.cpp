#include "gram/terms.hpp"

#include <algorithm>

namespace kc {

template <class T>
Terms<T>::Terms(const Coefficients& from, Index block_rows)
    : block_rows(block_rows), outputs(from.outputs) {
  const Index height = from.rows();
  if (from.is_one_vector()) {
    output_ranges.push_back({0, 0, height});
  } else if (from.n_vectors == 1) {
    for (Index s = 0; s < std::ssize(from.targets); ++s) {
      const Index first = from.segment_starts[s];
      output_ranges.push_back({from.targets[s], first, from.segment_starts[s + 1] - first});
    }
  }
  const Index non_zero = std::count_if(from.values, from.values + from.n_vectors * height,
                                       [](double value) { return value != 0; });
  rows.reserve(output_ranges.empty() ? non_zero + block_rows : height);
  weights.reserve(rows.capacity());
  Index segment = 0;
  for (Index block = 0; block < ceil_div(height, block_rows); ++block) {
    const Range row_range = piece({0, height}, block_rows, block);
    for (Index begin = row_range.begin, end; begin < row_range.end; begin = end) {
      while (from.segment_starts[segment + 1] <= begin) ++segment;
      end = from.is_one_vector() ? row_range.end
                                 : std::min(row_range.end, from.segment_starts[segment + 1]);
      for (Index vector = 0; vector < from.n_vectors; ++vector) {
        add_run(from.targets[segment * from.n_vectors + vector],
                from.values + vector * height + row_range.begin,
                {begin - row_range.begin, end - row_range.begin});
      }
    }
    block_starts.push_back(std::ssize(runs));
  }
}

template <class T>
void Terms<T>::add_run(Index output, const double* values, Range rows_in_block) {
  const Index first = std::ssize(rows);
  rows.resize(first + rows_in_block.size());
  weights.resize(first + rows_in_block.size());
  Index end = first;
  for (Index i = rows_in_block.begin; i < rows_in_block.end; ++i) {
    rows[end] = static_cast<int>(i);
    weights[end] = static_cast<T>(values[i]);
    end += !output_ranges.empty() || values[i] != 0;
  }
  rows.resize(end);
  weights.resize(end);
  if (end > first) runs.push_back({output, first, end - first});
}

template struct Terms<float>;
template struct Terms<double>;

}  // namespace kc
