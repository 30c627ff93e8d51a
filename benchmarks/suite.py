"""The rows of race.py's tables: which benchmark runs on which data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import field_benchmarks as fields
import kernel_benchmarks as matrices
import problems
from command_benchmarks import train_and_predict
from estimator_benchmarks import (
    grid_search,
    kernel_svm,
    linear_svm,
    nearest_neighbours,
    pca,
    probabilities,
    process,
    ridge,
    ridge_path,
)
from measurement import Settings, Stage
from problems import Split
from real_data import Folder

Load = Callable[[], Any]
# The peers' time grows faster than the data, and these sizes keep a whole run to minutes.
SVM_ROWS, SVM_QUERIES = 16_000, 2000


@dataclass(frozen=True)
class Row:
    group: str
    name: str  # on the command line
    title: str  # in the tables
    benchmark: Callable[[Settings, Any], Iterator[Stage]]
    load: Load


_svc = partial(kernel_svm, C=10)
_large_C_svc = partial(kernel_svm, C=100)
_polynomial_svc = partial(kernel_svm, C=1, kernel="poly", degree=3, coef0=1)
_text_svc = partial(kernel_svm, C=10, gamma=1.0)
_svr = partial(kernel_svm, estimator="SVR", C=1)


def _first(load: Callable[[], Split], rows: int = SVM_ROWS, queries: int = SVM_QUERIES) -> Load:
    return lambda: load().first(rows, queries)


def _small_rows(labelled: Load, measured: Load) -> list[Row]:
    return [
        Row("small", "small-svc", "`SVC` with one query", _svc, _first(labelled, 100, 1)),
        Row(
            "small",
            "small-gp",
            "Gaussian process with one query",
            partial(process, rows=20),
            _first(measured, 20, 1),
        ),
    ]


def _gram_rows(load: Load) -> list[Row]:
    return [
        *(
            Row("gram", f"gram{d}", "RBF matrix", matrices.rbf_matrix, partial(int, d))
            for d in (16, 784)
        ),
        Row("gram", "product", "RBF matrix times a vector", matrices.rbf_product, load),
        Row(
            "gram",
            "products",
            "RBF matrix times 300 vectors",
            partial(matrices.rbf_product, vectors=(300,)),
            _first(load, 8000),
        ),
    ]


def _structured_rows(strings: Load, graphs: Load) -> list[Row]:
    return [
        Row("structured", "spectrum", "`Spectrum`", matrices.spectrum, strings),
        Row("structured", "mismatch", "`Mismatch(10, 1)`", matrices.mismatch, strings),
        Row("structured", "subsequence", "`Subsequence`", matrices.subsequence, strings),
        Row("structured", "wl", "`WeisfeilerLehman`", matrices.weisfeiler_lehman, graphs),
        Row("structured", "shortest-path", "`ShortestPath`", matrices.shortest_paths, graphs),
    ]


def _domain_rows(bits: Load, aligned: Load, peaks: Load, series: Load) -> list[Row]:
    return [
        Row("domain", "tanimoto", "`Tanimoto`", fields.tanimoto, bits),
        Row("domain", "degree", "`WeightedDegree`", fields.weighted_degree, aligned),
        Row("domain", "gapped", "`GappedKmer`", fields.gapped_kmer, peaks),
        Row("domain", "alignment", "`GlobalAlignment`", fields.alignment, series),
    ]


def real_rows(folder: Folder) -> list[Row]:
    def labels(name: str) -> Load:
        return partial(folder.classification, name)

    def values(name: str) -> Load:
        return partial(folder.regression, name)

    magic, california, kin40k = labels("magic"), values("california"), values("kin40k")
    adult, banking = _first(folder.adult), _first(partial(folder.plain, "banking77"))
    reuters, usps = _first(folder.reuters), labels("usps")
    return [
        *(
            Row("svm", name, name, _svc, _first(labels(name)))
            for name in ("spam", "magic", "letter", "usps")
        ),
        Row("svm", "cod-rna", "cod-rna", _svc, _first(labels("cod_rna_std"))),
        Row("svm", "casp", "casp (`SVR`)", _svr, _first(values("casp"))),
        Row("svm", "fashion", "Fashion-MNIST", _svc, _first(folder.fashion, 5000)),
        Row("svm", "splice", "splice", _svc, folder.one_hot_dna),
        Row("svm", "higgs", "higgs (C = 100)", _large_C_svc, labels("higgs7500")),
        Row("sparse", "a9a", "a9a (sparse)", partial(kernel_svm, C=1, gamma=0.05), adult),
        Row("sparse", "r8", "Reuters R8 (sparse)", _text_svc, reuters),
        Row("classes", "banking77", "banking77 (77 classes)", _svc, banking),
        Row("classes", "usps-p", "usps (probabilities)", probabilities, _first(usps, 3000)),
        Row("linear", "a9a-linear", "a9a (linear)", linear_svm, folder.adult),
        Row("linear", "r8-linear", "Reuters R8 (linear)", linear_svm, reuters),
        *_small_rows(magic, kin40k),
        *_gram_rows(kin40k),
        Row("ridge", "kin40k", "`KernelRidge` on kin40k", partial(ridge, alpha=0.01), kin40k),
        Row("ridge", "ridge-path", "`KernelRidgeCV` of 20 alphas", ridge_path, california),
        Row("ridge", "pca", "`KernelPCA` on letter", pca, labels("letter")),
        Row("search", "grid", "`SVCCV` of 25 candidates", grid_search, magic),
        Row("search", "neighbours", "five neighbours on casp", nearest_neighbours, values("casp")),
        Row("gp", "kin40k-gp", "Gaussian process on kin40k", partial(process, rows=1000), kin40k),
        *_structured_rows(folder.dna, folder.molecules),
        *_domain_rows(folder.fingerprints, folder.dna, folder.peaks, folder.gestures),
        Row("commands", "a9a-commands", "the command line on a9a", train_and_predict, adult),
    ]


def generated_rows() -> list[Row]:
    cancer, digits = (partial(problems.bundled, name) for name in ("breast_cancer", "digits"))
    two = partial(problems.classification, 20_000)
    ten = partial(problems.classification, 8000, 200, 10)
    friedman = partial(problems.regression, 15_000)
    return [
        Row("svm", "cancer", "breast cancer", _svc, cancer),
        Row("svm", "digits", "digits", _svc, digits),
        Row("svm", "two", "two classes", _svc, two),
        Row("svm", "two-poly", "two classes (polynomial)", _polynomial_svc, two),
        Row("svm", "ten", "ten classes", _svc, ten),
        Row("svm", "friedman", "Friedman 1 (`SVR`)", _svr, friedman),
        Row("sparse", "documents", "documents (sparse)", _text_svc, problems.documents),
        Row("classes", "embeddings", "embeddings (60 classes)", _svc, problems.embeddings),
        Row(
            "classes",
            "embeddings-p",
            "embeddings (probabilities)",
            probabilities,
            problems.embeddings,
        ),
        Row("linear", "two-linear", "two classes (linear)", linear_svm, two),
        Row("linear", "documents-linear", "documents (linear)", linear_svm, problems.documents),
        *_small_rows(two, friedman),
        *_gram_rows(friedman),
        Row("ridge", "friedman-ridge", "`KernelRidge`", partial(ridge, alpha=0.1), friedman),
        Row("ridge", "ridge-path", "`KernelRidgeCV` of 20 alphas", ridge_path, friedman),
        Row("ridge", "pca", "`KernelPCA`", pca, two),
        Row("search", "grid", "`SVCCV` of 25 candidates", grid_search, two),
        Row("search", "neighbours", "five neighbours", nearest_neighbours, friedman),
        Row("gp", "friedman-gp", "Gaussian process", partial(process, rows=1000), friedman),
        *_structured_rows(problems.dna, problems.trees),
        *_domain_rows(problems.fingerprints, problems.dna, problems.dna, problems.random_walks),
    ]
