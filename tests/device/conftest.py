"""These tests run on PyTorch's CPU device, or on the one that KERNELCORE_TEST_DEVICE names.

On the CPU device, Triton's interpreter runs the fused kernel.
"""

import importlib.util
import os
import weakref

import pytest

import kernelcore as kc

DEVICE = os.environ.get("KERNELCORE_TEST_DEVICE", "torch:cpu")
if DEVICE == "torch:cpu":
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this when it is imported.


@pytest.fixture
def device():
    pytest.importorskip("torch")
    return DEVICE


@pytest.fixture(params=["plain", "fused"])
def route(request, device, monkeypatch):
    """Chooses the device and one of the two routes, for the length of a test."""
    from kernelcore._backends.device import terms

    if request.param == "plain":
        monkeypatch.setattr(terms, "fused_module", lambda device: None)
    elif importlib.util.find_spec("triton") is None:
        pytest.skip("needs Triton")
    elif device == "torch:cpu":
        from kernelcore._backends.device import fused

        # The interpreter's time goes by the number of tiles.
        monkeypatch.setattr(fused, "_TILE", {"OUTER": 512, "SUMMED": 256, "FEATURES": 16})
    with kc.config_context(device=device):
        yield request.param


@pytest.fixture
def on_core():
    """Returns a function that makes a call with the compiled core."""

    def call(function, *arguments):
        with kc.config_context(device="cpu"):
            return function(*arguments)

    return call


@pytest.fixture
def meter(device, monkeypatch):
    """A context manager that records PyTorch's work. A launch of Triton's counts as one operation.

    `operations` leaves out views. `waits` has the calls in which the host would wait for a GPU.
    `peak` is the most bytes that tensors held at once, without those that only wrap host arrays.
    """
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

    class Meter(TorchDispatchMode):
        def __init__(self):
            super().__init__()
            self.operations, self.waits, self.sizes, self.peak = [], [], {}, 0

        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            name = function.overloadpacket.__name__
            result = function(*arguments, **(options or {}))
            if not function.is_view:
                self.operations.append(name)
            has_mask = name == "index" and any(
                getattr(each, "dtype", None) == torch.bool for each in arguments[1]
            )
            # Whatever comes from the host's arrays and numbers passes through `lift_fresh`.
            if has_mask or name in ("lift_fresh", "_local_scalar_dense", "nonzero"):
                self.waits.append(name)
            for tensor in result if isinstance(result, tuple) else [result]:
                if isinstance(tensor, torch.Tensor):
                    self.add(tensor.untyped_storage())
            return result

        def add(self, storage):
            if storage.resizable() and id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
                self.peak = max(self.peak, sum(self.sizes.values()))

    meter, to_host = Meter(), torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda x: meter.waits.append("cpu") or to_host(x))
    if importlib.util.find_spec("triton") is not None:
        from kernelcore._backends.device.fused import product_kernel

        def run(*arguments, original=product_kernel.run, **options):
            n_waits = len(meter.waits)
            with _disable_current_modes():  # The interpreter copies tensors, and a GPU does not.
                original(*arguments, **options)
            del meter.waits[n_waits:]
            meter.operations.append("triton")

        monkeypatch.setattr(product_kernel, "run", run)
    return meter
