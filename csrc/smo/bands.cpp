#include "smo/bands.hpp"

#include <algorithm>
#include <tuple>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// A band of this many rows and columns fits in L2, and its panels are nearly full.
constexpr Index kBandRows = 128, kBandColumns = 16 * kPanelColumns;
// Fresh memory costs about this many cycles for each byte, so cheaper entries are not kept.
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
std::vector<Index> cumulative_diagonal_bytes(const SegmentLayout& layout, const Partition& groups) {
  constexpr Index kEntryBytes = sizeof(double) + (sizeof(T) == 4 ? sizeof(T) : 0);
  std::vector<Index> bytes{0};
  for (const Range group : groups.runs) {
    bytes.push_back(bytes.back());
    for (Index segment = group.begin; segment < group.end; ++segment)
      bytes.back() += kEntryBytes * layout.size(segment) * layout.size(segment);
  }
  return bytes;
}

// The stretches of items with the same key.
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
  Shape shape;
  const T* values;
  Buffer<T> memory;  // unless it is kept
};

template <class T>
BandSolver<T>::BandSolver(const Operator& op, const SegmentLayout& layout, const BlockPlan& plan,
                          const KernelData<double>& f64, const KernelData<T>& kernel_data,
                          Index bytes, bool keeps_bands)
    : gram_(gram_for_bands<T>(op)),
      f64_gram_(*op.f64),
      layout_(layout),
      plan_(plan),
      f64_(f64),
      kernel_data_(kernel_data),
      bytes_(bytes),
      wants_bands_(keeps_bands && gram_.traits().cost > kMinCyclesPerByteToKeepBands * sizeof(T)),
      runs_(plan.small.starts, kBandRows),
      groups_(plan.small.starts, kBandColumns),
      group_bytes_(cumulative_diagonal_bytes<T>(plan.small, groups_)),
      turns_(group_bytes_, bytes) {}

template <class T>
void BandSolver<T>::solve(const Problems& problems, Indices chosen, Outcome* outcomes) {
  std::vector<Job> jobs;
  jobs.reserve(chosen.size());
  for (Index problem : chosen) {
    const std::span<const Part> parts = problems.parts_of(problem);
    const Index first = plan_.numbers[parts.front().segment];
    const Index second = plan_.numbers[parts.back().segment], group = groups_.run_of[second];
    jobs.push_back({turns_.run_of[group], runs_.run_of[first], group, first, second, problem});
  }
  std::ranges::stable_sort(jobs, {},
                           [](const Job& job) { return std::tie(job.turn, job.run, job.group); });
  if (wants_bands_ && !kept_values_.data()) reserve_bands(jobs);
  count_rows(jobs);
  for (const Jobs turn : split_jobs_by(Jobs(jobs), &Job::turn)) {
    if (turn.front().turn != turn_) start_turn(turn.front().turn);
    const auto runs = split_jobs_by(turn, &Job::run);
    for (const Jobs some : runs) {
      const Range run = runs_.runs[some.front().run];
      if (!is_in_turn(run))
        counts_.misses += plan_.small.starts[run.end] - plan_.small.starts[run.begin];
    }
    parallel_for(
        std::ssize(runs), [&](Index k) { solve_run(problems, runs[k], outcomes); },
        gram_.traits().threaded);
  }
}

template <class T>
typename BandSolver<T>::Diagonal BandSolver<T>::diagonal_of(Range segments) const {
  Diagonal diagonal{{gram_, plan_.small, segments}, {}};
  if (sizeof(T) == 4) diagonal.f64.emplace(f64_gram_, plan_.small, segments);
  return diagonal;
}

template <class T>
bool BandSolver<T>::is_in_turn(Range segments) const {
  return diagonal_->blocks.has(segments.begin) && diagonal_->blocks.has(segments.end - 1);
}

// As positions among the small segments' samples. The first segment is never a pair's second.
template <class T>
Range BandSolver<T>::columns_of(Index group) const {
  const Range segments = groups_.runs[group];
  return {plan_.small.starts[std::max<Index>(segments.begin, 1)], plan_.small.starts[segments.end]};
}

template <class T>
typename BandSolver<T>::Shape BandSolver<T>::shape_of(Index run, Index group) const {
  const std::vector<Index>& starts = plan_.small.starts;
  const Range rows = runs_.runs[run], columns = columns_of(group);
  const Index unit = gram_.traits().block_columns;
  const Index skipped = std::max<Index>(starts[rows.begin + 1] - columns.begin, 0) / unit * unit;
  return {starts[std::min(rows.end, groups_.runs[group].end - 1)] - starts[rows.begin],
          columns.begin + skipped, columns.size() - skipped};
}

template <class T>
void BandSolver<T>::reserve_bands(Jobs jobs) {
  const Index room = (bytes_ - group_bytes_.back()) / Index{sizeof(T)};
  Index entries = 0;
  for (const Job& job : jobs) {
    if (job.first == job.second || kept_.contains({job.run, job.group})) continue;
    const Shape shape = shape_of(job.run, job.group);
    if (entries + shape.height * shape.width > room) break;
    kept_[{job.run, job.group}].start = entries;
    entries += shape.height * shape.width;
  }
  kept_values_ = Buffer<T>(entries);
  counts_.peak_bytes = entries > 0 ? group_bytes_.back() + entries * sizeof(T) : 0;
}

// A row is one sample against one segment, as in the row cache.
template <class T>
void BandSolver<T>::count_rows(Jobs jobs) {
  for (const Job& job : jobs) counts_.hits += plan_.small.size(job.second);
  const auto band_of = [](const Job& job) { return std::pair(job.run, job.group); };
  for (const Jobs band : split_jobs_by(jobs, band_of)) {
    Index rows = 0;
    for (const Job& job : band) rows += job.first == job.second ? 0 : plan_.small.size(job.first);
    const auto kept = kept_.find(band_of(band.front()));
    (kept != kept_.end() && kept->second.is_filled ? counts_.hits : counts_.misses) += rows;
    if (wants_bands_ && kept == kept_.end()) counts_.evictions += rows;
  }
}

template <class T>
void BandSolver<T>::start_turn(Index turn) {
  const Range groups = turns_.runs[turn];
  const Range segments{groups_.runs[groups.begin].begin, groups_.runs[groups.end - 1].end};
  turn_ = -1;
  diagonal_.reset();
  diagonal_ = diagonal_of(segments);
  columns_.clear();
  columns_.resize(groups_.runs.size());
  const auto pack = [&](Index k) {
    const Indices samples = slice(plan_.small.samples, columns_of(groups.begin + k));
    columns_[groups.begin + k] = gram_.pack_columns({Side::right, samples});
  };
  parallel_for(groups.size(), pack, gram_.traits().threaded);
  turn_ = turn;

  const Index rows = plan_.small.starts[segments.end] - plan_.small.starts[segments.begin];
  const Index bytes = group_bytes_[groups.end] - group_bytes_[groups.begin];
  counts_.misses += rows;
  if (turns_.runs.size() > 1) counts_.evictions += rows;
  // Blocks that alone exceed the limit are working memory, like a working set's.
  if (bytes <= bytes_) counts_.peak_bytes = std::max(counts_.peak_bytes, bytes);
}

template <class T>
void BandSolver<T>::solve_run(const Problems& problems, Jobs jobs, Outcome* outcomes) {
  const SegmentLayout& small = plan_.small;
  const Range run = runs_.runs[jobs.front().run];
  std::optional<Diagonal> own;
  if (!is_in_turn(run)) own = diagonal_of(run);
  const auto has_pairs = [](Jobs some) {
    return std::ranges::any_of(some, [](const Job& job) { return job.first != job.second; });
  };
  const Indices samples = slice(small.samples, {small.starts[run.begin], small.starts[run.end]});
  const auto rows = has_pairs(jobs) ? gram_.pack_rows({Side::left, samples}) : nullptr;
  const bool threaded = gram_.traits().threaded;
  const auto bands = split_jobs_by(jobs, &Job::group);
  const auto solve_band = [&](Index b) {
    const Band band = has_pairs(bands[b]) ? band_for(bands[b].front(), rows.get()) : Band{};
    const auto solve_one = [&](Index k) {
      outcomes[bands[b][k].problem] =
          solve_job(problems, bands[b][k], own ? *own : *diagonal_, band);
      report_done();
    };
    parallel_for(std::ssize(bands[b]), solve_one, threaded);
  };
  parallel_for(std::ssize(bands), solve_band, threaded);
}

template <class T>
typename BandSolver<T>::Band BandSolver<T>::band_for(const Job& job, const Packed* rows) {
  const Shape shape = shape_of(job.run, job.group);
  const auto found = kept_.find({job.run, job.group});
  Kept* const kept = found == kept_.end() ? nullptr : &found->second;
  Buffer<T> memory(kept ? 0 : shape.height * shape.width);
  T* const values = kept ? kept_values_.data() + kept->start : memory.data();
  if (kept == nullptr || !kept->is_filled) {
    const Traits traits = gram_.traits();
    const Index skipped = shape.first_column - columns_of(job.group).begin;
    const auto fill = [&](Range part) {
      gram_.fill(*rows, {0, shape.height}, *columns_[job.group],
                 {skipped + part.begin, skipped + part.end}, values + part.begin, shape.width);
    };
    parallel_ranges(shape.height > 0 ? shape.width : 0, shape.height * traits.cost,
                    std::max(traits.block_columns, 2 * kPanelColumns), fill, traits.threaded);
    if (kept) kept->is_filled = true;
  }
  return {shape, values, std::move(memory)};
}

template <class T>
Outcome BandSolver<T>::solve_job(const Problems& problems, const Job& job, const Diagonal& first,
                                 const Band& band) const {
  const std::vector<Index>& starts = plan_.small.starts;
  const std::array segments{job.first, job.second};
  const Index row = starts[job.first] - starts[runs_.runs[job.run].begin];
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
                         {f64_, {{.gram = f64, .is_stored = true}, variables.samples}}, &workspace);
  }
}

template class BandSolver<float>;
template class BandSolver<double>;

}  // namespace kc
