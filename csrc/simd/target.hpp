// Run-time dispatch on the instruction set, which is called the target. Each *_target.cpp file is
// compiled once for every target, and exports nothing but tables of function pointers. Other code
// calls routines<Table>() to get the active target's table.
//
// A *_target.cpp file must not use a template or an inline function that other files use too,
// including those of std::. The linker keeps only one copy, and if that is the AVX-512 one, older
// processors crash. `make cpp-test` checks the symbols of these files.
#pragma once

namespace kc {

enum class Target { baseline, avx2, avx512 };
constexpr Target kTargets[] = {Target::baseline, Target::avx2, Target::avx512};

const char* target_name(Target target);
bool is_supported(Target target);

// Returns the widest supported target, unless another has been selected.
Target active_target();
// Throws std::invalid_argument if there is no such target or this processor lacks it.
void select_target(const char* name);

// Returns one target's table. A header declares it with KC_DECLARE_ROUTINES, and its *_target.cpp
// file defines it with KC_DEFINE_ROUTINES.
template <class Routines, Target>
const Routines& compiled();

#define KC_DECLARE_ROUTINES(Routines)                     \
  template <>                                             \
  const Routines& compiled<Routines, Target::baseline>(); \
  template <>                                             \
  const Routines& compiled<Routines, Target::avx2>();     \
  template <>                                             \
  const Routines& compiled<Routines, Target::avx512>()

#define KC_DEFINE_ROUTINES(Routines, table)                 \
  template <>                                               \
  const Routines& compiled<Routines, Target::KC_TARGET>() { \
    static constexpr Routines routines = table;             \
    return routines;                                        \
  }

template <class Routines>
const Routines& routines([[maybe_unused]] Target target = active_target()) {
#ifdef __x86_64__
  if (target == Target::avx512) return compiled<Routines, Target::avx512>();
  if (target == Target::avx2) return compiled<Routines, Target::avx2>();
#endif
  return compiled<Routines, Target::baseline>();
}

}  // namespace kc
