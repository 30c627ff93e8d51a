"""Splice junctions in DNA: python examples/dna.py splice.tsv.gz

The data are the UCI splice-junction set (Towell, Noordewier and Shavlik), as lines of a label, a
tab and 60 letters. The junction is always in the middle, so where a word stands matters.
"""

import gzip
import sys

from sklearn.model_selection import StratifiedKFold, cross_val_score

import kernelcore as kc
from kernelcore.kernels import Spectrum

with gzip.open(sys.argv[1], "rt") as file:
    labels, sequences = zip(*(line.split() for line in file if line.strip()), strict=True)


def window(start):
    return Spectrum(k=2).compose(lambda batch: [text[start : start + 3] for text in batch])


kernels = {
    "words anywhere": Spectrum(k=6).normalized(),
    "words in place": sum(window(start) for start in range(20, 40)).normalized() ** 2,
}
folds = StratifiedKFold(5, shuffle=True, random_state=0)
for name, kernel in kernels.items():
    scores = cross_val_score(kc.SVC(kernel=kernel, C=3), sequences, labels, cv=folds)
    print(f"{name}: accuracy {scores.mean():.3f} +- {scores.std():.3f}")
