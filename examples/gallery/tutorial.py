"""From data that no line separates to a certified classifier."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_circles

import kernelcore as kc
from kernelcore.kernels import RBF, Polynomial, Sigmoid

X, y = make_circles(200, factor=0.45, noise=0.11, random_state=0)
X_test, y_test = make_circles(5000, factor=0.45, noise=0.11, random_state=1)
_, axes = plt.subplots(1, 4, figsize=(11, 3), layout="constrained", num="tutorial_kernels")

# 1. One class surrounds the other, so a linear SVM fails.
linear = kc.SVC(kernel="linear").fit(X, y)
kc.plot.decision_boundary(linear, X, y, ax=axes[0], legend=False)
axes[0].set_title(f"1. A line: {linear.score(X_test, y_test):.0%} right")

# 2. Map each point to (x1^2, sqrt2 x1 x2, x2^2). There a plane separates the classes; the picture
# shows the two squares, which do the work.
quadratic = Polynomial(degree=2, gamma=1, coef0=0)
squares = quadratic.features(X)[:, [0, 2]]
kc.plot.decision_boundary(kc.SVC(kernel="linear", C=10).fit(squares, y), squares, y, ax=axes[1])
axes[1].set(title="2. The quadratic map", xlabel="feature 1 squared", ylabel="feature 2 squared")

# 3. The kernel (x.z)^2 is the dot product of those features, so it finds the same function without
# them.
explicit = kc.SVC(kernel="linear", C=10, tol=1e-6).fit(quadratic.features(X), y)
implicit = kc.SVC(kernel=quadratic, C=10, tol=1e-6).fit(X, y)
difference = explicit.decision_function(quadratic.features(X)) - implicit.decision_function(X)
print(f"Features and kernel differ by {abs(difference).max():.0e}")
kc.plot.decision_boundary(implicit, X, y, ax=axes[2], legend=False)
axes[2].set_title(f"3. Its kernel: {implicit.score(X_test, y_test):.0%} right")

# 4. The Gaussian kernel has infinitely many features, so only the kernel can reach them.
gaussian = kc.SVC(kernel=RBF(gamma=2), C=10).fit(X, y)
kc.plot.decision_boundary(gaussian, X, y, ax=axes[3], legend=False)
axes[3].set_title(f"4. Gaussian: {gaussian.score(X_test, y_test):.0%} right")

# 5. A function is a dot product of features only if no Gram matrix has a negative eigenvalue.
_, axes = plt.subplots(1, 3, figsize=(11, 3), layout="constrained", num="tutorial_mercer")
kc.plot.gram_matrix(RBF(gamma=2), X, y, ax=axes[0]).set_title("5. The Gaussian's Gram matrix")
for ax, kernel in zip(axes[1:], [RBF(gamma=2), Sigmoid(gamma=2)], strict=True):
    result = kc.mercer.check(kernel, X)
    print(kernel, "is", result)
    kc.plot.spectrum(kernel, X, ax=ax).set_title(f"{kernel} {'passes' if result else 'fails'}")

# 6. Choose C and gamma by cross-validation, on more data.
X, y = make_circles(2000, factor=0.45, noise=0.11, random_state=2)
search = kc.SVCCV(Cs=[0.01, 1, 100], gammas=[0.01, 0.1, 1, 1000]).fit(X, y)
_, axes = plt.subplots(1, 3, figsize=(11, 3), layout="constrained", num="tutorial_certificate")
kc.plot.score_map(search, ax=axes[0]).set_title("6. Tuning")
kc.plot.margins(search, X, y, ax=axes[1]).set_title("The winner's margins")

# 7. The certificate pays for that choice, and needs no test data.
certificate = kc.bounds.certify(search, X, y)
print(certificate)
kc.plot.certificate(certificate, 1 - search.score(X_test, y_test), ax=axes[2]).set_title(
    "7. A certificate"
)
plt.show()
