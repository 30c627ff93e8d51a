"""Kernel ridge regression, from too little penalty to too much."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
x, line = rng.uniform(-3, 3, (40, 1)), np.linspace(-3, 3, 300)[:, None]
y = np.sinc(x[:, 0]) + 0.1 * rng.normal(size=40)
_, axes = plt.subplots(
    1, 4, figsize=(10.4, 2.7), sharey=True, layout="constrained", num="ridge_by_lambda"
)
for ax, alpha in zip(axes, [1e-8, 0.1, 3, 30], strict=True):
    ax.plot(line, np.sinc(line), ":", color="0.3", label="truth")
    ax.plot(
        line,
        kc.KernelRidge(alpha, kernel="rbf", gamma=3).fit(x, y).predict(line),
        color="#0072B2",
        label="fit",
    )
    ax.scatter(x, y, s=12, color="#E69F00", label="samples")
    ax.set(title=f"lambda (alpha) = {alpha:g}", xlabel="x", ylim=(-0.7, 1.3))
axes[0].set_ylabel("y")
axes[-1].legend(fontsize="x-small")
plt.show()
