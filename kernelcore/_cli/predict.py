"""`kernelcore predict`, the counterpart of svm-predict."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelcore._cli import density, samples, scores
from kernelcore._cli.arguments import Arguments
from kernelcore._cli.files import check_output, data_chunks
from kernelcore._files.lines import write_text
from kernelcore._files.rows import row_ranges
from kernelcore._validation.types import Array, Samples
from kernelcore.io._libsvm.conversion import to_estimator
from kernelcore.io._libsvm.text_format import ModelFile, parse_model


def main(arguments: Arguments) -> None:
    test_path, model_path, output_path = arguments.files
    check_output(output_path, [test_path, model_path])
    file, probability = parse_model(model_path), bool(arguments["-b"])
    if probability and not file.has_probabilities:
        raise ValueError(
            f"-b 1 needs a model with probabilities, from train -b 1; {model_path} has none."
        )
    is_disabled = file.has_probabilities and not probability
    if is_disabled:
        file = dataclasses.replace(file, probA=None, probB=None, density_marks=None)

    is_precomputed = file.kernel_type == "precomputed"
    queries = samples.kernel_values if is_precomputed else samples.feature_matrix
    width = int(file.vectors.data.max(initial=1)) if is_precomputed else 0
    # Positions in place of labels keep the file's order, which decides every tie.
    positions = None if file.labels is None else np.arange(len(file.labels))
    by_position = dataclasses.replace(file, labels=positions)
    estimator = to_estimator(by_position, model_path, width or None, not is_precomputed)
    targets, tables = [], []
    for chunk in data_chunks(test_path, "Predicting", quiet=arguments["-q"]):
        X = queries(chunk, width)
        # The estimator packs its support vectors anew for each width, so the width never shrinks.
        width = X.shape[1]
        targets.append(chunk.labels)
        tables.append(_output_table(file, estimator, X))
    # Nothing is written until every line has been read, since the output may be a pipe.
    table = np.concatenate(tables)
    write_text(output_path, _format_output(table, file.labels))
    if not arguments["-q"]:
        if is_disabled:
            print("Model supports probability estimates, but disabled in prediction.")
        _print_summary(file, table[:, 0], np.concatenate(targets))


def _output_table(file: ModelFile, estimator: Any, X: Samples) -> Array:
    """Return each row's prediction, followed by its probabilities if the model has them."""
    if file.svm_type == "one_class":
        values = estimator.decision_function(X)
        columns = [np.where(values > 0, 1.0, -1.0)]
        if file.density_marks is not None:
            normal = density.inlier_probabilities(values, file.density_marks)
            columns += [normal, 1 - normal]
        return np.column_stack(columns)
    if file.labels is None:
        return estimator.predict(X)[:, None]
    if not file.has_probabilities:
        return file.labels[estimator.predict(X), None].astype(float)
    probabilities = estimator.predict_proba(X)
    return np.column_stack([file.labels[probabilities.argmax(axis=1)], probabilities])


def _format_output(table: Array, labels: Array | None) -> Iterator[bytes]:
    n_rows, n_columns = table.shape
    if n_columns > 1:
        words = ["label", "normal", "outlier"] if labels is None else ["labels", *map(str, labels)]
        yield f"{' '.join(words)}\n".encode()
    layout = b"%.17g" + b" %g" * (n_columns - 1) + b"\n"
    for start, stop in row_ranges(np.full(n_rows, n_columns)):
        yield layout * (stop - start) % tuple(table[start:stop].ravel().tolist())


def _print_summary(file: ModelFile, predictions: Array, y: Array) -> None:
    if file.svm_type.endswith("svr"):
        if file.probA is not None:
            print(f"{scores.NOISE_MODEL}{file.probA[0]:g}")
        correlation = scores.squared_correlation(predictions, y)
        print(f"Mean squared error = {scores.mean_squared_error(predictions, y):g} (regression)")
        print(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        n_right = np.count_nonzero(predictions == y)
        percent = scores.accuracy_percent(predictions, y)
        print(f"Accuracy = {percent:g}% ({n_right}/{len(y)}) (classification)")
