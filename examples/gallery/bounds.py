"""How the bounds close in on the error as the sample grows."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

import kernelcore as kc

sizes, curves = [100, 300, 1000, 3000, 10_000, 30_000], {}
X_test, y_test = make_moons(20_000, noise=0.2, random_state=0)
for m in sizes:
    X, y = make_moons(m, noise=0.2, random_state=m)
    model = kc.SVC(C=10, gamma=1).fit(X, y)
    for bound in kc.bounds.certify(model, X, y).bounds:
        curves.setdefault(bound.name, []).append(bound.value)
    curves.setdefault("test error", []).append(1 - model.score(X_test, y_test))

_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained", num="bounds_by_sample_size")
for (name, values), colour, marker in zip(
    curves.items(), ["#0072B2", "#E69F00", "#009E73", "k"], "o^sx", strict=True
):
    ax.semilogx(sizes, values, color=colour, marker=marker, label=name)
ax.set(xlabel="training samples", ylabel="error, and bounds at 95% confidence", ylim=(0, None))
ax.legend()
plt.show()
