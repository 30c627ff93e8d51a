"""Descriptions of the parameters and attributes that several SVMs share."""

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS

_PARAMETERS = {
    "C": """
    The penalty on training errors, which must be positive. A greater value fits the training data
    more closely and takes longer; a smaller one gives a smoother function.
    """,
    "shrinking": """
    Whether the solver sets aside the variables that seem to stay at a bound. It changes the time
    of a fit; the result meets `tol` either way.
    """,
    "tol": """
    The fit ends when the greatest violation of the optimality (KKT) conditions is at most this.
    """,
    "cache_size": """
    The memory, in MB, in which the solver may keep kernel values.
    On a Dask cluster or a GPU, it keeps only those of small classes.
    """,
    "max_iter": """
    The greatest number of solver steps for each problem. With -1 the solver gives up only after 30
    million steps plus 500 for each sample. A fit that stops early gives a `ConvergenceWarning`.
    """,
    "warm_start": """
    Whether `fit` starts from the last solution, if that was for as many samples (and, in a
    classifier, the same classes). This speeds up a series of fits with similar parameters.
    """,
    "probability": """
    Whether to fit Platt's sigmoids, by 5-fold cross-validation, so that `predict_proba` is
    available. `predict` then returns the likeliest class, unless `class_weight` is set.
    """,
    "class_weight": """
    A factor on the weight of each class's samples, as `{label: factor}`; a class that is left out
    has the factor 1. "balanced" gives all classes the same total weight.
    """,
    "decision_function_shape": """
    With more than two classes, whether `decision_function` returns a column for each class
    ("ovr") or for each pair of classes ("ovo"). Training is one-versus-one either way.
    """,
    "break_ties": """
    Whether `predict` settles a tied vote by the decision values. Otherwise the first of the tied
    classes wins. It needs `decision_function_shape="ovr"`.
    """,
    "random_state": """
    The seed that assigns the samples to folds for `probability=True`. Nothing else is random.
    """,
}

_ATTRIBUTES = {
    "support_": """
    The positions of the support vectors in the training data.
    """,
    "support_vectors_": """
    The support vectors, in the form of the training samples: rows, strings or graphs. It is empty
    with a precomputed kernel.
    """,
    "n_support_": """
    The number of support vectors.
    """,
    "dual_coef_": """
    The coefficient of each support vector in the decision function. It is sparse if `X` was.
    """,
    "intercept_": """
    The constant term of the decision function.
    """,
    "coef_": """
    The weights `w` in `f(x) = w.x + b`. Only a model with the linear kernel has them.
    """,
    "n_iter_": """
    The number of steps that the solver took.
    """,
    "kkt_gap_": """
    The greatest violation of the optimality conditions at the solution, computed in float64.
    """,
    "fit_status_": """
    0 if the fit converged, and 1 if it stopped early with a `ConvergenceWarning`.
    """,
    "cache_info_": """
    The hits, misses, evictions and peak memory of the kernel cache during the fit.
    """,
    "shape_fit_": """
    The shape of the training data; `(n_samples,)` for strings and graphs.
    """,
}

_CLASSIFIER_ATTRIBUTES = {
    "classes_": """
    The class labels, sorted. The pairs of classes are in the order (0, 1), (0, 2), ..., (1, 2), ...
    """,
    "class_weight_": """
    The factor on each class's weight, as worked out from `class_weight`.
    """,
    "n_support_": """
    The number of support vectors in each class. The support vectors are grouped by class.
    """,
    "dual_coef_": """
    The coefficients `y_i * alpha_i` of the support vectors, in LIBSVM's layout: the column of a
    support vector holds its coefficient against each other class, in the order of `classes_`. It
    is sparse if `X` was.
    """,
    "intercept_": """
    The constant term of each pair's decision function.
    """,
    "probA_": """
    The slope of each pair's sigmoid. It is empty without `probability=True`.
    """,
    "probB_": """
    The offset of each pair's sigmoid. It is empty without `probability=True`.
    """,
    "n_iter_": """
    The number of steps that the solver took for each pair of classes.
    """,
}

_SEARCH = {
    "how_it_searches": """
    Without `Cs` and `gammas`, the search is adaptive. It climbs a lattice of C and gamma on growing
    subsets of the samples, and scores only the last candidates on all of them. If you give
    either, it scores the whole grid. The results are then those of `GridSearchCV`, but come sooner,
    because the folds and the values of C share their work.
    """,
    "gammas": """
    The values of gamma to try. With `Cs` and a kernel that is given by name, None means the value
    of `gamma="scale"` on the centred data, times 1/64, 1/16, 1/4, 1 and 4. With a kernel object,
    None keeps the object's own gamma, and a list needs an object that has exactly one.
    """,
    "cv": """
    The number of folds, a scikit-learn splitter, or pairs of training and test positions. None
    means 5 folds. For a classifier, a number gives stratified folds.
    """,
    "scoring": """
    The measure to maximise: the name of a scikit-learn scorer, a function
    `scorer(estimator, X, y)`, or a list or dict of several. None means the estimator's `score`.
    """,
    "refit": """
    Whether to fit the best candidate on all the data, which predictions need. With several
    scorers, give the name of the one that decides. A function gets `cv_results_` and returns
    `best_index_`. If no scorer is named, the first one leads an adaptive search.
    """,
    "cv_results_": """
    The parameters, scores, ranks and times of the candidates that were scored on all samples, with
    the keys of `GridSearchCV`, such as "params" and "mean_test_score". `pandas.DataFrame` turns it
    into a table.
    """,
    "best_estimator_": """
    The best candidate, fitted on all the data. It is absent with `refit=False`.
    """,
    "best_params_": """
    The values of "C" and, if it was searched, "gamma" of the best candidate.
    """,
    "best_score_": """
    The mean score of the best candidate over the folds. It is absent if `refit` is a function.
    """,
    "best_index_": """
    The position of the best candidate in `cv_results_`. With several scorers and `refit=False`
    there is no best candidate, and no attribute that starts with `best_`.
    """,
    "n_splits_": """
    The number of folds.
    """,
    "n_iter_": """
    The number of steps that the solver took for `best_estimator_`.
    """,
}

SVM_DESCRIPTIONS = LEARNER_DESCRIPTIONS | _PARAMETERS | _ATTRIBUTES
CLASSIFIER_DESCRIPTIONS = SVM_DESCRIPTIONS | _CLASSIFIER_ATTRIBUTES
SEARCH_DESCRIPTIONS = CLASSIFIER_DESCRIPTIONS | _SEARCH
