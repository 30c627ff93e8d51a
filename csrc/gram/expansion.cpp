// There are two ways to evaluate an expansion. A large batch of queries forms the columns of the
// blocks, so that each term is added to a SIMD vector of queries at once. A few queries would leave
// most of a panel empty, so they form the rows instead, and each query's terms are added
// separately. Both ways add in the same order, and so give bit-identical results.
#include "gram/expansion.hpp"

#include <algorithm>
#include <stdexcept>

#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// When queries form the rows, this many share one pass over the columns.
constexpr Index kQueriesPerGroup = 16;
// The cycles to add one term, and to begin a run of terms, for one query or one SIMD vector of
// queries.
constexpr double kExpansionTermCost = 1, kExpansionRunCost = 10;
// Each group of queries waits for the columns to be loaded, for as long as this many more rows
// would take.
constexpr double kColumnLoadCostInRows = 3;

double query_rows_cost(const Traits& traits, Index queries) {
  return traits.cost * (queries + kColumnLoadCostInRows * ceil_div(queries, kQueriesPerGroup));
}

template <class T>
double term_summation_cost(const Terms<T>& terms) {
  return kExpansionTermCost * std::ssize(terms.weights) +
         kExpansionRunCost * std::ssize(terms.runs);
}

template <class T>
bool queries_are_faster_as_rows(const Traits& traits, const Terms<T>& terms, Index samples,
                                Index queries) {
  const double as_rows =
      samples * query_rows_cost(traits, queries) + queries * term_summation_cost(terms);
  const double as_columns = samples * traits.cost * round_up(queries, traits.block_columns) +
                            ceil_div(queries, 16) * term_summation_cost(terms);
  return traits.caches_columns && (queries == 1 || as_rows < as_columns);
}

template <class T>
void sum_with_queries_as_rows(const Gram<T>& gram, Indices queries, const Packed& columns,
                              Index width, const Terms<T>& terms, double* sums) {
  const Traits traits = gram.traits();
  const Index height = std::ssize(queries);
  const auto rows = gram.pack_rows({Side::left, queries});
  const Buffer<T> entries(height * width);
  parallel_ranges(width, query_rows_cost(traits, height), traits.block_columns,
                  [&](Range column_range) {
                    gram.fill(*rows, {0, height}, columns, column_range,
                              entries.data() + column_range.begin, width);
                  });
  const auto add_term_runs = routines<SumRoutines<T>>().add_term_runs;
  parallel_ranges(height, term_summation_cost(terms), 1, [&](Range row_range) {
    for (Index block = 0; block < terms.blocks(); ++block) {
      const auto runs = terms.runs_of(block);
      for (Index i = row_range.begin; i < row_range.end; ++i) {
        add_term_runs(entries.data() + i * width + block * terms.block_rows, runs.data(),
                      std::ssize(runs), terms.rows.data(), terms.weights.data(),
                      sums + i * terms.outputs);
      }
    }
  });
}

}  // namespace

template <class T>
void Expansion::evaluate_queries(const Gram<T>& gram, Indices queries,
                                 const QueryConsumer& consume) const {
  const Traits traits = gram.traits();
  const Terms<T>& terms = std::get<Lazy<Terms<T>>>(terms_).get(
      [&] { return std::make_unique<Terms<T>>(coefficients_, traits.block_rows); });
  if (terms.block_rows != traits.block_rows) {
    throw std::invalid_argument("An expansion serves the operators of one kernel.");
  }
  const Index count = std::ssize(queries), samples = support().size(), outputs = terms.outputs;
  if (queries_are_faster_as_rows(traits, terms, samples, count)) {
    const auto columns = gram.pack_columns(support());
    return parallel_for(ceil_div(count, kQueriesPerGroup), [&](Index group) {
      const Range part = piece({0, count}, kQueriesPerGroup, group);
      std::vector<double> sums(part.size() * outputs);
      sum_with_queries_as_rows(gram, slice(queries, part), *columns, samples, terms, sums.data());
      consume(part, sums.data());
    });
  }
  compute_sums(gram, support(), {Side::left, queries}, terms, [&](Range part, const double* sums) {
    // Transpose the sums, eight queries at a time. Eight fill a cache line of each output's sums.
    const Index step = outputs == 1 ? part.size() : 8;
    const Buffer<double> by_query(step * outputs);
    for (Index i = 0; i < ceil_div(part.size(), step); ++i) {
      const Range chunk = piece(part, step, i);
      for (Index k = 0; k < outputs; ++k) {
        const double* output_sums = sums + k * part.size() + (chunk.begin - part.begin);
        for (Index j = 0; j < chunk.size(); ++j) by_query[j * outputs + k] = output_sums[j];
      }
      consume(chunk, by_query.data());
    }
  });
}

template void Expansion::evaluate_queries(const Gram<float>&, Indices, const QueryConsumer&) const;
template void Expansion::evaluate_queries(const Gram<double>&, Indices, const QueryConsumer&) const;

}  // namespace kc
