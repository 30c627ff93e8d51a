"""The text of a LIBSVM model file: lines "key values", "SV", then a support vector a line."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.types import Array
from kernelcore.io._lines import Line, read_lines

_CLASSIFIERS, _OTHERS = ("c_svc", "nu_svc"), ("one_class", "epsilon_svr", "nu_svr")
_CONSTANTS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv", "SV"),
}


@dataclass(frozen=True)
class ModelText:
    """A file's content, in its own order of classes and numbering of features.

    With a precomputed kernel, a vector's only feature is 0, and holds its sample's serial number.
    """

    svm_type: str
    kernel_type: str
    constants: dict[str, Any]
    vectors: sp.csr_array
    lines: Array
    rho: Array
    sizes: Array
    labels: Array | None = None
    probA: Array | None = None
    probB: Array | None = None


def format_model(text: ModelText, *, zero_based: bool) -> Iterator[str]:
    yield f"svm_type {text.svm_type}"
    yield f"kernel_type {text.kernel_type}"
    for key in _CONSTANTS[text.kernel_type]:
        yield f"{key} {int(text.constants[key]) if key == 'degree' else text.constants[key]!r}"
    yield f"nr_class {len(text.lines) + 1}"
    yield f"total_sv {text.vectors.shape[0]}"
    sizes = None if text.labels is None else text.sizes
    lists = {
        "rho": text.rho,
        "label": text.labels,
        "probA": text.probA,
        "probB": text.probB,
        "nr_sv": sizes,
    }
    for key, values in lists.items():
        if values is not None:
            yield " ".join([key, *map(repr, values.tolist())])
    yield "SV"
    starts, features, entries = text.vectors.indptr, text.vectors.indices, text.vectors.data
    # Only a feature 0 shows that the numbering starts there, so one is written even if it is zero.
    extra = [(0, 0.0)] if zero_based and not (features == 0).any() else []
    for coefficients, i, j in zip(text.lines.T.tolist(), starts, starts[1:], strict=False):
        pairs = [*extra, *zip(features[i:j].tolist(), entries[i:j].tolist(), strict=True)]
        fields = [*map(repr, coefficients), *(f"{k}:{value!r}" for k, value in pairs)]
        # As in LIBSVM's own files, a space follows the last number, and shows that it is whole.
        yield " ".join(fields) + " "
        extra = []


def parse_model(path: Path) -> ModelText:
    lines = read_lines(path)
    header = _Header(path, lines)
    svm_type = header.word("svm_type", _CLASSIFIERS + _OTHERS)
    kernel_type = header.word("kernel_type", tuple(_CONSTANTS))
    constants = {
        key: header.numbers(
            key, int if key == "degree" else float, 1, -math.inf if key == "coef0" else 0
        ).item()
        for key in _CONSTANTS[kernel_type]
    }
    classes = header.numbers("nr_class", int, 1, 1).item()
    total = header.numbers("total_sv", int, 1, 0).item()
    if svm_type in _OTHERS and classes != 2:
        raise header.line("nr_class").error(f"{svm_type} needs nr_class 2")
    if classes == 1:
        raise header.line("nr_class").error(
            "a classifier of one class is not supported (svm-train writes one when all its "
            "training labels are equal, and it always predicts that label)"
        )
    pairs = math.comb(classes, 2)
    rho = _rho(header, pairs)
    body = lines[len(header.lines) :]
    vectors, coefficients = _support_vectors(header, body, total, classes - 1)
    if kernel_type == "precomputed":
        _check_serial_numbers(header, body, vectors)
    if body and _may_be_cut(body[-1], vectors):
        body[-1].warn_of_cut()
    if svm_type in _OTHERS:
        return ModelText(
            svm_type, kernel_type, constants, vectors, coefficients, rho, np.array([total])
        )

    labels, sizes = header.numbers("label", int, classes), header.numbers("nr_sv", int, classes, 0)
    if len(set(labels)) < classes:
        raise header.line("label").error("a label is repeated")
    if sizes.sum() != total:
        raise header.line("nr_sv").error(f"these do not add up to total_sv, {total}")
    calibrated = "probA" in header.lines or "probB" in header.lines
    if calibrated and np.isinf(rho).any():
        raise header.line("rho").error(
            "probabilities with an infinite rho are undefined, and not supported (remove the lines "
            "probA and probB, or train with no class weight of zero)"
        )
    A, B = (header.numbers(key, float, pairs) if calibrated else None for key in ("probA", "probB"))
    return ModelText(
        svm_type, kernel_type, constants, vectors, coefficients, rho, sizes, labels, A, B
    )


class _Header:
    def __init__(self, path: Path, lines: list[Line]) -> None:
        self.lines: dict[str, Line] = {}
        for line in lines:
            key = line.text.split()[0]
            if key not in _KEYS or key in self.lines:
                raise line.error(
                    "this key is repeated" if key in _KEYS else "expected a key of a LIBSVM model"
                )
            self.lines[key] = line
            if key == "SV":
                return
        raise ValueError(
            f"{path}, line {lines[-1].number if lines else 1}: the file ends before its line 'SV'."
        )

    def line(self, key: str) -> Line:
        if key not in self.lines:
            raise self.lines["SV"].error(f"the header ends without '{key}'")
        return self.lines[key]

    def word(self, key: str, choices: tuple[str, ...]) -> str:
        word = " ".join(self.line(key).text.split()[1:])
        if word not in choices:
            raise self.line(key).error(f"expected one of {', '.join(choices)}")
        return word

    def numbers(self, key: str, kind: type, count: int, least: float = -math.inf) -> Array:
        line = self.line(key)
        values = _numbers(line, line.text.split()[1:], kind)
        if len(values) != count or min(values) < least:
            raise line.error(
                f"expected {count} value{'s' * (count > 1)}" + f" >= {least}" * (least > -math.inf)
            )
        return np.array(values, kind)


def _rho(header: _Header, pairs: int) -> Array:
    """svm-train writes an infinite rho for a class of weight 0, and for one class with nu = 1."""
    line = header.line("rho")
    fields = line.text.split()[1:]
    if len(fields) != pairs:
        raise line.error(f"expected {pairs} value{'s' * (pairs > 1)}")
    if any("nan" in field.lower() for field in fields):
        raise line.error(
            "a rho of NaN is not supported (svm-train writes one when nu-SVC finds no margin, and "
            "its decision values are then NaN too; train again with another nu)"
        )
    infinite = {"inf": math.inf, "-inf": -math.inf}
    return np.array([infinite.get(field) or _numbers(line, [field], float)[0] for field in fields])


def _numbers(line: Line, fields: list[str], kind: type) -> list[Any]:
    try:
        values = [kind(field) for field in fields]
    except ValueError:
        values = [math.nan]
    limit = 2**31 if kind is int else math.inf
    if not all(-limit <= value < limit and value != -math.inf for value in values):
        raise line.error(f"expected {'32-bit integers' if kind is int else 'finite numbers'}")
    return values


def _support_vectors(
    header: _Header, lines: list[Line], total: int, count: int
) -> tuple[sp.csr_array, Array]:
    if len(lines) != total:
        last = lines[min(total, len(lines) - 1)] if lines else header.line("SV")
        raise last.error(f"the file has {len(lines)} support vectors, but total_sv is {total}")
    coefficients, features, entries, starts = [], [], [], [0]
    for line in lines:
        fields = line.text.split()
        pairs = [field.split(":") for field in fields[count:]]
        if len(fields) < count or any(len(pair) != 2 for pair in pairs):
            raise line.error(
                f"expected {count} coefficient{'s' * (count > 1)}, then feature:value pairs"
            )
        coefficients.append(_numbers(line, fields[:count], float))
        own = _numbers(line, [pair[0] for pair in pairs], int)
        if any(a >= b for a, b in zip([-1, *own], own, strict=False)):
            raise line.error("feature numbers must rise")
        features += own
        entries += _numbers(line, [pair[1] for pair in pairs], float)
        starts.append(len(features))
    shape = total, max(features, default=0) + 1
    vectors = sp.csr_array((np.array(entries, float), np.array(features, int), starts), shape)
    return vectors, np.array(coefficients).reshape(total, count).T.copy()


def _check_serial_numbers(header: _Header, lines: list[Line], vectors: sp.csr_array) -> None:
    for line, start, end in zip(lines, vectors.indptr, vectors.indptr[1:], strict=False):
        serial = vectors.data[start] if end == start + 1 and vectors.indices[start] == 0 else 0.0
        if not (1 <= serial < 2**31 and serial.is_integer()):
            raise header.line("kernel_type").error(
                f"with this kernel, line {line.number} must end with 0:n for a serial number n"
            )


def _may_be_cut(last: Line, vectors: sp.csr_array) -> bool:
    """Whether the last support vector could have lost some features, or some digits.

    Without a newline, it has all its features if every vector ends with the same one. Its last
    number is whole if a space follows, or if the file has no values but 1 and -1.
    """
    if last.ending == "\n":
        return False
    if vectors.shape[0] < 2 or not np.diff(vectors.indptr).all():
        return True
    final_features = vectors.indices[vectors.indptr[1:] - 1]
    has_all_features = (final_features == final_features[0]).all()
    has_all_digits = bool(last.ending) or (np.abs(vectors.data) == 1).all()
    return not (has_all_features and has_all_digits)
