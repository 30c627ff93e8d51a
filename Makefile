PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
# Ninja cannot use this make's job server, and would complain of it.
unexport MAKEFLAGS

CORE := $(shell find csrc kernelcore/_native -name '*.[ch]pp' -o -name '*.p[xy][xi]') \
        CMakeLists.txt csrc/CMakeLists.txt
CPP := $(filter %pp,$(CORE))

.PHONY: build demo test test-slow check-all lint format cpp-test sanitize-address sanitize-thread \
        portability test-clang test-arm test-old-x86 fuzz bench docs pictures differential dist \
        try-wheel try-sources test-floors try-floors manylinux-compiler sklearn-tests ecosystem \
        local-wheel clean

# With ccache, a fresh clone or another build folder reuses what has been compiled before.
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true
endif

build: $(VENV)/.built

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet scikit-build-core cython cython-cmake cmake ninja
	touch $@

# CI builds with WERROR=ON, which makes the compiler's warnings errors.
WERROR ?= OFF
# Editable, because kernelcore/ would shadow an installed copy whenever Python starts here.
$(VENV)/.built: $(VENV)/.tools pyproject.toml $(CORE)
	$(BIN)/pip install --quiet --no-build-isolation --config-settings=build-dir=build/python \
	    --config-settings=cmake.define.KERNELCORE_WERROR=$(WERROR) --editable '.[test,lint,docs]'
	touch $@

demo: build
	$(BIN)/python examples/demo.py

# OpenBLAS's idle threads would otherwise spin on the cores that the other workers need.
PYTEST := OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/python -m pytest -q --numprocesses=auto --maxprocesses=4 \
    --dist=worksteal

test: build
	$(PYTEST) -m 'not alone and not slow' --ignore=tests/device
	$(BIN)/python -m pytest -q -m alone $$(grep -rl --include='*.py' 'mark\.alone' tests)

test-slow: gpu-extra
	$(BIN)/pip install --quiet rdkit biopython shap
	$(PYTEST) -m slow --ignore=tests/device
	$(PYTEST) tests/device
	$(BIN)/python benchmarks/on_a_device.py --device torch:cpu --scale 0.005
	$(BIN)/python benchmarks/validity.py --trials 2 --rows 100

# These are the slow checks, which .ci/run leaves out. Emulation keeps only one core busy.
check-all: build
	$(MAKE) --jobs=3 --output-sync=target portability sanitize-thread try-wheel
	$(MAKE) test-slow
	tools/test_floors.sh dist/*.whl

# `make test` runs the first seeds. These go on from there, and include a few large problems.
DIFFERENTIAL_FIRST ?= 1000
DIFFERENTIAL_CASES ?= 2000
differential: build
	DIFFERENTIAL_FIRST=$(DIFFERENTIAL_FIRST) DIFFERENTIAL_CASES=$(DIFFERENTIAL_CASES) \
	    $(BIN)/python -m pytest -q --tb=short tests/differential

# scikit-learn's own tests of the patched classes: as users get the patch, and then with small
# problems accelerated too.
SKLEARN_PYTEST := PYTHONPATH=tools $(BIN)/python -m pytest -q --disable-warnings -c /dev/null \
    -p no:cacheprovider -p under_the_patch --pyargs
SKLEARN_TESTS := $(addprefix sklearn.,svm.tests.test_svm svm.tests.test_sparse \
    tests.test_kernel_ridge tests.test_kernel_approximation decomposition.tests.test_kernel_pca \
    cluster.tests.test_spectral neighbors.tests.test_kde gaussian_process.tests.test_gpr)
SKLEARN_CHECKS := sklearn.tests.test_common -k '(SVC or SVR or OneClassSVM or KernelRidge or \
    SpectralClustering or KernelDensity or \
    Nystroem or KernelPCA or GaussianProcessRegressor) and not LinearSV and not SGD'
sklearn-tests: build
	for force in '' --force; do \
	    $(SKLEARN_PYTEST) $(SKLEARN_TESTS) $$force && \
	    $(SKLEARN_PYTEST) $(SKLEARN_CHECKS) $$force || exit; done

# These libraries have an environment of their own, since they may hold back other packages.
ECOSYSTEM := build/ecosystem
$(ECOSYSTEM)/.tools:
	$(PYTHON) -m venv $(ECOSYSTEM)
	$(ECOSYSTEM)/bin/pip install --quiet scikit-optimize bayesian-optimization pyod shap skl2onnx \
	    onnxruntime skops m2cgen
	touch $@

# This wheel packs the core that `make build` has compiled, so it takes only seconds.
local-wheel: build
	rm -rf build/wheel
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation \
	    --config-settings=build-dir=build/python --wheel-dir build/wheel .

ecosystem: local-wheel $(ECOSYSTEM)/.tools
	$(ECOSYSTEM)/bin/pip uninstall --quiet --yes kernelcore
	$(ECOSYSTEM)/bin/pip install --quiet build/wheel/*.whl
	cd $(ECOSYSTEM) && bin/python $(CURDIR)/tools/ecosystem.py

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict kernelcore
	clang-format --dry-run --Werror $(CPP)

format: $(VENV)/.tools
	clang-format -i $(CPP)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# $(call cpp-tests,folder,CMake options) builds the C++ tests in build/folder.
define cpp-tests
$(BIN)/cmake -S . -B build/$(1) -G Ninja -DKERNELCORE_TESTS=ON -DKERNELCORE_WERROR=ON $(2)
$(BIN)/cmake --build build/$(1) --target core_tests
endef
CLANG := -DCMAKE_CXX_COMPILER=clang++
ADDRESS := -DKERNELCORE_SANITIZE=address,undefined

# The tests link the core that `make build` has compiled for Python.
cpp-test: build
	$(BIN)/cmake -S . -B build/python -DKERNELCORE_TESTS=ON
	$(BIN)/cmake --build build/python --target core_tests
	build/python/csrc/core_tests
	sh csrc/tests/check_symbols.sh build/python

sanitize-address: $(VENV)/.tools
	$(call cpp-tests,address,$(CLANG) $(ADDRESS))
	build/address/csrc/core_tests

# This build also shows that each source file compiles by itself.
sanitize-thread: $(VENV)/.tools
	$(call cpp-tests,thread,$(CLANG) -DKERNELCORE_SANITIZE=thread -DKERNELCORE_UNITY=OFF)
	build/thread/csrc/core_tests

portability: test-clang test-arm test-old-x86

# Nehalem has no AVX.
test-clang: $(VENV)/.tools
	$(call cpp-tests,clang,$(CLANG))
	build/clang/csrc/core_tests
	sh csrc/tests/check_symbols.sh build/clang
	qemu-x86_64 -cpu Nehalem build/clang/csrc/core_tests

test-arm: $(VENV)/.tools
	$(call cpp-tests,arm,-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm/csrc/core_tests

# Where the environment pins OpenBLAS to Haswell's instructions, NumPy cannot be imported on Nehalem.
# There Nehalem only loads the extension, and Haswell runs the README's example.
README_CPU := $(if $(OPENBLAS_CORETYPE),Haswell,Nehalem)
EXTENSION := build/python/_kernelcore.abi3.so
test-old-x86: cpp-test
	qemu-x86_64 -cpu Nehalem build/python/csrc/core_tests
	qemu-x86_64 -cpu Nehalem $(BIN)/python -c 'import ctypes; ctypes.CDLL("$(EXTENSION)")'
	qemu-x86_64 -cpu $(README_CPU) $(BIN)/python tools/run_readme.py README.md

FUZZ_SECONDS ?= 60
fuzz: build
	$(BIN)/pip install --quiet atheris
	for reader in saved libsvm data tu; do \
	    $(BIN)/python tests/fuzz.py $$reader build/fuzz -max_total_time=$(FUZZ_SECONDS) || exit; done

bench: build
	$(BIN)/cmake -S . -B build/python -DKERNELCORE_BENCH=ON
	$(BIN)/cmake --build build/python --target core_bench
	build/python/csrc/core_bench --benchmark_min_time=0.2 $(BENCH_FLAGS)

docs: build
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

pictures: build
	$(BIN)/python docs/draw_gallery.py
	$(BIN)/python docs/draw_chart.py

ARCH := $(shell uname -m)
CONDA_PLATFORM := linux-$(ARCH:x86_64=64)
MANYLINUX := $(abspath build/manylinux)

manylinux-compiler: $(MANYLINUX)/.tools

$(MANYLINUX)/.tools:
	tools/conda_env.sh $(MANYLINUX) gxx_impl_$(CONDA_PLATFORM)=12 sysroot_$(CONDA_PLATFORM)=2.28
	touch $@

# The wheel runs on glibc 2.28, because conda-forge's GCC compiles it against that version. With
# MANYLINUX_2_28=OFF, the system's compiler builds a wheel that needs the system's glibc.
MANYLINUX_2_28 ?= ON
ifeq ($(MANYLINUX_2_28),ON)
dist: $(MANYLINUX)/.tools
# Old systems have no libstdc++ for C++20. The built-in specs leave out the search path that this
# GCC would add for its own libraries.
dist: DIST_TOOLCHAIN := CXX=$(MANYLINUX)/bin/$(ARCH)-conda-linux-gnu-g++ \
    LDFLAGS='-static-libstdc++ -specs=builtin.specs'
dist: DIST_POLICY := --plat manylinux_2_28_$(ARCH) --only-plat
endif

# The wheel is built from the sdist, so it shows that the sdist is whole.
# It compiles as `pip install .` does, without ccache and so with precompiled headers.
dist: export CMAKE_CXX_COMPILER_LAUNCHER :=
dist: DIST := build/dist-tools/bin
dist: export PATH := $(abspath build/dist-tools/bin):$(PATH)
dist:
	$(PYTHON) -m venv build/dist-tools
	$(DIST)/pip install --quiet --no-compile build auditwheel patchelf abi3audit
	rm -rf dist build/dist
	$(DIST_TOOLCHAIN) $(DIST)/python -m build --outdir build/dist
	$(DIST)/auditwheel repair $(DIST_POLICY) --wheel-dir dist build/dist/*.whl
	$(DIST)/abi3audit --strict dist/*.whl
	PYTHON=$(PYTHON) tools/check_wheel.sh dist/*.whl
	cp build/dist/*.tar.gz dist

try-wheel: dist
	PYTHON=$(PYTHON) tools/try_install.sh $(CURDIR)/dist/*.whl

try-sources: dist
	PYTHON=$(PYTHON) tools/try_install.sh $(CURDIR)/dist/*.tar.gz
	PYTHON=$(PYTHON) tools/try_install.sh git+file://$(CURDIR)

test-floors: dist
	PYTHON=$(PYTHON) tools/test_floors.sh dist/*.whl

# These tests depend most on the versions of NumPy, SciPy and scikit-learn.
try-floors: local-wheel
	PYTHON=$(PYTHON) tools/test_floors.sh build/wheel/*.whl test_estimators.py persistence \
	    validation patch io/test_sklearn.py

include tools/platforms.mk
include tools/gpu.mk

clean:
	rm -rf build dist docs/api $(VENV)
