#!/bin/sh
# An object compiled for a wider instruction set may export only its own tables, and may run nothing
# at start-up. Otherwise the linker could hand its code to a processor that lacks the instructions.
set -eu
objects=$(find "$1" -name '*_target.cpp.o')
test -n "$objects"
# Each nm has a line of its own, so that its failure ends the script.
exported=$(nm --demangle --defined-only --extern-only $objects)
everything=$(nm $objects)
echo "$exported" | grep -q 'kc::compiled<'
shared=$(echo "$exported" |
  grep ' [A-Za-z] ' | grep -v -e 'kc::compiled<' -e '__gxx_personality' -e '__clang_call_terminate' || true)
initialisers=$(echo "$everything" | grep _GLOBAL__sub_I || true)
if [ -n "$shared$initialisers" ]; then
  printf 'Per-target objects share these symbols:\n%s\n%s\n' "$shared" "$initialisers"
  exit 1
fi
