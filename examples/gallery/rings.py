"""PCA and k-means on two rings, which only the Gaussian kernel tells apart."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_circles

import kernelcore as kc
from kernelcore.kernels import RBF, Linear

X, y = make_circles(300, factor=0.3, noise=0.05, random_state=0)
_, axes = plt.subplots(1, 4, figsize=(10.4, 2.8), layout="constrained", num="rings")


def scatter(ax, points, groups, title, unit):
    for group, (colour, marker) in enumerate([("#0072B2", "o"), ("#E69F00", "^")]):
        ax.scatter(*points[groups == group].T, s=10, color=colour, marker=marker)
    ax.set(title=title, xlabel=f"{unit} 1", ylabel=f"{unit} 2")


for i, kernel in enumerate([Linear(), RBF(gamma=5)]):
    name = type(kernel).__name__
    scatter(
        axes[i],
        kc.KernelPCA(2, kernel=kernel).fit_transform(X),
        y,
        f"{name} PCA, by ring",
        "component",
    )
    clusters = kc.KernelKMeans(2, kernel=kernel, n_init=20, random_state=0).fit_predict(X)
    scatter(axes[2 + i], X, clusters, f"{name} k-means", "feature")
plt.show()
