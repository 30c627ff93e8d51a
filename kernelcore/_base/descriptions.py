"""Descriptions of the parameters and attributes that all kernel estimators have in common."""

_KERNEL_NAMES = """
    The kernel: an object from `kernelcore.kernels`, or one of the names "linear", "poly" (or
    "polynomial"), "rbf", "sigmoid", "laplacian", "chi2", "additive_chi2" and "cosine". With
    "precomputed", `fit` takes the Gram matrix of the training samples, and the other methods
    take the kernel values between new samples (rows) and all training samples (columns)."""

_FITTED_KERNEL = """
    The kernel object that the fit used: a copy of `kernel`, or the kernel of that name with
    `gamma` worked out as a number."""

# `with_descriptions` inserts these into the docstring of any estimator that takes a kernel.
LEARNER_DESCRIPTIONS = {
    "kernel": _KERNEL_NAMES
    + """
    A function `f(X, Y)` must return the matrix of kernel values between two batches of samples.
    """,
    "pairwise_kernel": _KERNEL_NAMES
    + """
    A function `f(x, z, **kernel_params)` must return the kernel value of two single samples.
    """,
    "degree": """
    The degree of the kernel "poly", which is `(gamma * x.z + coef0) ** degree`.
    """,
    "gamma": """
    The scale of the kernels "rbf", "poly", "sigmoid", "laplacian" and "chi2". A greater value
    gives a narrower kernel and so a more flexible model. "scale" means
    `1 / (n_features * X.var())`, where the variance is at most `10 * X.var(axis=0).mean()`, so that
    a column far from zero does not flatten the kernel. "laplacian" and "chi2" take its square root.
    "auto" and None mean `1 / n_features`, except that None means 1 for "chi2". A kernel object has
    a gamma of its own, such as `kernel__gamma`.
    """,
    "coef0": """
    The constant term of the kernels "poly" and "sigmoid".
    """,
    "kernel_params": """
    Keyword arguments for a `kernel` that is a function. They have no effect on a kernel object or
    on a kernel that is given by name.
    """,
    "n_jobs": """
    It has no effect, and setting it gives an `IgnoredParameterWarning`. The compiled core has its
    own threads, which `threadpoolctl` can limit.
    """,
    "verbose": """
    Whether `fit` shows a progress bar on standard error.
    """,
    "kernel_": _FITTED_KERNEL,
    "translated_kernel_": _FITTED_KERNEL
    + """
    If the data lie far from zero, a linear kernel has its origin moved into the data, which
    avoids rounding errors and does not otherwise change the results.
    """,
    "X_fit_": """
    A copy of the training samples, in their own form: rows, strings or graphs. It is empty with a
    precomputed kernel.
    """,
    "n_features_in_": """
    The number of features seen in `fit`. It is absent for samples that are not rows of a table,
    such as strings and graphs.
    """,
    "search_path_": """
    The candidates of an adaptive search, in order, or None after a grid. Its keys are "n_samples"
    (the size of the subset), "params" and "score". `kernelcore.plot.score_map` draws it.
    """,
    "agreement_": """
    Present only on a model that `kernelcore.compress` made: how well it agrees with the full one.
    """,
    "feature_names_in_": """
    The names of the features. It is present only if `X` had column names that are all strings.
    """,
}
