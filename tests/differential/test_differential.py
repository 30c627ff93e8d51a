"""Learners on drawn problems, against their optimality conditions and against scikit-learn.

A case depends on its seed alone. DIFFERENTIAL_FIRST is the first seed and DIFFERENTIAL_CASES the
number of cases, so this runs the case of seed 1234 again:

    DIFFERENTIAL_FIRST=1234 DIFFERENTIAL_CASES=1 pytest tests/differential
"""

import os
from dataclasses import replace

import numpy as np
import pytest
from differential import distances, features, regressions, svms
from differential.checks import RightlyRefused
from differential.problems import Requirements, draw_problem

FIRST = int(os.environ.get("DIFFERENTIAL_FIRST", "0"))
CASES = int(os.environ.get("DIFFERENTIAL_CASES", "192"))

SVM = Requirements(hard=("padded", "outlier", "duplicates", "yes/no"))
SEARCH = Requirements(gamma_scale=False, max_rows=201)
# Only large problems reach conjugate gradients.
RIDGE = Requirements(
    hard=("noise", "offset"), large_rows=(4000, 4001, 4001, 4001), large_fraction=0.15
)
RIDGE_SEARCH = replace(SEARCH, indefinite=False)
# The landmarks alone decide gamma="scale".
LANDMARKS = Requirements(indefinite=False, gamma_scale=False)
PCA = Requirements(hard=("offset", "outlier"), weights=False, max_rows=2001)
MEANS = Requirements(hard=("duplicates", "outlier"), indefinite=False, max_rows=2001)
DISTANCES = replace(MEANS, weights=False)
# The seeds take these in turn. A learner that has more paths is listed more often.
LEARNERS = [
    *[("SVC", svms.check_svm, SVM)] * 4,
    *[("NuSVC", svms.check_svm, SVM)] * 2,
    ("SVR", svms.check_svm, SVM),
    *[("NuSVR", svms.check_svm, SVM)] * 2,
    ("OneClassSVM", svms.check_svm, SVM),
    ("SVCCV", svms.check_search, SEARCH),
    ("SVRCV", svms.check_search, SEARCH),
    *[("KernelRidge", regressions.check_ridge, RIDGE)] * 2,
    ("KernelRidgeCV", regressions.check_ridge_search, RIDGE_SEARCH),
    ("NystroemRidge", regressions.check_landmark_ridge, LANDMARKS),
    ("Nystroem", features.check_nystroem, replace(LANDMARKS, weights=False)),
    *[("KernelPCA", features.check_pca, PCA)] * 2,
    ("KernelKMeans", distances.check_k_means, MEANS),
    ("KernelKMedoids", distances.check_k_medoids, DISTANCES),
    ("NearestMedoid", distances.check_nearest_medoid, DISTANCES),
    ("KernelNeighborsClassifier", distances.check_neighbours, DISTANCES),
    ("KernelNeighborsRegressor", distances.check_neighbours, DISTANCES),
]


def learner_of(seed):
    return LEARNERS[seed % len(LEARNERS)]


@pytest.mark.parametrize(
    "seed", range(FIRST, FIRST + CASES), ids=lambda seed: f"{seed}-{learner_of(seed)[0]}"
)
def test_the_answer_is_right_or_comes_with_a_justified_warning(seed):
    name, check, requirements = learner_of(seed)
    rng = np.random.default_rng(seed)
    problem = draw_problem(rng, requirements, seed)
    try:
        check(name, rng, problem)
    except RightlyRefused:
        pass
    except Exception as error:
        error.add_note(f"Seed {seed}: {problem}")
        raise
