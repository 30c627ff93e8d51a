"""Ctrl-C ends long computations promptly."""

import signal

import pytest
from reference import run_python

# Python runs a signal's handler only when the code at work lets it, and Ctrl-C waits just as long.
# This program has a timer send signals all the time, and prints the longest wait. It counts
# processor time, which other programs on the machine do not add to. The timer runs on real time,
# because its signal then goes to the main thread, like Ctrl-C. A profiling timer signals whichever
# thread is running, and Python can be slow to notice a signal that a BLAS thread has taken.
WAITS = """
        import signal, time, numpy as np, scipy.sparse as sp, threadpoolctl, kernelcore as kc
        from kernelcore.kernels import RBF, ShortestPath, Subsequence
        threadpoolctl.threadpool_limits(2)

        def now():
            # The calling thread's time, and the mean of the two threads' times.
            return time.thread_time(), time.process_time() / 2

        def longest_wait(call, interrupt_after):
            times = [now()]
            def handle(*_):
                times.append(now())
                if times[-1][1] - times[0][1] > interrupt_after:
                    raise KeyboardInterrupt
                signal.setitimer(signal.ITIMER_REAL, 0.02)
            signal.signal(signal.SIGALRM, handle)
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            try:
                call()
            except KeyboardInterrupt:
                # The wait goes on until the exception arrives.
                times.pop()
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            return np.diff([*times, now()], axis=0).max()
"""

needs_timer = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs setitimer")


@needs_timer
@pytest.mark.alone
def test_ctrl_c_ends_long_work_within_half_a_second_and_leaves_the_library_usable():
    """Each call would take minutes, so ending at all shows that it was interrupted."""
    finished = run_python(f"""{WAITS}
        X = np.random.default_rng(0).normal(size=(1_000_000, 8))
        y = np.arange(len(X))
        model = kc.SVR(kernel=kc.kernels.Chi2()).fit(abs(X[:3000]), X[:3000, 0] * 99)
        path = sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(200_000, 200_000))
        calls = [
            lambda: kc.SVC(gamma=1).fit(X, y % 2),
            lambda: kc.SVC(gamma=1).fit(X, y % 3),
            lambda: kc.OneClassSVM(gamma=1).fit(X),
            lambda: [model.predict(abs(X)) for _ in range(100)],
            lambda: kc.SVCCV(gammas=[1, 2, 3], cv=2).fit(X[:200_000], y[:200_000] % 2),
            lambda: kc.KernelRidge(kernel="rbf").fit(X, y),
            lambda: kc.KernelLogisticRegression().fit(X, y % 2),
            lambda: kc.GaussianProcessRegressor(alpha=0.1).fit(X[:9000], X[:9000, 0]),
            lambda: kc.GaussianProcessRegressor(alpha=0.1).fit(X, y),
            lambda: kc.TabularRegressor(effort=100).fit(X[:50_000], X[:50_000, 0]),
            lambda: kc.KernelPCA(2, kernel="rbf").fit(X),
            lambda: kc.KernelDensity().fit(X).score(X),
            lambda: kc.KernelDensity(kernel="linear").fit(X[:200_000]).score(X[:200_000]),
            lambda: kc.KernelDensity(bandwidth="loo").fit(X[:100_000]),
            lambda: kc.KernelKMeans(2).fit(X),
            lambda: kc.SpectralClustering(2).fit(X),
            lambda: kc.KernelKMedoids(2).fit(X),
            lambda: kc.KernelNeighborsRegressor().fit(X, y).predict(X),
            lambda: RBF().operator(X) @ y,
            lambda: Subsequence()(["ab" * 200_000]),
            lambda: kc.kernels.GappedKmer()(["ACGT" * 1_000_000]),
            lambda: kc.kernels.GlobalAlignment(1).normalized()([X[:100_000]]),
            lambda: kc.kernels.Tanimoto().operator(X > 0) @ y,
            lambda: kc.kernels.WeightedDegree().operator(["ACGT" * 9] * 500_000) @ y[:500_000],
            lambda: ShortestPath()([(path, None)]),
        ]
        for call in calls:
            print(longest_wait(call, interrupt_after=0.6))
            assert kc.SVC().fit([[0], [1]], [5, 7]).predict([[1]]) == 7
    """)
    waits = [float(wait) for wait in finished.stdout.split()]
    assert (finished.returncode, len(waits)) == (0, 25), finished.stderr
    assert max(waits) < 0.5, waits


@needs_timer
@pytest.mark.alone
def test_ctrl_c_is_heard_while_millions_of_path_counts_are_sorted():
    finished = run_python(f"""{WAITS}
        from kernelcore.kernels._feature_counts import sorted_rows
        features = np.tile(np.random.default_rng(0).permutation(8000), 1000)
        starts = np.arange(1001) * 8000
        print(longest_wait(lambda: sorted_rows(features, features, starts), np.inf))
    """)
    assert finished.returncode == 0, finished.stderr
    assert float(finished.stdout) < 0.5
