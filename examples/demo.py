"""Train models on data that scikit-learn provides, and print a certificate and two bounds."""

import time

import numpy as np
from sklearn.datasets import load_diabetes, load_digits, make_moons
from sklearn.model_selection import train_test_split

import kernelcore as kc


def fit_and_report(title, model, X, y, measure):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    start = time.perf_counter()
    model.fit(X_train, y_train)
    elapsed = 1000 * (time.perf_counter() - start)
    print(f"{title}: test {measure} {model.score(X_test, y_test):.3f}, fitted in {elapsed:.1f} ms")


kc.show_config()
print()
images, digits = load_digits(return_X_y=True)
kernel = kc.kernels.RBF(gamma=0.001)
fit_and_report("SVC on digits", kc.SVC(C=10, kernel=kernel), images, digits, "accuracy")
patients, progress = load_diabetes(return_X_y=True)
ridge = kc.KernelRidge(alpha=0.1, kernel="rbf", gamma=1)
fit_and_report("KernelRidge on diabetes", ridge, patients, progress, "R^2")

# A table model takes rows with text, dates and gaps as they are.
rng = np.random.default_rng(0)
areas, towns = rng.integers(30, 150, 600), rng.choice(["Ayr", "Bath", "Cork"], 600)
days = rng.integers(1500, size=600)
prices = areas * np.where(towns == "Bath", 5000, 2000) * (1 + days / 3000) + rng.normal(
    0, 9000, 600
)
dates = (np.datetime64("2020-01-01") + days).astype(str)
flats = [
    [area if rng.random() > 0.02 else None, *rest]
    for area, *rest in zip(areas, towns, dates, strict=True)
]
model = kc.TabularRegressor(random_state=0)
fit_and_report("TabularRegressor on a raw table", model, flats, prices, "R^2")
print(f"It read the columns as {', '.join(model.column_kinds_.values())}.")

points, moons = make_moons(40_000, noise=0.25, random_state=0)
result = kc.bounds.certified_fit(kc.SVC(C=10), points[:20_000], moons[:20_000])
print(f"\nA certified SVC on two moons:\n{result}")
accuracy = result.model.score(points[20_000:], moons[20_000:])
print(f"Its error on 20,000 new samples is {1 - accuracy:.1%}.")

# The bounds speak of all h(x) = w.phi(x) with |w| <= NORM. To get one such h, take the direction
# of an SVM that tells zeros from ones, drop its intercept, and scale it to that norm.
NORM, RHO, DELTA = 1.0, 0.25, 0.05
images, signs = images[digits < 2], 2 * digits[digits < 2] - 1
svm = kc.SVC(C=10, kernel=kernel).fit(images, signs)
a, vectors = svm.dual_coef_[0], svm.support_vectors_
h = kernel.operator(images, vectors) @ a * NORM / np.sqrt(a @ kernel(vectors) @ a)
complexity = kc.bounds.rademacher_bound(kernel, images, norm=NORM)
error = kc.bounds.margin_bound(signs * h, radius=1, norm=NORM, rho=RHO, delta=DELTA)
print(f"\nBounds on zeros and ones, for norm {NORM} and rho {RHO}, both fixed beforehand.")
print("They are no certificate of the fitted models above.")
print(f"Rademacher bound: {complexity:.4f}")
print(f"Margin bound at {1 - DELTA:.0%} confidence: {error:.3f}")
