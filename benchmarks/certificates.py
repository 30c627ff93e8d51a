"""Print the table of docs/bounds.md: each certificate's bounds beside the error on a test set.

The folder is the one that real_data.py describes. These files in it are read too: sonar.npz,
shuttle.npz and satellite.npz; w8a.gz, heart_scale and svmguide1 in LIBSVM's format; sms_spam.tsv.gz
and scop_1.1_train.tsv.gz; and graphs/MUTAG. A data set whose files are missing is left out. Nothing
here depends on timing.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from problems import Split
from real_data import Folder
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import HashingVectorizer
from tables import header, line

import kernelcore as kc
from kernelcore.kernels import RBF, Kernel, Spectrum, WeisfeilerLehman

THEOREMS = ("sample compression", "PAC-Bayes", "margin")


class Sets(Folder):
    def libsvm(self, name: str) -> Split:
        return Split.of(*load_svmlight_file(self.path / name))

    def dense_libsvm(self, name: str) -> Split:
        X, y = load_svmlight_file(self.path / name)
        return Split.of(X.toarray(), y).standardised()

    def word_counts(self, name: str) -> Split:
        texts, y = self._texts(name)
        return Split.of(HashingVectorizer(alternate_sign=False).transform(texts), y)

    def strings(self, name: str) -> Split:
        texts, y = self._texts(name)
        return Split.of(np.array([text.upper() for text in texts], dtype=object), y)

    def graphs(self, name: str) -> Split:
        graphs, y = kc.io.read_tu(self.path / "graphs" / name)
        return Split.of(np.fromiter(graphs, dtype=object), y)


def cases(sets: Sets) -> dict[str, tuple[Callable[[], Split], Kernel]]:
    tables = ("shuttle", "satellite", "usps", "sonar")
    on_graphs = WeisfeilerLehman().normalized()
    return {
        **{name: (partial(sets.classification, name), RBF()) for name in tables},
        "higgs": (partial(sets.classification, "higgs7500"), RBF()),
        "a9a": (partial(sets.libsvm, "a9a.gz"), RBF()),
        "w8a": (partial(sets.libsvm, "w8a.gz"), RBF()),
        "heart": (partial(sets.libsvm, "heart_scale"), RBF()),
        "svmguide1": (partial(sets.dense_libsvm, "svmguide1"), RBF()),
        "Reuters R8": (partial(sets.word_counts, "r8_train"), RBF(gamma=1)),
        "SMS spam": (partial(sets.word_counts, "sms_spam"), RBF(gamma=1)),
        "splice": (partial(sets.strings, "splice"), Spectrum(k=6).normalized()),
        "SCOP 1.1": (partial(sets.strings, "scop_1.1_train"), Spectrum().normalized()),
        "MUTAG": (partial(sets.graphs, "MUTAG"), on_graphs),
        "NCI1": (partial(sets.graphs, "NCI1"), on_graphs),
    }


def cells(data: Split, kernel: Kernel) -> list[str]:
    model = kc.SVC(C=10, kernel=kernel).fit(data.X, data.y)
    certificate = kc.bounds.certify(model, data.X, data.y)
    # The margin bound's name ends with its form, as in "margin, radius form".
    bounds = {each.name.partition(",")[0]: each.value for each in certificate.bounds}
    held_out = kc.bounds.certify(model, data.X_test, data.y_test, held_out=True)
    return [
        f"{len(data.y):,}",
        f"{1 - model.score(data.X_test, data.y_test):.3f}",
        *(f"{bounds[name]:.3f}" if name in bounds else "-" for name in THEOREMS),
        f"{held_out.error_bound:.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="data sets; all when none is named")
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    arguments = parser.parse_args()
    known = cases(Sets(arguments.data))
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no data set {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    print(header("data", "m", "test error", "compression", "PAC-Bayes", "margin", "held-out"))
    for name in arguments.names or known:
        load, kernel = known[name]
        try:
            data = load()
        except FileNotFoundError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
            continue
        title = name if repr(kernel) == "RBF()" else f"{name}, `{kernel}`"
        print(line(title, *cells(data, kernel)), flush=True)


if __name__ == "__main__":
    main()
