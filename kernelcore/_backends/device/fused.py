"""A Triton kernel that multiplies a Gram matrix by vectors, and never stores a block of it.

One program owns a tile of the outer rows and of the vectors, and walks over a run of the summed
rows. It writes its partial sums to a place of its own, and PyTorch adds those of the runs. So the
order of the additions depends only on the sizes, and there are no atomic operations.
"""

import contextlib

import torch
import triton
import triton.language as tl
from torch import Tensor

# The degree that stands for the Gaussian kernel, and the highest one of a polynomial.
GAUSSIAN, MAX_DEGREE = -1, 16
# The outer rows, the summed rows and the features of a tile. `tl.dot` needs at least 16 of each.
_TILE = {"OUTER": 64, "SUMMED": 64, "FEATURES": 16}
_VECTORS_PER_TILE = 16
# The sum is split until a launch has about this many programs, which is several for each of the
# 132 multiprocessors of an H100.
_PROGRAMS = 1024
# Triton 3.9 warns unless it is told whether to fuse multiplications with additions.
OPTIONS = {"enable_fp_fusion": True}


# Triton would compile anew for a size of 1 or a multiple of 16, and for a slice of a tensor whose
# address is no multiple of 16. The other tensors are never such slices.
@triton.jit(
    do_not_specialize=["n_outer", "n_summed", "n_per_run", "n_vectors"],
    do_not_specialize_on_alignment=["outer", "summed", "vectors"],
)
def product_kernel(  # type: ignore[no-untyped-def]
    X, x_halves, outer, n_outer,
    Z, z_halves, summed, n_summed, n_per_run,
    constants, vectors, n_vectors, out,
    WIDTH: tl.constexpr, DEGREE: tl.constexpr,
    OUTER: tl.constexpr, SUMMED: tl.constexpr, FEATURES: tl.constexpr, VECTORS: tl.constexpr,
):  # fmt: skip
    """Write out[r, i, v] = sum_j k(X[outer[i]], Z[summed[j]]) vectors[j, v], in float64.

    The sum is over run r, whose length `n_per_run` is a multiple of SUMMED.
    The kernel is exp(x.z - x_half - z_half) for a negative DEGREE, and otherwise
    (constants[0] x.z + constants[1])^DEGREE. It is computed in the precision of X, whose rows
    have WIDTH features.
    """
    i = tl.program_id(0).to(tl.int64) * OUTER + tl.arange(0, OUTER)
    v = tl.program_id(1) * VECTORS + tl.arange(0, VECTORS)
    # Places past the end read row 0. They are not stored, or have the weight 0.
    rows = tl.load(outer + i, mask=i < n_outer, other=0)
    total = tl.zeros((OUTER, VECTORS), tl.float64)
    # With NumPy 2.4, the interpreter of Triton 3.6 cannot run a `range` up to an argument.
    first = tl.program_id(2) * n_per_run
    end = tl.minimum(first + n_per_run, n_summed)
    while first < end:
        j = (first + tl.arange(0, SUMMED)).to(tl.int64)
        columns = tl.load(summed + j, mask=j < n_summed, other=0)
        dot = tl.zeros((OUTER, SUMMED), X.dtype.element_ty)
        for feature in range(0, WIDTH, FEATURES):
            k = feature + tl.arange(0, FEATURES)
            x = tl.load(X + rows[:, None] * WIDTH + k[None, :], k[None, :] < WIDTH, 0.0)
            z = tl.load(Z + columns[None, :] * WIDTH + k[:, None], k[:, None] < WIDTH, 0.0)
            # Triton's default for float32 would be TF32, which has only 11 significant bits.
            dot = tl.dot(x, z, dot, input_precision="ieee", out_dtype=X.dtype.element_ty)
        if DEGREE < 0:
            halves = tl.load(x_halves + rows)[:, None] + tl.load(z_halves + columns)[None, :]
            exponents = dot - halves
            values = tl.exp(tl.where(exponents > 0, 0.0, exponents))
        else:
            base = dot * tl.load(constants) + tl.load(constants + 1)
            values = tl.full((OUTER, SUMMED), 1.0, X.dtype.element_ty)
            for _ in tl.static_range(DEGREE):
                values *= base
        values = tl.where(j[None, :] < n_summed, values, 0.0)
        if VECTORS == 1:
            weight = tl.load(vectors + j, j < n_summed, 0.0)
            total += tl.sum(values * weight[None, :], axis=1).to(tl.float64)[:, None]
        else:
            is_given = (j[:, None] < n_summed) & (v[None, :] < n_vectors)
            weights = tl.load(vectors + j[:, None] * n_vectors + v[None, :], is_given, 0.0)
            sums = tl.dot(values, weights, input_precision="ieee", out_dtype=X.dtype.element_ty)
            total += sums.to(tl.float64)
        first += SUMMED
    is_wanted = (i[:, None] < n_outer) & (v[None, :] < n_vectors)
    places = tl.program_id(2).to(tl.int64) * n_outer + i
    tl.store(out + places[:, None] * n_vectors + v[None, :], total, mask=is_wanted)


def tile_sizes(n_vectors: int) -> dict[str, int]:
    return _TILE | {"VECTORS": 1 if n_vectors == 1 else _VECTORS_PER_TILE}


def fused_product(
    left: tuple[Tensor, Tensor, Tensor],
    right: tuple[Tensor, Tensor, Tensor],
    degree: int,
    constants: Tensor,
    vectors: Tensor,
) -> Tensor:
    """Launch `product_kernel`. Each side is its rows, their half norms and the chosen positions.

    The constants come in a tensor because Triton would round Python's numbers to float32.
    """
    (X, x_halves, outer), (Z, z_halves, summed) = left, right
    n_vectors, sizes = vectors.shape[1], tile_sizes(vectors.shape[1])
    grid = triton.cdiv(len(outer), sizes["OUTER"]), triton.cdiv(n_vectors, sizes["VECTORS"])
    max_runs = triton.cdiv(_PROGRAMS, grid[0] * grid[1])
    n_per_run = triton.cdiv(len(summed), max_runs * sizes["SUMMED"]) * sizes["SUMMED"]
    n_runs = triton.cdiv(len(summed), n_per_run)
    out = torch.empty((n_runs, len(outer), n_vectors), dtype=torch.float64, device=X.device)
    with torch.cuda.device(X.device) if X.is_cuda else contextlib.nullcontext():
        product_kernel[*grid, n_runs](
            X, x_halves, outer.contiguous(), len(outer),
            Z, z_halves, summed.contiguous(), len(summed), n_per_run,
            constants.to(X.dtype), vectors.to(X.dtype).contiguous(), n_vectors, out,
            WIDTH=X.shape[1], DEGREE=degree, **sizes, **OPTIONS,
        )  # fmt: skip
    return out[0] if n_runs == 1 else out.sum(dim=0)
