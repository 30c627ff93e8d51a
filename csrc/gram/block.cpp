#include "gram/block.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// Mirroring an entry takes about this many cycles, so cheaper ones are computed twice.
constexpr double kMirrorCost = 3;
// Rows of a task: enough that reading the columns from memory once is a small part of it.
constexpr Index kBandRows = 384;
// Rows of a layer where the diagonal crosses a band: a whole number of tiles on every target.
constexpr Index kDiagonalRows = 24;
// From this many cycles for an entry, reading costs nothing, and thin bands waste less on the
// diagonal.
constexpr double kVeryDear = 1000;
// Below this many, writing an entry takes longer than computing it.
constexpr double kCheap = 6;
// Entries filled at a time: few enough to be still in L2 when they are checked and mirrored.
constexpr Index kPatchEntries = 48 << 10;

Index band_height(const Traits& traits) {
  return traits.cost > kVeryDear ? kBandRows / 24 : std::max(kBandRows, traits.block_rows);
}

// Cuts a matrix into bands of rows, each cut into patches, and visits the patches on all threads.
// Whole bands are tasks if there are enough: threads that share fresh memory clear it twice. The
// last few are always shared, so that the threads finish together.
template <class Visit>
void for_patches(const Traits& traits, Index height, Index width, Visit visit) {
  const Index band_rows = band_height(traits);
  const Index bands = ceil_div(height, band_rows);
  const double column_cycles = std::min(height, band_rows) * (traits.cost + 1);
  if (height == 0 || width == 0) return;
  const Index whole = bands >= 4 * thread_count() ? bands - thread_count() : 0;
  const Index task_columns =
      task_size(width * (bands - whole), column_cycles, traits.block_columns);
  const Index tasks_across = ceil_div(width, task_columns);
  // Fresh memory is cleared as it is first touched. Where entries are cheap, a thin layer of rows
  // is written while it is still in cache; where they are dear, a thick one reads the columns less
  // often.
  const Index layer_rows = traits.cost < kCheap ? kBandRows / 16 : band_rows;
  // An even number of kPanelColumns leaves no half band where L2 holds just two of them.
  const Index patch_columns = round_up(kPatchEntries / std::min(height, layer_rows),
                                       std::max(traits.block_columns, 2 * kPanelColumns));
  parallel_for(
      whole + (bands - whole) * tasks_across,
      [&](Index task) {
        const Index shared = task - whole;
        const Range down =
            piece({0, height}, band_rows, shared < 0 ? task : whole + shared / tasks_across);
        const Range across =
            shared < 0 ? Range{0, width} : piece({0, width}, task_columns, shared % tasks_across);
        for (Index i = 0; i < ceil_div(down.size(), layer_rows); ++i) {
          for (Index j = 0; j < ceil_div(across.size(), patch_columns); ++j) {
            checkpoint();
            visit(piece(down, layer_rows, i), piece(across, patch_columns, j));
          }
        }
      },
      traits.threaded);
}

template <class T>
void fill_checked(const Gram<T>& gram, const Packed& rows, Range r, const Packed& columns, Range c,
                  T* matrix, Index stride) {
  gram.fill(rows, r, columns, c, matrix + r.begin * stride + c.begin, stride);
  if (rows.surely_finite && columns.surely_finite) return;
  for (Index i = r.begin; i < r.end; ++i) require_finite(matrix + i * stride + c.begin, c.size());
}

// Copies the patch's entries that lie below the diagonal to their places above it.
template <class T>
void mirror(Range r, Range c, T* matrix, Index n) {
  for (Index j = c.begin; j < c.end; ++j) {
    for (Index i = std::max(r.begin, j + 1); i < r.end; ++i) matrix[j * n + i] = matrix[i * n + j];
  }
}

}  // namespace

template <class T>
void block(const Gram<T>& gram, Indices rows, Indices columns, T* out) {
  const auto packed_rows = gram.pack_rows({Side::left, rows});
  const auto packed_columns = gram.pack_columns({Side::right, columns});
  for_patches(gram.traits(), std::ssize(rows), std::ssize(columns), [&](Range r, Range c) {
    fill_checked(gram, *packed_rows, r, *packed_columns, c, out, std::ssize(columns));
  });
}

template <class T>
void symmetric_block(const Gram<T>& gram, Indices samples, T* out) {
  const Traits traits = gram.traits();
  if (!traits.symmetric || traits.cost < kMirrorCost) return block(gram, samples, samples, out);
  const Index n = std::ssize(samples);
  const auto rows = gram.pack_rows({Side::left, samples});
  const auto columns = gram.pack_columns({Side::right, samples});
  // A band fills up to its own last row. Its square on the diagonal is mirrored last, since several
  // tasks may be filling it.
  for_patches(traits, n, n, [&](Range r, Range c) {
    // Where the diagonal crosses a patch, thin layers each stop at their own last row.
    const Range crossed{std::clamp(c.begin, r.begin, r.end), std::clamp(c.end, r.begin, r.end)};
    for (Index i = 0; i < ceil_div(crossed.size(), kDiagonalRows); ++i) {
      const Range layer = piece(crossed, kDiagonalRows, i);
      fill_checked(gram, *rows, layer, *columns, {c.begin, layer.end}, out, n);
    }
    if (crossed.end < r.end) fill_checked(gram, *rows, {crossed.end, r.end}, *columns, c, out, n);
    if (c.begin >= r.begin) return;
    mirror(r, {c.begin, std::min(c.end, r.begin)}, out, n);
  });
  parallel_for(ceil_div(n, band_height(traits)), [&](Index band) {
    const Range square = piece({0, n}, band_height(traits), band);
    mirror(square, square, out, n);
  });
}

template <class T>
void fill_threaded(const Gram<T>& gram, const Packed& rows, Index height, const Packed& columns,
                   Index width, T* out, Index stride) {
  for_patches(gram.traits(), height, width, [&](Range r, Range c) {
    gram.fill(rows, r, columns, c, out + r.begin * stride + c.begin, stride);
  });
}

#define KC_INSTANTIATE(T)                                                                     \
  template void block(const Gram<T>&, Indices, Indices, T*);                                  \
  template void symmetric_block(const Gram<T>&, Indices, T*);                                 \
  template void fill_threaded(const Gram<T>&, const Packed&, Index, const Packed&, Index, T*, \
                              Index);
KC_INSTANTIATE(float)
KC_INSTANTIATE(double)

}  // namespace kc
