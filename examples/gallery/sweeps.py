"""What each parameter of an SVM does to its boundary."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

import kernelcore as kc

X, y = make_moons(100, noise=0.2, random_state=0)
X = scale(X)
Cs = [0.03, 0.3, 10, 1000]
# A sigmoid SVM is a perceptron with one hidden unit, tanh(gamma v.x + coef0), for each support
# vector v.
SWEEPS = {
    "linear_by_C": (kc.SVC(kernel="linear"), "C", [0.01, 0.03, 0.3, 100]),
    "rbf_by_gamma": (kc.SVC(C=10), "gamma", [0.03, 0.3, 3, 30]),
    "rbf_by_C": (kc.SVC(gamma=1), "C", Cs),
    "polynomial_by_degree": (kc.SVC(kernel="poly", coef0=1, C=10), "degree", [1, 2, 3, 8]),
    "polynomial_by_C": (kc.SVC(kernel="poly", coef0=1), "C", Cs),
    "sigmoid_by_gamma": (kc.SVC(kernel="sigmoid", coef0=-1, C=10), "gamma", [0.03, 0.1, 0.3, 3]),
    "sigmoid_by_C": (kc.SVC(kernel="sigmoid", coef0=-1, gamma=0.2), "C", [0.1, 1, 10, 1000]),
}
for name, (model, parameter, values) in SWEEPS.items():
    kc.plot.sweep(model, parameter, values, X, y).set_label(name)
plt.show()
