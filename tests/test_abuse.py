"""Huge matrices, too little memory, and long runs. Each in a process of its own."""

import ctypes
import os
import sys

import pytest
from reference import run_python

if sys.platform != "linux":
    pytest.skip("these read /proc and call the C library", allow_module_level=True)

STATUS = """
        import re, numpy as np, kernelcore as kc, threadpoolctl
        from kernelcore import SVC  # This loads the libraries before anything is measured.

        def status(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def printed_by(code):
    # Otherwise glibc keeps freed memory, and each thread's arena holds memory in reserve.
    plain_malloc = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    finished = run_python(STATUS + code, env=os.environ | plain_malloc)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.split()


@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 20 * 2**30, reason="it takes 9 GB"
)
@pytest.mark.slow
def test_a_matrix_of_more_than_two_billion_entries_is_written_and_read_in_the_right_places():
    errors = printed_by("""
        X = np.random.default_rng(0).normal(size=(46_500, 40)).astype(np.float32)
        kernel, rows = kc.kernels.RBF(), np.r_[0, 23_000, 46_182, 46_183, 46_495:46_500]
        exact = np.array([np.exp(-((X - X[i]).astype(float) ** 2).mean(axis=1)) for i in rows])
        for Y in (X, None):  # the second is mirrored
            K = None
            K = kernel(X, Y)
            assert K.size > 2**31
            print(abs(K[rows] - exact).max(), abs(K[:, rows].T - exact).max())
        last = np.arange(len(X)) >= 46_200
        stored = kc.SVC(kernel="precomputed", tol=1e-8).fit(K, X[:, 0] > 0, last)
        direct = kc.SVC(kernel=kernel, tol=1e-8).fit(X[last], X[last, 0] > 0)
        print(abs(stored.decision_function(K) - direct.decision_function(X)).max())
    """)
    assert len(errors) == 5
    assert max(map(float, errors)) < 1e-5


def test_running_out_of_memory_raises_and_leaves_the_library_usable():
    outcomes = printed_by("""
        import resource, scipy.sparse as sp
        threadpoolctl.threadpool_limits(3, user_api="kernelcore")
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(3000, 200)), rng.integers(3, size=3000)
        wide = sp.random_array((3000, 9000), density=0.003, random_state=rng, format="csr")
        texts = ["".join(rng.choice(list("ACGT"), 60)) for _ in range(1500)]
        jobs = [
            lambda: kc.SVC().fit(X, y).decision_function(X),
            lambda: kc.SVR().fit(wide, y).predict(wide),
            lambda: (kc.kernels.Mismatch(6) + kc.kernels.Spectrum())(texts),
        ]
        unlimited = resource.getrlimit(resource.RLIMIT_AS)
        for job in jobs:
            for headroom in (1, 2, 4, 8, 16, 32, 64, 4096):
                limit = (status("VmSize") << 10) + (headroom << 20)
                resource.setrlimit(resource.RLIMIT_AS, (limit, unlimited[1]))
                try:
                    result = job()
                except MemoryError:
                    result = None
                resource.setrlimit(resource.RLIMIT_AS, unlimited)
                print("refused" if result is None else np.array_equal(result, job()))
    """)
    assert outcomes[::8] == ["refused"] * 3
    assert outcomes[7::8] == ["True"] * 3
    assert "False" not in outcomes


def test_a_matrix_too_large_for_any_memory_raises_at_once():
    assert printed_by("""
        try:
            kc.kernels.RBF()(np.ones((10**7, 1)))
        except MemoryError:
            print("refused")
    """) == ["refused"]


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.slow
def test_a_thousand_fits_leak_neither_memory_nor_threads():
    printed = printed_by("""
        import ctypes, gc, signal, sys
        threadpoolctl.threadpool_limits(3, user_api="kernelcore")
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(400, 160)), rng.integers(2, size=400)
        hard = rng.normal(size=(3000, 2)), rng.integers(2, size=3000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def gives_up(A, B):
            if len(A) > 32:  # past the diagonal, inside the solver
                raise KeyboardInterrupt
            return A @ B.T

        def fit(number):
            try:
                if number % 50 == 0:
                    signal.setitimer(signal.ITIMER_REAL, 0.02)
                    (kc.SVCCV(Cs=[1e9]) if number % 100 else kc.SVC(C=1e9)).fit(*hard)
                kc.SVC(kernel=gives_up if number % 2 else "rbf").fit(X, y).predict(X)
            except KeyboardInterrupt:
                return 1
            return 0

        class Heap(ctypes.Structure):  # struct mallinfo2
            _fields_ = [("counts", ctypes.c_size_t * 10)]

        def held():
            gc.collect()
            heap = ctypes.CFUNCTYPE(Heap)(("mallinfo2", ctypes.CDLL(None)))().counts
            mapped, in_use = heap[4], heap[7]
            return np.array([mapped + in_use, sys.getallocatedblocks(), status("Threads")])

        sum(map(fit, range(200)))
        before = held()
        print(sum(map(fit, range(1000))), *(held() - before))
    """)
    interrupted, heap_bytes, python_objects, threads = map(int, printed)
    assert (interrupted, threads) == (520, 0)
    assert heap_bytes < 100_000
    assert python_objects < 500
