"""What plain, sparse and denoising autoencoders learn from images of digits."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import kernelcore as kc

X = load_digits().data / 16
variants = {
    "Plain": {},
    "Sparse": {"sparsity": 0.1},
    "Denoising": {"noise": "masking", "noise_level": 0.5},
}
_, axes = plt.subplots(1, 3, figsize=(10.4, 3.6), layout="constrained", num="filters")
for ax, (name, options) in zip(axes, variants.items(), strict=True):
    layer = kc.layers.Autoencoder(
        16, n_epochs=200, output="linear", weight_decay=0.5, random_state=0, **options
    ).fit(X)
    kc.plot.filters(layer, ax=ax).set_title(name)
plt.show()
