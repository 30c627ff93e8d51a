"""Remote protein homology: python examples/proteins.py scop_1.1_train.tsv.gz

The data are one task of the SCOP benchmark (Jaakkola, Diekhans and Haussler), as lines of a label,
a tab and a sequence of amino acids. Relatives share folds here, so the score is an optimistic one.
"""

import gzip
import sys

from sklearn.model_selection import StratifiedKFold, cross_val_score

import kernelcore as kc
from kernelcore.kernels import Mismatch, Spectrum

with gzip.open(sys.argv[1], "rt") as file:
    labels, sequences = zip(*(line.upper().split() for line in file if line.strip()), strict=True)

folds = StratifiedKFold(3, shuffle=True, random_state=0)
for kernel in (Spectrum(k=3), Mismatch(k=3, m=1, alphabet="ACDEFGHIKLMNPQRSTVWY")):
    model = kc.SVC(kernel="precomputed")  # the folds share one matrix of a few thousand rows
    K = kernel.normalized()(sequences)
    scores = cross_val_score(model, K, labels, cv=folds, scoring="roc_auc")
    print(f"{type(kernel).__name__}: area under the ROC curve {scores.mean():.3f}")
