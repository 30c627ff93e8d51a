"""Mutagenic molecules: python examples/molecules.py MUTAG

The data are the MUTAG folder of the TU Dortmund collection (Debnath and others).
"""

import sys

from sklearn.model_selection import StratifiedKFold, cross_val_score

import kernelcore as kc
from kernelcore.kernels import RandomWalk, ShortestPath, WeisfeilerLehman

graphs, y = kc.io.read_tu(sys.argv[1])
folds = StratifiedKFold(10, shuffle=True, random_state=0)
for kernel in (WeisfeilerLehman(depth=3), ShortestPath(), RandomWalk(decay=0.01)):
    scores = cross_val_score(kc.SVC(kernel=kernel), graphs, y, cv=folds)
    print(f"{kernel}: accuracy {scores.mean():.3f} +- {scores.std():.3f}")
