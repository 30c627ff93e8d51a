"""A kernel on features that were learned without labels: python examples/learned_features.py

Two autoencoders, one on top of the other, compress 64 pixels to 12 features. `compose` puts them in
front of a Gaussian kernel, so the SVM takes images and sees only their features. The layers learn
from all the training images, and the SVM from the few that have a label. On these small images the
12 features do about as well as the pixels.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import kernelcore as kc
from kernelcore.kernels import RBF
from kernelcore.layers import Autoencoder, Stack

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, stratify=y, random_state=0)
X_labelled, y_labelled = X_train[:200], y_train[:200]

stack = Stack([Autoencoder(48), Autoencoder(12)], fine_tune=True, random_state=0).fit(X_train)
kernels = {"64 pixels": RBF(), "12 learned features": RBF().compose(stack.transform)}
for name, kernel in kernels.items():
    search = kc.SVCCV(kernel=kernel, gammas=[0.01, 0.1, 1, 10]).fit(X_labelled, y_labelled)
    print(f"{name}: test accuracy {search.score(X_test, y_test):.3f}")
