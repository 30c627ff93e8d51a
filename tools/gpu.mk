# The checks of the GPU back end. The Makefile includes this file, and docs/gpu.md explains them.

.PHONY: gpu-extra gpu-bundle gpu-check

GPU_BUNDLE := build/gpu-bundle
GPU_DEVICE ?= cuda
GPU_SCALE ?= 1
# The bundle serves these versions of Python.
GPU_PYTHONS ?= 3.11 3.12 3.13

# With these, `make test-slow` runs the back end's tests on PyTorch's CPU device.
gpu-extra: build
	$(BIN)/pip install --quiet --no-compile 'torch==2.13.0' 'triton==3.9.*'

# The machine that runs the check has NumPy and SciPy already, and perhaps no pip.
gpu-bundle: dist
	rm -rf $(GPU_BUNDLE)
	for version in $(GPU_PYTHONS); do \
	    build/dist-tools/bin/pip download --quiet --only-binary=:all: --python-version $$version \
	        --dest $(GPU_BUNDLE) dist/*.whl pytest pip || exit; done
	rm $(GPU_BUNDLE)/numpy-* $(GPU_BUNDLE)/scipy-*
	du -sh $(GPU_BUNDLE)

# This must not use the checkout's own environment, which the Makefile puts first on the path.
gpu-check: export PATH := $(subst $(BIN):,,$(PATH))
gpu-check:
	PYTHON=$(PYTHON) tools/gpu_check.sh $(GPU_BUNDLE) $(GPU_DEVICE) $(GPU_SCALE)
