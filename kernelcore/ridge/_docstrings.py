"""Descriptions of the parameters and attributes that the ridge and Nystroem estimators share."""

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS

_RIDGE = {
    "alpha": """
    The strength of the penalty, which must not be negative: one number, or one for each target. A
    greater value gives a smoother function, and a smaller one fits the training data more closely.
    """,
    "fit_intercept": """
    Whether to fit the constant term `b`, which is not penalised. Otherwise `b` is zero.
    """,
    "tol": """
    The relative residual that conjugate gradients must reach, which must be positive. Below 6,000
    samples they go further: to 1e-10 up to 4,000 samples, and to a value between the two above
    that. A direct solve is as exact as rounding allows.
    """,
    "dual_coef_": """
    The coefficients `c_i` of the training samples, in float64.
    """,
    "intercept_": """
    The constant term `b` of each target. It is zero with `fit_intercept=False`.
    """,
}

_LANDMARKS = {
    "gamma": LEARNER_DESCRIPTIONS["gamma"].rstrip()
    + """
    The variance for "scale" is that of the samples drawn at random (see `landmarks`), not of all.
    """,
    "kernel_params": """
    Keyword arguments for a `kernel` that is a function. For a kernel that is given by name, the
    entries "gamma", "degree" and "coef0" stand in for those parameters, where they are left at
    their defaults. They have no effect on a kernel object.
    """,
    "n_components": """
    The number of landmarks, at most 10,000. More landmarks approximate the kernel better, and take
    more time and memory. If it exceeds the number of samples, all samples are landmarks, and `fit`
    warns.
    """,
    "landmarks": """
    How the landmarks are chosen. "uniform" draws them at random, without replacement. "pivoted"
    first draws ten times as many samples (at least 5,000, or all), and chooses among those by
    randomly pivoted Cholesky, which prefers samples that the earlier landmarks approximate badly.
    That suits unevenly spread data, since it finds small, distant groups.
    """,
    "random_state": """
    The seed for the choice of landmarks. An integer gives the same landmarks in every fit.
    """,
    "landmark_samples": """
    The landmarks, in the form of the training samples: rows, strings or graphs. It is empty with a
    precomputed kernel.
    """,
    "component_indices_": """
    The positions of the landmarks in the training data.
    """,
}

RIDGE_DESCRIPTIONS = LEARNER_DESCRIPTIONS | _RIDGE
NYSTROEM_DESCRIPTIONS = RIDGE_DESCRIPTIONS | _LANDMARKS
