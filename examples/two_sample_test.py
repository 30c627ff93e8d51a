"""Do two samples come from one distribution? python examples/two_sample_test.py

The maximum mean discrepancy (MMD) is the distance between the two samples' means in the kernel's
feature space. Its square is a quadratic form w' K w, where w is 1/m on the first sample and -1/n on
the second. A permutation test compares it with the same form for shuffled copies of w. With
`kernel.operator`, all of these take one pass over K, and K is never stored.
"""

import numpy as np

from kernelcore.kernels import RBF


def mmd_test(kernel, X, Y, rng, n_permutations=199):
    """Return the squared MMD (the biased estimate) and its p-value."""
    weights = np.r_[np.full(len(X), 1 / len(X)), np.full(len(Y), -1 / len(Y))]
    W = np.column_stack([weights, *(rng.permutation(weights) for _ in range(n_permutations))])
    K = kernel.operator(np.vstack([X, Y]))
    statistics = np.sum(W * (K @ W), axis=0)
    return statistics[0], np.mean(statistics >= statistics[0])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    shape = 2000, 3
    X = rng.normal(size=shape)
    # Both have the mean and the variance of X, so a test of those could not tell them apart.
    others = {
        "normal": rng.normal(size=shape),
        "uniform": rng.uniform(-np.sqrt(3), np.sqrt(3), size=shape),
    }
    for name, Y in others.items():
        statistic, p_value = mmd_test(RBF(gamma=0.5), X, Y, rng)
        print(f"normal against {name}: squared MMD {statistic:.5f}, p-value {p_value:.3f}")
