// A batch of queries forms the columns, so that each term is added to a vector of queries at once.
// A few queries would leave most of a panel empty, so they form the rows instead, and each one's
// terms are added on their own. Both ways round alike.
#include "gram/expansion.hpp"

#include <algorithm>
#include <stdexcept>

#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// Queries that go through the columns together when they form the rows.
constexpr Index kGroup = 16;
// Cycles to add one term, and to begin a run of terms, for one query or one vector of queries.
constexpr double kTermCost = 1, kRunCost = 10;
// Each group waits for the columns to be loaded, for as long as this many more rows would take.
constexpr double kLoadingRows = 3;

double row_cost(const Traits& traits, Index queries) {
  return traits.cost * (queries + kLoadingRows * ceil_div(queries, kGroup));
}

template <class T>
double summing_cost(const Terms<T>& terms) {
  return kTermCost * std::ssize(terms.weights) + kRunCost * std::ssize(terms.runs);
}

template <class T>
bool are_faster_as_rows(const Traits& traits, const Terms<T>& terms, Index samples, Index queries) {
  const double as_rows = samples * row_cost(traits, queries) + queries * summing_cost(terms);
  const double as_columns = samples * traits.cost * round_up(queries, traits.block_columns) +
                            ceil_div(queries, 16) * summing_cost(terms);
  return traits.keeps_columns && (queries == 1 || as_rows < as_columns);
}

template <class T>
void sum_rows(const Gram<T>& gram, Indices queries, const Packed& columns, Index width,
              const Terms<T>& terms, double* sums) {
  const Traits traits = gram.traits();
  const Index height = std::ssize(queries);
  const auto rows = gram.pack_rows({Side::left, queries});
  const Buffer<T> entries(height * width);
  parallel_ranges(width, row_cost(traits, height), traits.block_columns, [&](Range across) {
    gram.fill(*rows, {0, height}, columns, across, entries.data() + across.begin, width);
  });
  const auto add_runs = routines<SumRoutines<T>>().add_runs;
  parallel_ranges(height, summing_cost(terms), 1, [&](Range down) {
    for (Index block = 0; block < terms.blocks(); ++block) {
      const auto runs = terms.runs_of(block);
      for (Index i = down.begin; i < down.end; ++i) {
        add_runs(entries.data() + i * width + block * terms.block_rows, runs.data(),
                 std::ssize(runs), terms.rows.data(), terms.weights.data(),
                 sums + i * terms.outputs);
      }
    }
  });
}

}  // namespace

template <class T>
void Expansion::for_queries(const Gram<T>& gram, Indices queries,
                            const QueryConsumer& consume) const {
  const Traits traits = gram.traits();
  const Terms<T>& terms = std::get<Lazy<Terms<T>>>(terms_).get(
      [&] { return std::make_unique<Terms<T>>(coefficients_, traits.block_rows); });
  if (terms.block_rows != traits.block_rows) {
    throw std::invalid_argument("An expansion serves the operators of one kernel.");
  }
  const Index count = std::ssize(queries), samples = support().size(), outputs = terms.outputs;
  if (are_faster_as_rows(traits, terms, samples, count)) {
    const auto columns = gram.pack_columns(support());
    return parallel_for(ceil_div(count, kGroup), [&](Index group) {
      const Range part = piece({0, count}, kGroup, group);
      std::vector<double> sums(part.size() * outputs);
      sum_rows(gram, slice(queries, part), *columns, samples, terms, sums.data());
      consume(part, sums.data());
    });
  }
  for_sums(gram, support(), {Side::left, queries}, terms, [&](Range part, const double* sums) {
    // Eight queries fill a cache line of each output's sums.
    const Index step = outputs == 1 ? part.size() : 8;
    const Buffer<double> by_query(step * outputs);
    for (Index i = 0; i < ceil_div(part.size(), step); ++i) {
      const Range some = piece(part, step, i);
      for (Index k = 0; k < outputs; ++k) {
        const double* line = sums + k * part.size() + (some.begin - part.begin);
        for (Index j = 0; j < some.size(); ++j) by_query[j * outputs + k] = line[j];
      }
      consume(some, by_query.data());
    }
  });
}

template void Expansion::for_queries(const Gram<float>&, Indices, const QueryConsumer&) const;
template void Expansion::for_queries(const Gram<double>&, Indices, const QueryConsumer&) const;

}  // namespace kc
