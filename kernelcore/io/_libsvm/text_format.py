"""Parsing and formatting of LIBSVM model files.

A file has header lines "key values", then the line "SV", then one line for each support vector.
"""

import math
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
_HEADER_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv", "SV"),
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
    n_support = None if model.labels is None else model.n_support
    lists = {
        "rho": model.rho,
        "label": model.labels,
        "probA": model.probA,
        "probB": model.probB,
        "prob_density_marks": model.density_marks,
        "nr_sv": n_support,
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
    kernel_parameters = {
        key: header.numbers(
            key, int if key == "degree" else float, 1, -math.inf if key == "coef0" else 0
        ).item()
        for key in _KERNEL_PARAMETERS[kernel_type]
    }
    n_classes = header.numbers("nr_class", int, 1, 1).item()
    total_sv = header.numbers("total_sv", int, 1, 0).item()
    if svm_type in _NON_CLASSIFIERS and n_classes != 2:
        raise header.line("nr_class").error(f"{svm_type} needs nr_class 2")
    n_pairs = math.comb(n_classes, 2)
    rho = _parse_rho(header, n_pairs)
    body = lines[len(header.lines) :]
    vectors, dual_coef = _parse_support_vectors(header, body, total_sv, n_classes - 1)
    if kernel_type == "precomputed":
        _check_serial_numbers(header, body, vectors)
    content = svm_type, kernel_type, kernel_parameters, vectors, dual_coef, rho
    if svm_type == "one_class":
        return ModelFile(*content, np.array([total_sv]), density_marks=_parse_marks(header))
    if svm_type in _NON_CLASSIFIERS:
        noise_scale = header.numbers("probA", float, 1) if "probA" in header.lines else None
        return ModelFile(*content, np.array([total_sv]), probA=noise_scale)

    labels = header.numbers("label", int, n_classes)
    n_support = header.numbers("nr_sv", int, n_classes, 0)
    if len(set(labels)) < n_classes:
        raise header.line("label").error("a label is repeated")
    if n_support.sum() != total_sv:
        raise header.line("nr_sv").error(f"these do not add up to total_sv, {total_sv}")
    has_probabilities = "probA" in header.lines or "probB" in header.lines
    if has_probabilities and np.isinf(rho).any():
        raise header.line("rho").error(
            "probabilities with an infinite rho are undefined, and not supported (remove the lines "
            "probA and probB, or train with no class weight of zero)"
        )
    A, B = (
        header.numbers(key, float, n_pairs) if has_probabilities else None
        for key in ("probA", "probB")
    )
    return ModelFile(*content, n_support, labels, A, B)


class _Header:
    """The lines of a model file up to "SV", by their key."""

    def __init__(self, path: Path, lines: list[Line]) -> None:
        self.lines: dict[str, Line] = {}
        for line in lines:
            key = line.text.split()[0]
            if key not in _HEADER_KEYS or key in self.lines:
                raise line.error(
                    "this key is repeated"
                    if key in _HEADER_KEYS
                    else "expected a key of a LIBSVM model"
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

    def numbers(self, key: str, kind: type, count: int, minimum: float = -math.inf) -> Array:
        line = self.line(key)
        values = _parse_numbers(line, line.text.split()[1:], kind)
        if len(values) != count or any(value < minimum for value in values):
            raise line.error(
                f"expected {count} value{'s' * (count > 1)}"
                + f" >= {minimum}" * (minimum > -math.inf)
            )
        return np.array(values, kind)


def _parse_rho(header: _Header, n_pairs: int) -> Array:
    """Parse rho, which may be infinite.

    svm-train writes an infinite rho for a class of weight 0, and for a one-class SVM with nu = 1.
    """
    line = header.line("rho")
    fields = line.text.split()[1:]
    if len(fields) != n_pairs:
        raise line.error(f"expected {n_pairs} value{'s' * (n_pairs > 1)}")
    if any("nan" in field.lower() for field in fields):
        raise line.error(
            "a rho of NaN is not supported (svm-train writes one when nu-SVC finds no margin, and "
            "its decision values are then NaN too; train again with another nu)"
        )
    infinite = {"inf": math.inf, "-inf": -math.inf}
    return np.array(
        [infinite.get(field) or _parse_numbers(line, [field], float)[0] for field in fields]
    )


def _parse_marks(header: _Header) -> Array | None:
    if "prob_density_marks" not in header.lines:
        return None
    marks = header.numbers("prob_density_marks", float, N_DENSITY_MARKS)
    if (marks[1:] < marks[:-1]).any():
        raise header.line("prob_density_marks").error("the marks must not decrease")
    return marks


def _parse_numbers(line: Line, fields: list[str], kind: type) -> list[Any]:
    try:
        values = [kind(field) for field in fields]
    except ValueError:
        values = [math.nan]
    limit = 2**31 if kind is int else math.inf
    if not all(-limit <= value < limit and value != -math.inf for value in values):
        raise line.error(f"expected {'32-bit integers' if kind is int else 'finite numbers'}")
    return values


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
