"""Correct misspelt words by their nearest neighbours: python examples/string_neighbors.py

A kernel defines a distance, so nearest neighbours work on strings as they do on vectors. The
subsequence kernel counts the pairs of letters that two words have in the same order, and a pair
counts for less the further apart its letters are. Normalising it removes the effect of length.
"""

import kernelcore as kc
from kernelcore.kernels import Subsequence

words = ["kernel", "margin", "matrix", "vector", "machine", "gradient", "gaussian", "regression"]
misspelt = ["kernal", "marign", "gausian", "regresion", "vecter"]

kernel = Subsequence(length=2, decay=0.7).normalized()
model = kc.KernelNeighborsClassifier(n_neighbors=1, kernel=kernel).fit(words, words)
distances, _ = model.kneighbors(misspelt)
for query, word, (distance,) in zip(misspelt, model.predict(misspelt), distances, strict=True):
    print(f"{query} -> {word} (distance {distance:.2f})")
