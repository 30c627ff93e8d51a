"""The time and the power of the permutation tests, beside hyppo's.

    pip install hyppo
    python benchmarks/permutation_tests.py

hyppo takes minutes for 999 permutations, so its time is taken from 20 and 60, and extended. Its
power comes from its own statistic, whose matrix is computed once here and then permuted.
"""

import resource
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tables import header, line

from kernelcore.stats import hsic_test, mmd_test

TRIALS, ROWS, FEATURES, PERMUTATIONS = 60, 200, 10, 199
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda Y: Y,
    "a shift of 0.4 in one feature": lambda Y: Y + 0.4 * np.eye(FEATURES)[0],
    "a scale of 1.1": lambda Y: 1.1 * Y,
    "8% of the rows in a small cluster": lambda Y: np.vstack([0.2 * Y[:16] + 0.5, Y[16:]]),
}


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def peer_pvalue(X: np.ndarray, Y: np.ndarray, rng: np.random.Generator) -> float:
    """hyppo's statistic is the unbiased MMD under a Gaussian of the median distance."""
    from hyppo.tools import compute_kern

    pooled = np.vstack([X, Y])
    K, signs = compute_kern(pooled, pooled)[0], np.repeat([1.0, -1.0], ROWS)
    W = np.array([signs, *(rng.permutation(signs) for _ in range(PERMUTATIONS))])
    statistics = ((W @ K) * W).sum(axis=1)
    return float(np.mean(statistics >= statistics[0]))


def main() -> None:
    warnings.filterwarnings("ignore", "The number of replications is low")
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 50_000, FEATURES))
    times = [seconds(partial(test, X, Y)) for test in (mmd_test, hsic_test)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"50,000 rows each: mmd_test {times[0]:.1f} s, hsic_test {times[1]:.1f} s, {peak:.2f} GB\n"
    )

    from hyppo.independence import Hsic
    from hyppo.ksample import MMD

    print(header("1,000 rows each", "kernelcore, s", "hyppo, s", "ratio"))
    for ours, theirs in (mmd_test, MMD), (hsic_test, Hsic):
        run = partial(theirs().test, X[:1000], Y[:1000], auto=False)
        _, few, more = (seconds(partial(run, reps=reps)) for reps in (2, 20, 60))
        peer = few + (more - few) * (999 - 20) / 40
        own = min(seconds(partial(ours, X[:1000], Y[:1000])) for _ in range(2))
        print(line(f"`{ours.__name__}`", f"{own:.2f}", f"{peer:.0f}", f"{peer / own:.0f}"))

    print("\n" + header(f"change, in {ROWS} rows against {ROWS}", "we reject", "hyppo rejects"))
    for name, change in CHANGES.items():
        pvalues = []
        for seed in range(TRIALS):
            X, Y = rng.normal(size=(2, ROWS, FEATURES))
            result = mmd_test(X, change(Y), n_permutations=PERMUTATIONS, random_state=seed)
            pvalues.append([result.pvalue, peer_pvalue(X, change(Y), rng)])
        print(line(name, *(f"{share:.0%}" for share in np.mean(np.array(pvalues) <= 0.05, axis=0))))


if __name__ == "__main__":
    main()
