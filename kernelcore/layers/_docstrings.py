"""Descriptions of the parameters and attributes that several layers share."""

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS

LAYER_DESCRIPTIONS = LEARNER_DESCRIPTIONS | {
    "n_components": """
    The number of hidden units, which is the number of features that `transform` returns.
    """,
    "learning_rate": """
    The step size of Adam, which must be positive. It falls linearly to zero over the second half
    of the epochs.
    """,
    "weight_decay": """
    How fast the weights shrink, which must not be negative. Each update multiplies them, but not
    the biases, by `exp(-rate * weight_decay)`, where `rate` is the current learning rate.
    """,
    "batch_size": """
    The greatest number of samples in a minibatch. None means a fiftieth of the training samples,
    but at least 16 and at most 128.
    """,
    "n_epochs": """
    The number of passes over the training samples. None means enough for about 8,000 updates, but
    at least 5 and at most 200.
    """,
    "early_stopping": """
    Whether to hold out a tenth of the samples, stop when the loss on them has not improved for 15
    epochs, and keep the weights of the best epoch. It has no effect with fewer than 200 samples.
    """,
    "n_features_in_": """
    The number of features seen in `fit`.
    """,
}
