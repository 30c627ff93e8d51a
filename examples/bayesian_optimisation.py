"""Minimise Branin's function in 30 evaluations, by expected improvement."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

import kernelcore as kc
from kernelcore.kernels import Matern

BOX = np.array([[-5.0, 10.0], [0.0, 15.0]])


def branin(x):
    valley = x[1] - 5.1 / (4 * np.pi**2) * x[0] ** 2 + 5 / np.pi * x[0] - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


def negated_improvement(x, model, best):
    """Return the expected improvement on `best` at x and its gradient, both negated."""
    (mean,), (std,) = model.predict(x[None], return_std=True)
    (by_mean,), (by_std,) = kc.explain.gradients(model, x[None], return_std=True)
    z = (best - mean) / max(std, 1e-12)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return (mean - best) * ndtr(z) - std * density, ndtr(z) * by_mean - density * by_std


rng = np.random.default_rng(0)
X = list(rng.uniform(*BOX.T, (8, 2)))
y = [branin(x) for x in X]
model = kc.GaussianProcessRegressor(1.0 * Matern([5, 5], nu=2.5), alpha=1e-8, normalize_y=True)
model.fit(X, y)
while len(y) < 30:
    climbs = [
        minimize(negated_improvement, start, (model, min(y)), jac=True, bounds=BOX)
        for start in [X[np.argmin(y)] + rng.normal(0, 0.1, 2), *rng.uniform(*BOX.T, (8, 2))]
    ]
    X.append(min(climbs, key=lambda climb: climb.fun).x)
    y.append(branin(X[-1]))
    # Every third step learns the kernel again. The others only add the new sample.
    model = model.partial_fit(X[-1:], y[-1:]) if len(y) % 3 else model.fit(X, y)
print(f"Least value: {min(y):.4f} at {X[np.argmin(y)].round(3)}")
