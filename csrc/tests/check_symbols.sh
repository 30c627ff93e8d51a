#!/bin/sh
# An object compiled for a wider instruction set may export only its own tables, and may run nothing
# at start-up. Otherwise the linker could hand its code to a processor that lacks the instructions.
set -eu
objects=$(find "$1" -name '*_target.cpp.o')
test -n "$objects"
shared=$(nm --demangle --defined-only --extern-only $objects |
  grep ' [A-Za-z] ' | grep -v -e 'kc::compiled<' -e '__gxx_personality' -e '__clang_call_terminate' || true)
initialisers=$(nm $objects | grep _GLOBAL__sub_I || true)
if [ -n "$shared$initialisers" ]; then
  printf 'Per-target objects share these symbols:\n%s\n%s\n' "$shared" "$initialisers"
  exit 1
fi
