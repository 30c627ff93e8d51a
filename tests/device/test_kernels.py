"""Every dense kernel and expression on a device, against the core."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram, run_python
from scipy.spatial.distance import cdist

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore._native import core
from kernelcore.exceptions import DeviceWarning
from kernelcore.kernels._vector import AdditiveChi2

rng = np.random.default_rng(0)
X, Y = rng.random((150, 21)), rng.random((70, 21))
X[:, 3], Y[:, 3], Y[0] = 0, 0, X[0]
SCALES = np.linspace(0.5, 2, 21)
KERNELS = [
    k.Linear(),
    k.Polynomial(2),
    k.Polynomial(5, 0.1, -1),
    k.Polynomial(0),
    k.Polynomial(2.5),
    k.Sigmoid(),
    k.RBF(0.3),
    k.RBF(SCALES),
    k.Laplacian(),
    *(k.Matern(2, nu) for nu in (0.5, 1.5, 2.5)),
    k.Matern(SCALES),
    k.RationalQuadratic(2, 0.7),
    k.Periodic(2, 3),
    k.Chi2(0.2),
    AdditiveChi2(),
    2 * k.RBF() + k.Linear() + 0.5,
    k.RBF(0.1) + k.RBF(2) + k.White(0.3),
    (k.Laplacian() * k.Linear()) ** 2,
    (0.1 * k.Linear()).exp(),
    (100 * k.Linear()).exp().normalized(),
    (k.Polynomial(3) + k.Linear()).normalized(),
    k.Linear().normalized(),
    k.RBF().on([0, 5]) * k.Outer(lambda rows: rows[:, 1]) + k.Linear().compose(np.tanh),
]
# Triton's interpreter computes with NumPy, which reports what a GPU does silently.
interpreter_overflows = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_close(found, expected, tolerance=1e-12):
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def test_every_map_is_that_of_a_formula_of_the_core(device):
    from kernelcore._backends.device.formulas import MAPS

    assert MAPS.keys() <= core.kernel_metrics().keys()


def test_a_formula_without_a_map_stays_on_the_processor(device, on_core, monkeypatch):
    from kernelcore._backends.device.formulas import MAPS

    monkeypatch.delitem(MAPS, "laplacian")
    kernel = k.RBF() + k.Laplacian()
    with kc.config_context(device=device), pytest.warns(DeviceWarning, match="has no form"):
        assert_array_equal(kernel(X), on_core(kernel, X))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: repr(kernel)[:40])
def test_blocks_and_products_are_the_cores(kernel, route, on_core):
    square, cross = on_core(kernel, X), on_core(kernel, X, Y)
    assert kernel.operator(X)._native.latency > 0
    assert_close(found := kernel(X), square)
    assert_array_equal(found, found.T)
    assert_close(kernel(X, Y), cross)
    assert_close(kernel.operator(X).diagonal(), square.diagonal())
    for count in 1, 19:
        vectors = np.random.default_rng(count).normal(size=(len(X), count))
        assert_close(kernel.operator(X) @ vectors, square @ vectors)
        assert_close(kernel.operator(X, Y) @ vectors[:70], cross @ vectors[:70])
        assert_close(kernel.operator(X, Y).T @ vectors, cross.T @ vectors)


def test_float32_results_are_rounded_float64_ones(route, on_core):
    rows, kernel = X.astype(np.float32), k.RBF(3)
    exact = on_core(kernel, rows.astype(float))
    assert_close(kernel(rows), exact.astype(np.float32), 1e-7)
    assert_close(kernel.operator(rows) @ rows, (exact @ rows).astype(np.float32), 1e-7)


@interpreter_overflows
@pytest.mark.parametrize("offset", [1e3, 1e9, 1e200])
def test_the_gaussian_is_accurate_between_distant_clusters(offset, route):
    rows = np.r_[X[:90, :3], X[90:, :3] + offset]
    with np.errstate(over="ignore"):
        expected = np.exp(-((rows[:, None] - rows) ** 2).sum(axis=2))
    assert_close(k.RBF(1)(rows), expected)
    assert_close(k.RBF(1).operator(rows) @ X, expected @ X)
    assert_close(k.RBF(1).operator(rows, rows[60:]) @ X[60:], expected[:, 60:] @ X[60:])


@interpreter_overflows
def test_an_overflow_is_the_usual_error(route):
    for call in k.Polynomial(3), lambda rows: k.Polynomial(3).operator(rows) @ X:
        with pytest.raises(kc.KernelOverflowError):
            call(X * 1e60)


@pytest.mark.parametrize("scale", [1e-170, 1e155])
def test_distances_are_scaled_before_they_are_squared(scale, route, on_core):
    for kernel in k.Matern, k.RationalQuadratic:
        assert_close(kernel(scale)(X * scale), on_core(kernel(1), X))
    with pytest.raises(kc.KernelOverflowError):
        k.RationalQuadratic(1, 1e-3)([[0], [1e155]])


def test_reversed_axes_of_length_one_are_taken(route):
    for rows in X[:1][::-1], X[:, :1].copy()[:, ::-1]:
        assert_close(k.RBF(1)(rows), plain_gram(k.RBF(1), rows))


def test_the_input_is_not_changed_and_may_be_read_only(route):
    rows = X.copy()
    rows.flags.writeable = False
    assert_close(k.RBF(0.3).operator(rows) @ rows, plain_gram(k.RBF(0.3), X) @ X)
    assert_array_equal(rows, X)


@pytest.mark.parametrize("route", ["fused"], indirect=True)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [1, 19])
@pytest.mark.parametrize("kernel", [k.Linear(), k.Polynomial(3), k.RBF(0.3)], ids=repr)
def test_the_fused_kernel_gives_the_cores_product(kernel, count, dtype, route, device, monkeypatch):
    """It runs with the tiles that a GPU uses, whose edges the sizes here all cross."""
    import torch

    from kernelcore._backends.device import fused

    monkeypatch.setattr(fused, "_TILE", {"OUTER": 64, "SUMMED": 64, "FEATURES": 16})
    outer, summed = np.arange(149, 0, -1), np.arange(1, 70)
    vectors = np.random.default_rng(0).normal(size=(count, len(summed)))
    expected = kernel._bind(X, Y).apply(core.Coefficients(vectors), outer, summed)

    def tensor(values, dtype=dtype):
        place = device.removeprefix("torch:")
        return torch.tensor(np.array(values), dtype=getattr(torch, dtype), device=place)

    scale, degree, constants = {
        k.Linear: (1, 1, [1, 0]),
        k.Polynomial: (1, 3, [1 / 21, 1]),
        k.RBF: (0.6**0.5, fused.GAUSSIAN, [0, 0]),
    }[type(kernel)]
    sides = (
        (tensor(rows), tensor((rows**2).sum(axis=1) / 2), tensor(positions, "int64"))
        for rows, positions in ((X * scale, outer), (Y * scale, summed))
    )
    found = fused.fused_product(*sides, degree, tensor(constants), tensor(vectors.T))
    assert_close(found.cpu().numpy(), expected, 1e-5 if dtype == "float32" else 1e-13)


@pytest.mark.parametrize("capability", [80, 90])
def test_the_fused_kernel_compiles_without_tf32_or_atomic_operations(capability, device, tmp_path):
    """This needs no GPU. It runs in a new process, where the kernel is not the interpreter's."""
    pytest.importorskip("triton")
    finished = run_python(f"""
        import os
        os.environ.pop("TRITON_INTERPRET", None)
        os.environ["TRITON_CACHE_DIR"] = {str(tmp_path)!r}
        import triton
        from triton.backends.compiler import GPUTarget
        from triton.compiler import ASTSource
        from kernelcore._backends.device import fused

        names = fused.product_kernel.arg_names
        for dtype in "fp32", "fp64":
            for degree, count in (fused.GAUSSIAN, 1), (fused.GAUSSIAN, 5), (1, 1), (3, 5):
                constants = fused.tile_sizes(count) | {{"WIDTH": 100, "DEGREE": degree}}
                types = {{x: "i32" if x.startswith("n_") else f"*{{dtype}}" for x in names}}
                types |= {{"outer": "*i64", "summed": "*i64", "out": "*fp64"}}
                types |= dict.fromkeys(constants, "constexpr")
                source = ASTSource(fused.product_kernel, types, constants)
                built = triton.compile(source, GPUTarget("cuda", {capability}, 32), fused.OPTIONS)
                ptx = built.asm["ptx"]
                assert built.asm["cubin"] and ".target sm_{capability}" in ptx
                assert "tf32" not in ptx and "atom." not in ptx
                assert dtype == "fp32" or "ex2.approx" not in ptx
                assert built.metadata.shared <= 99 * 1024  # the least of any such GPU
                print("built")
    """)
    assert finished.stdout.split() == ["built"] * 8, finished.stderr
    assert "UserWarning" not in finished.stderr


def test_an_upload_leaves_the_warning_filters_of_other_threads_alone(device):
    """PyTorch warns of a read-only array only once, so this runs in a new process."""
    finished = run_python(f"""
        import warnings, numpy as np, torch
        from kernelcore._backends.device.expression import upload

        warnings.simplefilter("error")
        warnings.catch_warnings = warnings.simplefilter = warnings.filterwarnings = None
        array = np.frombuffer(np.arange(3.0).tobytes())
        print(upload(array, torch.device({device.removeprefix("torch:")!r})).tolist())
    """)
    assert finished.stdout == "[0.0, 1.0, 2.0]\n", finished.stderr


@pytest.mark.parametrize("route", ["plain"], indirect=True)
@pytest.mark.parametrize("width", [1, 21, 127, 128, 300])
@pytest.mark.parametrize(
    ("kernel", "metric"), [(k.Laplacian(1), "cityblock"), (k.Matern(1, 0.5), "euclidean")]
)
def test_only_wide_rows_get_256_threads_for_each_pair(
    kernel, metric, width, route, meter, monkeypatch
):
    from kernelcore._backends.device import formulas

    monkeypatch.setattr(formulas, "_TERM_ENTRIES", 1000)
    rows = np.random.default_rng(0).random((40, width)) / width
    with meter:
        assert_close(kernel(rows, rows[:9]), np.exp(-cdist(rows, rows[:9], metric)))
    assert any("cdist" in name for name in meter.operations) == (width >= 128)
