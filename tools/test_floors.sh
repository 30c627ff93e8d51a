#!/bin/sh
# Usage: tools/test_floors.sh WHEEL [files or folders in tests/]
# Makes a fresh environment with the oldest versions that pyproject.toml allows, shows that
# installing the wheel changes none of them, and runs the tests against it. PYTHON picks the
# interpreter, which must be one that those versions have wheels for: 3.11 or 3.12.
set -eu
if [ ! -f "${1:-}" ]; then
  echo "Usage: $0 WHEEL [files or folders in tests/]" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
shift

# The packages without a floor are taken as they were just after scikit-learn 1.6 came out, because
# their newest versions do not all work with the floors. Move this date when a floor passes it.
# MAPIE is exempt, because the manual's example needs its later interface, and so is narwhals, whose
# floor is later.
released_before=2025-01-01

# In the checkout, kernelcore/ would shadow the wheel.
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cd "$place"
"${PYTHON:-python3}" -m venv env
env/bin/python "$root/tools/floors.py" >floors.txt
env/bin/pip install --quiet --no-compile 'uv>=0.13,<0.14'
env/bin/uv pip install --quiet --system-certs --python env/bin/python --only-binary :all: \
  --exclude-newer "$released_before" --exclude-newer-package mapie=2026-12-31 \
  --exclude-newer-package narwhals=2025-08-01 \
  --requirements floors.txt \
  --requirements "$root/pyproject.toml" --extra test

env/bin/pip freeze >before.txt
env/bin/pip install --quiet --no-compile "${wheel}[dask,plot,testing]"
env/bin/pip freeze --exclude kernelcore >after.txt
if ! diff before.txt after.txt; then
  echo "Installing the wheel changed these packages." >&2
  exit 1
fi
echo "Installing the wheel upgraded nothing. Testing on $(paste -s -d ' ' floors.txt)"

# What is left out tests the sources' layout, the benchmark scripts, and the C++ core's memory use,
# rounding and convergence.
tests=$root/tests
paths=
for path in "${@:-.}"; do paths="$paths $tests/$path"; done
# shellcheck disable=SC2086
OPENBLAS_THREAD_TIMEOUT=4 env/bin/python -m pytest -q -p no:cacheprovider --numprocesses=auto \
  --maxprocesses=4 --dist=worksteal -m 'not alone' --ignore="$tests/test_layering.py" \
  --ignore="$tests/test_benchmarks.py" --ignore="$tests/test_abuse.py" \
  --ignore="$tests/kernels/test_rounding.py" --ignore="$tests/svm/test_solver.py" $paths
