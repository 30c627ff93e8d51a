"""The Gram matrix on a device: it divides the work to fit, and moves the results to the host."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from kernelcore._backends.device.expression import Uploads, build, upload
from kernelcore._backends.device.formulas import joined
from kernelcore._backends.device.gradient import DeviceGradient
from kernelcore._backends.device.routes import TritonError, give_up_triton
from kernelcore._backends.device.terms import BLOCK_ENTRIES, TERMS_PER_BLOCK, Part
from kernelcore._backends.estimates import can_steer_in_float32
from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.types import Array

_Result = TypeVar("_Result")

# Nominal figures, in the core's cycles: a call's latency, and an entry's cost relative to the core.
_LATENCY, _GPU_COST_RATIO, _CPU_COST_RATIO = 1e6, 0.01, 4.0
# A fused product stores no block, and one launch covers this many of the core's cycles, so that
# Ctrl-C need not wait long.
_CYCLES_PER_LAUNCH = 2**36
# When memory runs out, the pieces are halved down to this fraction.
_MIN_FRACTION = 2**-10


def device_operator(
    source: core.Operator, device: str, allows_float32: bool, cache: dict[Any, Any]
) -> core.Operator:
    # A tensor's device has an index, even if the name has none.
    gram = DeviceGram(source, torch.empty(0, device=device).device, cache)
    if gram.guarded(lambda: gram.root.is_fused) and allows_float32:
        gram.float32_is_faster = can_steer_in_float32(source, source.diagonal())
    operator = core.remote(gram, source.rows, source.columns, source.float32)
    operator.gradient_keeper = DeviceGradient(gram)
    return operator


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Only PyTorch's own allocator for GPUs has an error type for this."""
    signs = "out of memory", "can't allocate memory", "ALLOC_FAILED"
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


class DeviceGram:
    """Answers the questions of csrc/gram/remote.hpp. The diagonal comes from the core."""

    def __init__(self, source: core.Operator, device: torch.device, cache: dict[Any, Any]) -> None:
        self._source, self._cache, self.device = source, cache, device
        self.cost = source.cost * (_CPU_COST_RATIO if device.type == "cpu" else _GPU_COST_RATIO)
        self.latency, self.float32_is_faster = _LATENCY, False
        self._fraction, self._n_features = 1.0, 1
        self._diagonal = functools.cache(lambda on_the_left: source.diagonal(right=not on_the_left))

    @functools.cached_property
    def root(self) -> Part:
        uploads = Uploads(self.device, self._cache)
        root = build(self._source, uploads)
        uploads.update_cache()
        self._n_features = uploads.max_features()
        return root

    def _rows_beside(self, n_others: int) -> int:
        """Return how many rows of one side a block may have, if it has so many of the other."""
        return max(int(BLOCK_ENTRIES * self._fraction / max(n_others, self._n_features)), 1)

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        """Do some work, again in smaller pieces if memory runs out, or plainly if Triton fails."""
        while True:
            try:
                with torch.no_grad():
                    return work()
            except RuntimeError as error:
                if not _is_out_of_memory(error):
                    if not isinstance(error, TritonError):
                        raise
                    vars(self).pop("root", None)
                    give_up_triton(self.device, error)
                    continue
            # Out here the error is gone, and so are the tensors that its traceback held.
            if self._fraction <= _MIN_FRACTION or "root" not in vars(self):
                vars(self).pop("root", None)
                self._fraction = 1.0
                raise MemoryError(
                    f"The samples do not fit in the free memory of the device {str(self.device)!r}."
                    " Free some of it, use fewer samples, or work on the CPU."
                )
            self._fraction /= 2

    def _positions(self, first: Array, second: Array) -> tuple[Tensor, ...]:
        """Upload both at once, because each transfer waits for the device."""
        return upload(np.concatenate([first, second]), self.device).split([len(first), len(second)])

    def diagonal(self, on_the_left: bool, positions: Array) -> Array:
        return self._diagonal(on_the_left)[positions]

    def block(self, rows: Array, columns: Array, *, float32: bool) -> Array:
        out = np.empty((len(rows), len(columns)), np.float32 if float32 else np.float64)

        def work() -> None:
            host, (i, j) = torch.from_numpy(out), self._positions(rows, columns)
            side = math.sqrt(BLOCK_ENTRIES * self._fraction)
            width = min(len(j), self._rows_beside(min(len(i), int(side))))
            for across in slices(len(j), width):
                for down in slices(len(i), self._rows_beside(width)):
                    host[down, across].copy_(self.root.block(i[down], j[across]).to(host.dtype))

        self.guarded(work)
        return out

    def apply(
        self, vectors: Array, outer: Array, summed: Array, *, float32: bool, transposed: bool
    ) -> Array:
        def work() -> Array:
            (i, j), weights = self._positions(outer, summed), upload(vectors, self.device)
            if transposed:
                return self._transposed_product(i, j, weights.T).cpu().numpy()
            return self.product(i, j, weights.T, float32).cpu().numpy()

        sums = self.guarded(work)
        if float32 and not np.isfinite(sums).all():
            return self.apply(vectors, outer, summed, float32=False, transposed=transposed)
        return sums

    def product(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor:
        """Return K(outer, summed) @ vectors on the device. Float32 may overflow."""
        float32 = float32 and self.float32_is_faster
        height = self._rows_beside(min(len(summed), TERMS_PER_BLOCK))
        if self.root.is_fused:
            cycles = _CYCLES_PER_LAUNCH * self._fraction
            height = max(height, int(cycles / (len(summed) * self._source.cost)))
        parts: list[Tensor] = []
        for down in slices(len(outer), height):
            # Wait for the device, so that no long queue builds up before Ctrl-C is heard.
            if parts:
                parts[-1][0, 0].item()
            parts.append(self.root.apply(outer[down], summed, vectors, float32))
        return joined(parts)

    def _transposed_product(self, outer: Tensor, summed: Tensor, vectors: Tensor) -> Tensor:
        total = vectors.new_zeros(len(outer), vectors.shape[1])
        for across in slices(len(outer), self._rows_beside(min(len(summed), TERMS_PER_BLOCK))):
            for down in slices(len(summed), TERMS_PER_BLOCK):
                total[across] += self.root.block(summed[down], outer[across]).T @ vectors[down]
        return total
