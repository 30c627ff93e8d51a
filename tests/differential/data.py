"""Awkward data sets, and the forms in which users pass them."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

# The sizes lie on both sides of those at which the library changes its method.
# Rows: working sets come in units of 16 and panels in 48, shrinking starts at 128, float32 at 200,
# bands and squares have up to 384 rows, PCA iterates above 400, and a Cholesky panel has 512.
FEW_ROWS = [4, 7, 15, 16, 17, 47, 48, 49]
ROWS = [*FEW_ROWS, 96, 127, 128, 129, 199, 200, 201, 257, 300, 384, 385, 400, 401, 450, 513]
# Platt's folds use float32 above 960 rows each, an inverted index has 768 columns, a task 1,536,
# PCA tries a low rank above 2,000 rows, and ridge iterates above 4,000.
MANY_ROWS = [768, 769, 1537, 2000, 2001, 4000, 4001]
# Features: the nonzeros of a row may be listed from 24 to 4,096, and sums run over 96 terms.
FEATURES = [1, 2, 3, 5, 8, 16, 23, 24, 25, 96, 97, 200]
MANY_FEATURES = [1000, 4000, 4096, 4097]
# Queries: votes are screened in float32 from 256.
QUERIES = [1, 2, 9, 49, 255, 256, 257, 400]

SHAPES = [
    "noise",
    "duplicates",
    "yes/no",
    "mostly zeros",
    "constant",
    "offset",
    "padded",
    "outlier",
]
LAYOUTS = ["C", "Fortran", "strided", "CSR", "DataFrame"]


def pick(rng, options):
    """Unlike `rng.choice`, this keeps the option's Python type."""
    return options[rng.integers(len(options))]


def draw_labels(rng, count, training):
    """Every class occurs among the first rows. Some classes are rare, or have a single row."""
    classes = min(pick(rng, [2, 2, 2, 3, 5]), training - 1)
    frequencies = np.ones(classes)
    frequencies[-1] = pick(rng, [1, 1, 0.1, 0.1, 0])
    labels = rng.choice(classes, count, p=frequencies / frequencies.sum())
    labels[:classes] = np.arange(classes)
    return labels


def draw_rows(rng, shape, labels, training, *, wide):
    """Rows around one centre for each class. The first `training` of them are for the fit."""
    count = len(labels)
    features = pick(rng, FEATURES if training <= max(ROWS) else FEATURES[1:6])
    centres = rng.normal(size=(labels.max() + 1, features)) / np.sqrt(features)
    X = pick(rng, [0.3, 2, 8]) * centres[labels] + rng.normal(size=(count, features))
    match shape:
        case "duplicates":
            X = X[rng.integers(min(training, pick(rng, [1, 3, 3, 20])), size=count)]
        case "yes/no":
            X = (X[:, : pick(rng, [2, 4, features])] > 0).astype(float)
        case "mostly zeros":
            if wide and rng.random() < 0.4:
                X = X[:, np.arange(pick(rng, MANY_FEATURES)) % features]
            X = X * (rng.random(X.shape) < pick(rng, [0.02, 0.2]))
        case "constant":
            X[:, rng.random(features) < 0.5] = pick(rng, [0, 1, 100])
        case "offset":
            X[:, pick(rng, [0, 0, slice(None)])] += pick(rng, [10, 2000, 1e6, 1.7e9])
        case "padded":
            X = 5 + pick(rng, [0.1, 0.3, 1]) * X
            width = pick(rng, MANY_FEATURES) if wide else 250
            X = np.pad(X, [(0, 0), (0, width - features)], mode="edge")
        case "outlier":
            X[rng.integers(training)] *= pick(rng, [1e2, 1e4, 1e7])
    return X


def draw_weights(rng, count):
    """None, or weights that are positive for the first two rows, and so for two classes."""
    match pick(rng, ["none", "none", "whole", "spread"]):
        case "none":
            return None
        case "whole":
            weights = rng.integers(4, size=count).astype(float)
        case "spread":
            weights = 10 ** rng.uniform(-2, 2, count)
    weights[:2] = 1
    return weights


def in_layout(X, layout):
    match layout:
        case "C":
            return X.copy()
        case "Fortran":
            return np.array(X, order="F")
        case "strided":
            return X[::-1].repeat(2, axis=1)[::-1, ::2]
        case "CSR":
            return sp.csr_array(X)
        case "DataFrame":
            return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])], copy=True)
