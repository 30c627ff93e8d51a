"""Parsing and formatting of LIBSVM model files.

A file has header lines "key values", then the line "SV", then one line for each support vector.
"""

import contextlib
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._files.lines import Line, read_lines
from kernelcore._files.rows import Rows, format_rows
from kernelcore._validation.types import Array

_CLASSIFIERS, _NON_CLASSIFIERS = ("c_svc", "nu_svc"), ("one_class", "epsilon_svr", "nu_svr")
N_DENSITY_MARKS = 10
_KERNEL_PARAMETERS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
_MAX_INT, _MAX = 2**31 - 1, sys.float_info.max
# The keys of numbers, each with the type, the least and the greatest of its values. svm-train
# writes an infinite rho for a class of weight 0, and for a one-class SVM with nu = 1.
_NUMBERS: dict[str, tuple[type, float, float]] = {
    **dict.fromkeys(("degree", "total_sv", "nr_sv"), (int, 0, _MAX_INT)),
    **dict.fromkeys(("coef0", "probA", "probB", "prob_density_marks"), (float, -_MAX, _MAX)),
    "gamma": (float, 0, _MAX),
    "nr_class": (int, 1, _MAX_INT),
    "label": (int, -_MAX_INT - 1, _MAX_INT),
    "rho": (float, -math.inf, math.inf),
}


@dataclass(frozen=True)
class ModelFile:
    """The content of a model file, in the file's own order of classes and numbering of features.

    `dual_coef` is LIBSVM's sv_coef, and `n_support` is its nr_sv. With a precomputed kernel, each
    vector has only the feature 0, whose value is the serial number of the training sample. A
    regressor's `probA` is the scale of its Laplace noise. `density_marks` give the probabilities of
    a one-class SVM.
    """

    svm_type: str
    kernel_type: str
    kernel_parameters: dict[str, Any]
    vectors: sp.csr_array
    dual_coef: Array
    rho: Array
    n_support: Array
    labels: Array | None = None
    probA: Array | None = None
    probB: Array | None = None
    density_marks: Array | None = None

    @property
    def has_probabilities(self) -> bool:
        return self.probA is not None or self.density_marks is not None


def format_model(model: ModelFile) -> Iterator[bytes]:
    yield "".join(f"{line}\n" for line in _header_lines(model)).encode()
    vectors = model.vectors
    yield from format_rows(model.dual_coef.T, vectors.indptr, vectors.indices, vectors.data)


def _header_lines(model: ModelFile) -> Iterator[str]:
    yield f"svm_type {model.svm_type}"
    yield f"kernel_type {model.kernel_type}"
    for key in _KERNEL_PARAMETERS[model.kernel_type]:
        value = model.kernel_parameters[key]
        yield f"{key} {int(value) if key == 'degree' else value!r}"
    yield f"nr_class {len(model.dual_coef) + 1}"
    yield f"total_sv {model.vectors.shape[0]}"
    lists = {
        "rho": model.rho,
        "label": model.labels,
        "probA": model.probA,
        "probB": model.probB,
        "prob_density_marks": model.density_marks,
        "nr_sv": None if model.labels is None else model.n_support,
    }
    for key, values in lists.items():
        if values is not None:
            yield " ".join([key, *map(repr, values.tolist())])
    yield "SV"


def parse_model(path: Path) -> ModelFile:
    lines = read_lines(path, comments=True, terminated=True)
    header = _Header(path, lines)
    svm_type = header.word("svm_type", _CLASSIFIERS + _NON_CLASSIFIERS)
    kernel_type = header.word("kernel_type", tuple(_KERNEL_PARAMETERS))
    kernel_parameters = {key: header.number(key) for key in _KERNEL_PARAMETERS[kernel_type]}
    n_classes, total_sv = header.number("nr_class"), header.number("total_sv")
    if svm_type in _NON_CLASSIFIERS and n_classes != 2:
        raise header.line("nr_class").error(f"{svm_type} needs nr_class 2")
    n_pairs = math.comb(n_classes, 2)
    if "nan" in header.line("rho").text.lower():
        raise header.line("rho").error(
            "a rho of NaN is not supported (svm-train writes one when nu-SVC finds no margin, and "
            "its decision values are then NaN too; train again with another nu)"
        )
    rho = header.numbers("rho", n_pairs)
    body = lines[len(header.lines) :]
    vectors, dual_coef = _parse_support_vectors(header, body, total_sv, n_classes - 1)
    if kernel_type == "precomputed":
        _check_serial_numbers(header, body, vectors)
    content = svm_type, kernel_type, kernel_parameters, vectors, dual_coef, rho
    if svm_type == "one_class":
        return ModelFile(*content, np.array([total_sv]), density_marks=_parse_marks(header))
    if svm_type in _NON_CLASSIFIERS:
        noise_scale = header.numbers("probA", 1) if "probA" in header.lines else None
        return ModelFile(*content, np.array([total_sv]), probA=noise_scale)

    labels, n_support = header.numbers("label", n_classes), header.numbers("nr_sv", n_classes)
    if len(set(labels)) < n_classes:
        raise header.line("label").error("a label is repeated")
    if n_support.sum() != total_sv:
        raise header.line("nr_sv").error(f"these do not add up to total_sv, {total_sv}")
    if "probA" not in header.lines and "probB" not in header.lines:
        return ModelFile(*content, n_support, labels)
    if np.isinf(rho).any():
        raise header.line("rho").error(
            "probabilities with an infinite rho are undefined, and not supported (remove the lines "
            "probA and probB, or train with no class weight of zero)"
        )
    A, B = header.numbers("probA", n_pairs), header.numbers("probB", n_pairs)
    return ModelFile(*content, n_support, labels, A, B)


class _Header:
    """The lines of a model file up to "SV", by their key."""

    def __init__(self, path: Path, lines: list[Line]) -> None:
        self.lines: dict[str, Line] = {}
        for line in lines:
            key = line.text.split()[0]
            if key not in (*_NUMBERS, "svm_type", "kernel_type", "SV"):
                raise line.error("expected a key of a LIBSVM model")
            if key in self.lines:
                raise line.error("this key is repeated")
            self.lines[key] = line
            if key == "SV":
                return
        last = lines[-1].number if lines else 1
        raise ValueError(f"{path}, line {last}: the file ends before its line 'SV'.")

    def line(self, key: str) -> Line:
        if key not in self.lines:
            raise self.lines["SV"].error(f"the header ends without '{key}'")
        return self.lines[key]

    def word(self, key: str, choices: tuple[str, ...]) -> str:
        word = " ".join(self.line(key).text.split()[1:])
        if word not in choices:
            raise self.line(key).error(f"expected one of {', '.join(choices)}")
        return word

    def number(self, key: str) -> Any:
        return self.numbers(key, 1).item()

    def numbers(self, key: str, count: int) -> Array:
        line, (kind, least, greatest) = self.line(key), _NUMBERS[key]
        with contextlib.suppress(ValueError):
            values = [kind(field) for field in line.text.split()[1:]]
            if len(values) == count and all(least <= value <= greatest for value in values):
                return np.array(values, kind)
        name = "32-bit integers" if kind is int else "finite numbers"
        limit = f" >= {least}" if least >= 0 else ""
        raise line.error(f"expected {count} value{'s' * (count > 1)} ({name}{limit})")


def _parse_marks(header: _Header) -> Array | None:
    if "prob_density_marks" not in header.lines:
        return None
    marks = header.numbers("prob_density_marks", N_DENSITY_MARKS)
    if (marks[1:] < marks[:-1]).any():
        raise header.line("prob_density_marks").error("the marks must not decrease")
    return marks


def _parse_support_vectors(
    header: _Header, lines: list[Line], total_sv: int, n_coef: int
) -> tuple[sp.csr_array, Array]:
    """Return the support vectors, and their coefficients with shape (n_coef, total_sv)."""
    if len(lines) != total_sv:
        last = lines[min(total_sv, len(lines) - 1)] if lines else header.line("SV")
        raise last.error(f"the file has {len(lines)} support vectors, but total_sv is {total_sv}")
    # Blank lines are put back, so that an error gives the right line number.
    sv_line = header.line("SV")
    gaps = np.diff([line.number for line in (sv_line, *lines)])
    text = "".join("\n" * gap + line.text for gap, line in zip(gaps, lines, strict=True))
    name = f"{n_coef} coefficient{'s' * (n_coef != 1)}"
    rows = Rows.parse(sv_line.path, text, sv_line.number, n_coef, name)
    rows.require(np.asarray(np.isfinite(rows.leading).all(axis=1)), "a coefficient is not finite")
    vectors = sp.csr_array((rows.values, rows.indices, rows.indptr), (total_sv, rows.max_index + 1))
    return vectors, rows.leading.T.copy()


def _check_serial_numbers(header: _Header, lines: list[Line], vectors: sp.csr_array) -> None:
    for line, start, end in zip(lines, vectors.indptr, vectors.indptr[1:], strict=False):
        serial = vectors.data[start] if end == start + 1 and vectors.indices[start] == 0 else 0.0
        if not (1 <= serial < 2**31 and serial.is_integer()):
            raise header.line("kernel_type").error(
                f"with this kernel, line {line.number} must end with 0:n for a serial number n"
            )
