PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

CORE := $(shell find csrc kernelcore/_native -name '*.[ch]pp' -o -name '*.p[xy][xi]') \
        CMakeLists.txt csrc/CMakeLists.txt
CPP := $(filter %pp,$(CORE))

.PHONY: build demo test lint format cpp-test bench gallery clean

build: $(VENV)/.built

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet scikit-build-core cython cython-cmake cmake ninja
	touch $@

# Editable, because kernelcore/ would shadow an installed copy whenever Python starts here.
$(VENV)/.built: $(VENV)/.tools pyproject.toml $(CORE)
	$(BIN)/pip install --quiet --no-build-isolation --config-settings=build-dir=build/python \
	    --editable '.[test,lint]'
	touch $@

demo: build
	$(BIN)/python examples/demo.py

test: build
	$(BIN)/python -m pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict kernelcore
	clang-format --dry-run --Werror $(CPP)

format: $(VENV)/.tools
	clang-format -i $(CPP)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

cpp-test: $(VENV)/.tools
	$(BIN)/cmake -S . -B build/cpp -G Ninja -DKERNELCORE_TESTS=ON -DKERNELCORE_WERROR=ON
	$(BIN)/cmake --build build/cpp
	build/cpp/csrc/core_tests
	sh csrc/tests/check_symbols.sh build/cpp

bench: $(VENV)/.tools
	$(BIN)/cmake -S . -B build/cpp -G Ninja -DKERNELCORE_BENCH=ON
	$(BIN)/cmake --build build/cpp --target core_bench
	build/cpp/csrc/core_bench --benchmark_min_time=0.2 $(BENCH_FLAGS)

gallery: build
	$(BIN)/python docs/draw_gallery.py

clean:
	rm -rf build $(VENV)
