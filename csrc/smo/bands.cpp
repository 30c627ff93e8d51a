#include "smo/bands.hpp"

#include <algorithm>
#include <tuple>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// A band of this many rows and columns fits in L2, and wastes little of its last panel.
constexpr Index kBandRows = 128, kBandColumns = 16 * kPanelColumns;
// Newly allocated memory costs about this many cycles per byte, so bands of cheaper entries are
// recomputed instead of kept.
constexpr double kMinCyclesPerByteToKeepBands = 1;

template <class T>
const Gram<T>& gram_for_bands(const Operator& op) {
  if constexpr (sizeof(T) == 4) {
    return *op.f32;
  } else {
    return *op.f64;
  }
}

template <class T>
std::vector<Index> cumulative_diagonal_bytes(const SegmentLayout& layout,
                                             const Partition& column_groups) {
  constexpr Index kEntryBytes = sizeof(double) + (sizeof(T) == 4 ? sizeof(T) : 0);
  std::vector<Index> bytes{0};
  for (const Range column_group : column_groups.groups) {
    bytes.push_back(bytes.back());
    for (Index segment = column_group.begin; segment < column_group.end; ++segment)
      bytes.back() += kEntryBytes * layout.size(segment) * layout.size(segment);
  }
  return bytes;
}

// Splits `items` into maximal runs of consecutive items with equal keys.
template <class Item, class Key>
std::vector<std::span<Item>> split_jobs_by(std::span<Item> items, Key key) {
  std::vector<std::span<Item>> parts;
  for (std::size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    while (end < items.size() && std::invoke(key, items[end]) == std::invoke(key, items[begin]))
      ++end;
    parts.push_back(items.subspan(begin, end - begin));
  }
  return parts;
}

}  // namespace

template <class T>
struct BandSolver<T>::Band {
  BandShape shape;
  const T* values;
  Buffer<T> memory;  // owns the values, unless the band is cached
};

template <class T>
BandSolver<T>::BandSolver(const Operator& op, const SegmentLayout& layout, const BlockPlan& plan,
                          const KernelData<double>& f64, const KernelData<T>& kernel_data,
                          Index bytes, bool reused)
    : gram_(gram_for_bands<T>(op)),
      f64_gram_(*op.f64),
      layout_(layout),
      plan_(plan),
      f64_kernel_data_(f64),
      kernel_data_(kernel_data),
      max_bytes_(bytes),
      caches_bands_(reused && gram_.traits().cost > kMinCyclesPerByteToKeepBands * sizeof(T)),
      row_groups_(plan.small.starts, kBandRows),
      column_groups_(plan.small.starts, kBandColumns),
      diagonal_bytes_(cumulative_diagonal_bytes<T>(plan.small, column_groups_)),
      passes_(diagonal_bytes_, bytes) {}

template <class T>
void BandSolver<T>::solve(const Problems& problems, Indices selected, Outcome* outcomes) {
  std::vector<Job> jobs;
  jobs.reserve(selected.size());
  for (Index problem : selected) {
    const std::span<const Part> parts = problems.parts_of(problem);
    const Index first = plan_.small_index[parts.front().segment];
    const Index second = plan_.small_index[parts.back().segment],
                column_group = column_groups_.group_of[second];
    jobs.push_back({passes_.group_of[column_group], row_groups_.group_of[first], column_group,
                    first, second, problem});
  }
  std::ranges::stable_sort(
      jobs, {}, [](const Job& job) { return std::tie(job.pass, job.row_group, job.column_group); });
  if (caches_bands_ && !cached_values_.data()) reserve_bands(jobs);
  update_cache_counts(jobs);
  for (const Jobs pass : split_jobs_by(Jobs(jobs), &Job::pass)) {
    if (pass.front().pass != pass_) start_pass(pass.front().pass);
    const auto jobs_by_row_group = split_jobs_by(pass, &Job::row_group);
    for (const Jobs group_jobs : jobs_by_row_group) {
      const Range row_group = row_groups_.groups[group_jobs.front().row_group];
      if (!is_in_pass(row_group))
        counts_.misses += plan_.small.starts[row_group.end] - plan_.small.starts[row_group.begin];
    }
    parallel_for(
        std::ssize(jobs_by_row_group),
        [&](Index k) { solve_row_group(problems, jobs_by_row_group[k], outcomes); },
        gram_.traits().threaded);
  }
}

template <class T>
typename BandSolver<T>::DiagonalStore BandSolver<T>::compute_diagonal_blocks(Range segments) const {
  DiagonalStore diagonal{{gram_, plan_.small, segments}, {}};
  if (sizeof(T) == 4) diagonal.f64.emplace(f64_gram_, plan_.small, segments);
  return diagonal;
}

template <class T>
bool BandSolver<T>::is_in_pass(Range segments) const {
  return diagonal_->blocks.has(segments.begin) && diagonal_->blocks.has(segments.end - 1);
}

// Returns a group's columns as positions among the small segments' samples. Segment 0 is left out,
// because it is never the second segment of a pair.
template <class T>
Range BandSolver<T>::columns_of(Index column_group) const {
  const Range segments = column_groups_.groups[column_group];
  return {plan_.small.starts[std::max<Index>(segments.begin, 1)], plan_.small.starts[segments.end]};
}

// Only pairs with first < second occur, so rows and columns that no such pair needs are trimmed.
template <class T>
typename BandSolver<T>::BandShape BandSolver<T>::shape_of(Index row_group,
                                                          Index column_group) const {
  const std::vector<Index>& starts = plan_.small.starts;
  const Range rows = row_groups_.groups[row_group], columns = columns_of(column_group);
  const Index unit = gram_.traits().block_columns;
  const Index skipped = std::max<Index>(starts[rows.begin + 1] - columns.begin, 0) / unit * unit;
  return {
      starts[std::min(rows.end, column_groups_.groups[column_group].end - 1)] - starts[rows.begin],
      columns.begin + skipped, columns.size() - skipped};
}

template <class T>
void BandSolver<T>::reserve_bands(Jobs jobs) {
  const Index max_entries = (max_bytes_ - diagonal_bytes_.back()) / Index{sizeof(T)};
  Index entries = 0;
  for (const Job& job : jobs) {
    if (job.first == job.second || cached_bands_.contains({job.row_group, job.column_group}))
      continue;
    const BandShape shape = shape_of(job.row_group, job.column_group);
    if (entries + shape.height * shape.width > max_entries) break;
    cached_bands_[{job.row_group, job.column_group}].start = entries;
    entries += shape.height * shape.width;
  }
  cached_values_ = Buffer<T>(entries);
  counts_.peak_bytes = entries > 0 ? diagonal_bytes_.back() + entries * sizeof(T) : 0;
}

// Hits and misses are counted in the row cache's unit: one sample against one segment.
template <class T>
void BandSolver<T>::update_cache_counts(Jobs jobs) {
  for (const Job& job : jobs) counts_.hits += plan_.small.size(job.second);
  const auto band_of = [](const Job& job) { return std::pair(job.row_group, job.column_group); };
  for (const Jobs band : split_jobs_by(jobs, band_of)) {
    Index rows = 0;
    for (const Job& job : band) rows += job.first == job.second ? 0 : plan_.small.size(job.first);
    const auto cached = cached_bands_.find(band_of(band.front()));
    (cached != cached_bands_.end() && cached->second.is_filled ? counts_.hits : counts_.misses) +=
        rows;
    if (caches_bands_ && cached == cached_bands_.end()) counts_.evictions += rows;
  }
}

template <class T>
void BandSolver<T>::start_pass(Index pass) {
  const Range column_groups = passes_.groups[pass];
  const Range segments{column_groups_.groups[column_groups.begin].begin,
                       column_groups_.groups[column_groups.end - 1].end};
  pass_ = -1;
  diagonal_.reset();
  diagonal_ = compute_diagonal_blocks(segments);
  columns_.clear();
  columns_.resize(column_groups_.groups.size());
  const auto pack = [&](Index k) {
    const Indices samples = slice(plan_.small.samples, columns_of(column_groups.begin + k));
    columns_[column_groups.begin + k] = gram_.pack_columns({Side::right, samples});
  };
  parallel_for(column_groups.size(), pack, gram_.traits().threaded);
  pass_ = pass;

  const Index rows = plan_.small.starts[segments.end] - plan_.small.starts[segments.begin];
  const Index bytes = diagonal_bytes_[column_groups.end] - diagonal_bytes_[column_groups.begin];
  counts_.misses += rows;
  if (passes_.groups.size() > 1) counts_.evictions += rows;
  // Blocks that exceed the limit on their own count as working memory, like the block of a working
  // set, and not as cache.
  if (bytes <= max_bytes_) counts_.peak_bytes = std::max(counts_.peak_bytes, bytes);
}

template <class T>
void BandSolver<T>::solve_row_group(const Problems& problems, Jobs jobs, Outcome* outcomes) {
  const SegmentLayout& small = plan_.small;
  const Range row_group = row_groups_.groups[jobs.front().row_group];
  std::optional<DiagonalStore> local_diagonal;
  if (!is_in_pass(row_group)) local_diagonal = compute_diagonal_blocks(row_group);
  const auto has_pairs = [](Jobs group_jobs) {
    return std::ranges::any_of(group_jobs, [](const Job& job) { return job.first != job.second; });
  };
  const Indices samples =
      slice(small.samples, {small.starts[row_group.begin], small.starts[row_group.end]});
  const auto rows = has_pairs(jobs) ? gram_.pack_rows({Side::left, samples}) : nullptr;
  const bool threaded = gram_.traits().threaded;
  const auto bands = split_jobs_by(jobs, &Job::column_group);
  const auto solve_band = [&](Index b) {
    const Band band = has_pairs(bands[b]) ? band_for(bands[b].front(), rows.get()) : Band{};
    const auto solve_one = [&](Index k) {
      outcomes[bands[b][k].problem] =
          solve_job(problems, bands[b][k], local_diagonal ? *local_diagonal : *diagonal_, band);
      report_done();
    };
    parallel_for(std::ssize(bands[b]), solve_one, threaded);
  };
  parallel_for(std::ssize(bands), solve_band, threaded);
}

template <class T>
typename BandSolver<T>::Band BandSolver<T>::band_for(const Job& job, const Packed* rows) {
  const BandShape shape = shape_of(job.row_group, job.column_group);
  const auto found = cached_bands_.find({job.row_group, job.column_group});
  CachedBand* const cached = found == cached_bands_.end() ? nullptr : &found->second;
  Buffer<T> memory(cached ? 0 : shape.height * shape.width);
  T* const values = cached ? cached_values_.data() + cached->start : memory.data();
  if (cached == nullptr || !cached->is_filled) {
    const Traits traits = gram_.traits();
    const Index skipped = shape.first_column - columns_of(job.column_group).begin;
    const auto fill = [&](Range part) {
      gram_.fill(*rows, {0, shape.height}, *columns_[job.column_group],
                 {skipped + part.begin, skipped + part.end}, values + part.begin, shape.width);
    };
    parallel_ranges(shape.height > 0 ? shape.width : 0, shape.height * traits.cost,
                    std::max(traits.block_columns, 2 * kPanelColumns), fill, traits.threaded);
    if (cached) cached->is_filled = true;
  }
  return {shape, values, std::move(memory)};
}

template <class T>
Outcome BandSolver<T>::solve_job(const Problems& problems, const Job& job,
                                 const DiagonalStore& first, const Band& band) const {
  const std::vector<Index>& starts = plan_.small.starts;
  const std::array segments{job.first, job.second};
  const Index row = starts[job.first] - starts[row_groups_.groups[job.row_group].begin];
  const Index column = starts[job.second] - band.shape.first_column, stride = band.shape.width;
  const PairGram<T> gram(gram_, plan_,
                         {segments,
                          {first.blocks.of(job.first), diagonal_->blocks.of(job.second)},
                          job.first == job.second ? nullptr : band.values + row * stride + column,
                          stride});
  Variables variables = problems.variables_of(job.problem, layout_);
  const Workspace<T> workspace{kernel_data_,
                               {{.gram = gram, .is_stored = true}, variables.samples}};
  if constexpr (sizeof(T) == 8) {
    return solve_problem(problems, job.problem, layout_, variables, workspace, nullptr);
  } else {
    const PairGram<double> f64(
        f64_gram_, plan_,
        {segments, {first.f64->of(job.first), diagonal_->f64->of(job.second)}, nullptr, 0});
    return solve_problem(problems, job.problem, layout_, variables,
                         {f64_kernel_data_, {{.gram = f64, .is_stored = true}, variables.samples}},
                         &workspace);
  }
}

template class BandSolver<float>;
template class BandSolver<double>;

}  // namespace kc
