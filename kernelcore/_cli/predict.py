"""`kernelcore predict`, the counterpart of svm-predict."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kernelcore._cli import density, samples, scores
from kernelcore._cli.arguments import Arguments
from kernelcore._cli.files import check_output, data_chunks
from kernelcore._files.lines import write_text
from kernelcore._files.rows import Rows, row_ranges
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

    model = _Model(file, model_path, probability=probability)
    targets, tables = [], []
    for chunk in data_chunks(test_path, "Predicting", quiet=arguments["-q"]):
        targets.append(chunk.labels)
        tables.append(model.output_table(chunk))
    # Nothing is written until every line has been read, since the output may be a pipe.
    table = np.concatenate(tables)
    write_text(output_path, _format_output(table, file.labels))
    if not arguments["-q"]:
        _print_summary(file, table[:, 0], np.concatenate(targets), probability=probability)


class _Model:
    """Predicts from a model file with LIBSVM's conventions."""

    def __init__(self, file: ModelFile, path: Path, *, probability: bool) -> None:
        self._file, self._probability = file, probability
        self._is_precomputed = file.kernel_type == "precomputed"
        self._width = int(file.vectors.data.max(initial=1)) if self._is_precomputed else 0
        if file.labels is not None:
            # Positions in place of labels keep the file's order, which decides every tie.
            file = dataclasses.replace(file, labels=np.arange(len(file.labels)))
        if not probability:
            file = dataclasses.replace(file, probA=None, probB=None)
        self._estimator = to_estimator(file, path, self._width or None, not self._is_precomputed)

    def output_table(self, rows: Rows) -> Array:
        """Return each row's prediction, followed by its probabilities if those are wanted."""
        labels, estimator, X = self._file.labels, self._estimator, self._queries(rows)
        if self._file.svm_type == "one_class":
            return self._one_class_table(estimator.decision_function(X))
        if labels is None:
            return estimator.predict(X)[:, None]
        if not self._probability:
            return labels[estimator.predict(X), None].astype(float)
        probabilities = estimator.predict_proba(X)
        return np.column_stack([labels[probabilities.argmax(axis=1)], probabilities])

    def _one_class_table(self, values: Array) -> Array:
        columns = [np.where(values > 0, 1.0, -1.0)]
        if self._probability and self._file.density_marks is not None:
            normal = density.inlier_probabilities(values, self._file.density_marks)
            columns += [normal, 1 - normal]
        return np.column_stack(columns)

    def _queries(self, rows: Rows) -> Samples:
        if self._is_precomputed:
            return samples.kernel_values(rows, self._width)
        # The estimator packs its support vectors anew for each width, so the width never shrinks.
        X = samples.feature_matrix(rows, self._width)
        self._width = X.shape[1]
        return X


def _format_output(table: Array, labels: Array | None) -> Iterator[bytes]:
    n_rows, n_columns = table.shape
    if n_columns > 1:
        words = ["label", "normal", "outlier"] if labels is None else ["labels", *map(str, labels)]
        yield f"{' '.join(words)}\n".encode()
    layout = b"%.17g" + b" %g" * (n_columns - 1) + b"\n"
    for start, stop in row_ranges(np.full(n_rows, n_columns)):
        yield layout * (stop - start) % tuple(table[start:stop].ravel().tolist())


def _print_summary(file: ModelFile, predictions: Array, y: Array, *, probability: bool) -> None:
    if file.has_probabilities and not probability:
        print("Model supports probability estimates, but disabled in prediction.")
    if file.svm_type.endswith("svr"):
        if probability and file.probA is not None:
            print(f"{scores.NOISE_MODEL}{file.probA[0]:g}")
        correlation = scores.squared_correlation(predictions, y)
        print(f"Mean squared error = {scores.mean_squared_error(predictions, y):g} (regression)")
        print(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        counts = f"{np.count_nonzero(predictions == y)}/{len(y)}"
        print(
            f"Accuracy = {scores.accuracy_percent(predictions, y):g}% ({counts}) (classification)"
        )
