"""`kernelcore train`, the counterpart of svm-train."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from kernelcore import OneClassSVM
from kernelcore._cli import density, scores
from kernelcore._cli.arguments import Arguments
from kernelcore._cli.files import check_output, shows_progress
from kernelcore._cli.messages import warn
from kernelcore._cli.problem import Problem
from kernelcore._files.lines import write_text
from kernelcore.io._libsvm.conversion import constant_model_file, to_model_file
from kernelcore.io._libsvm.text_format import ModelFile, format_model

# LIBSVM estimates a regressor's noise on five folds, without the residuals beyond five deviations.
_NOISE_FOLDS, _MAX_DEVIATIONS = 5, 5


def main(arguments: Arguments) -> None:
    data_path, *model_paths = arguments.files
    if arguments["-v"]:
        _cross_validate(Problem(arguments), arguments["-v"])
        return
    model_path = model_paths[0] if model_paths else Path(f"{data_path.name}.model")
    check_output(model_path, [data_path])
    problem = Problem(arguments)
    file = _fit(problem, probability=bool(arguments["-b"]))
    summary = f"Total nSV = {file.vectors.shape[0]}"
    if arguments["-b"] and problem.is_regression:
        scale = _noise_scale(problem)
        file = dataclasses.replace(file, probA=np.array([scale]))
        summary = f"{scores.NOISE_MODEL} {scale:g}\n{summary}"
    write_text(model_path, format_model(file))
    if not problem.quiet:
        print(summary)


def _fit(problem: Problem, *, probability: bool) -> ModelFile:
    if problem.labels is not None and len(problem.labels) == 1:
        warn("the data have only one class, which is always predicted.")
        return constant_model_file(problem.estimator, problem.labels[0])
    model = clone(problem.estimator).set_params(verbose=shows_progress(problem.quiet))
    model.fit(problem.X, problem.y)
    # The columns already have the file's numbers, so they are not to be shifted.
    file = to_model_file(model, zero_based=problem.serials is None)
    if problem.serials is not None:
        serials = problem.serials[model.support_]
        file = dataclasses.replace(file, vectors=sp.csr_array(serials[:, None]))
    if probability and isinstance(model, OneClassSVM):
        marks = density.density_marks(model.decision_function(problem.X))
        if marks is None:
            warn(
                f"the model has no probabilities, which need {density.BINS_PER_SIDE} training "
                "samples on each side of the boundary. Use more samples or another -n."
            )
        file = dataclasses.replace(file, density_marks=marks)
    return dataclasses.replace(file, labels=problem.labels)


def _noise_scale(problem: Problem) -> float:
    """Estimate the scale of a Laplace distribution from the held-out residuals."""
    folds = problem.folds(min(_NOISE_FOLDS, len(problem.y)))
    residuals = np.abs(problem.y - problem.held_out_predictions(folds, quiet=problem.quiet))
    deviation = math.sqrt(2) * residuals.mean()
    return float(residuals[residuals <= _MAX_DEVIATIONS * deviation].mean())


def _cross_validate(problem: Problem, n_folds: int) -> None:
    outcome = problem.held_out_predictions(problem.folds(n_folds), quiet=problem.quiet), problem.y
    if problem.is_regression:
        correlation = scores.squared_correlation(*outcome)
        print(f"Cross Validation Mean squared error = {scores.mean_squared_error(*outcome):g}")
        print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
    else:
        print(f"Cross Validation Accuracy = {scores.accuracy_percent(*outcome):g}%")
