"""Public data sets, read from a folder.

NAME.npz, with the arrays X and y:
    spam, magic, letter, casp: the UCI repository's sets.
    higgs7500: 7,500 rows of UCI's HIGGS.
    usps, cod_rna_std (cod-rna), california (StatLib's housing data), kin40k.
    flights: eight numeric columns of nycflights13; y is the arrival delay in minutes.
    banking77: PolyAI's questions, embedded by all-MiniLM-L6-v2 and scaled to unit length.
    hiv: MoleculeNet's set, as Morgan fingerprints of radius 2 whose 2,048 bits are packed in bytes.
    gunpoint: from the UCR archive, with its test series as X_test.
NAME.tsv.gz, with a label, a tab and a text on each line:
    splice: UCI's splice junctions. r8_train, r8_test: the R8 part of Reuters-21578.
    nfe2_train: ENCODE's NFE2 peaks and their background, from LS-GKM's tests.
a9a.gz, a9a.t.gz: in LIBSVM's format.
graphs/NCI1: in the TU format.
fashion-mnist: Fashion-MNIST's four files, unless Debian's dataset-fashion-mnist is installed.
"""

import gzip
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from problems import Graph, Split
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale

import kernelcore as kc

SYSTEM_DATA = Path("/usr/share/datasets")


class Folder:
    """Each method raises FileNotFoundError if the folder lacks its files."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def plain(self, name: str) -> Split:
        return Split.of(*self._arrays(name))

    def classification(self, name: str) -> Split:
        return self.plain(name).standardised()

    def regression(self, name: str) -> Split:
        X, y = self._arrays(name)
        return Split.of(X, scale(y.astype(float))).standardised()

    def late_flights(self) -> Split:
        X, minutes_late = self._arrays("flights")
        return Split.of(X, minutes_late > 15).standardised()

    def one_hot_dna(self) -> Split:
        sequences, y = self._texts("splice")
        letters = np.array([list(sequence) for sequence in sequences])
        X = (letters[:, :, None] == np.array(list("ACGT"))).reshape(len(y), -1)
        return Split.of(scale(X.astype(float)), y, training_rows=2500)

    def fashion(self) -> Split:
        """The 60,000 training and 10,000 test images, as float32 in [0, 1]."""
        folder = self.path / "fashion-mnist"
        folder = folder if folder.is_dir() else SYSTEM_DATA / folder.name

        def read(name: str, header_bytes: int) -> NDArray:
            with gzip.open(folder / f"{name}-ubyte.gz") as file:
                return np.frombuffer(file.read(), np.uint8)[header_bytes:]

        def part(name: str) -> tuple[NDArray, NDArray]:
            images = read(f"{name}-images-idx3", 16).reshape(-1, 28 * 28)
            return images / np.float32(255), read(f"{name}-labels-idx1", 8)

        return Split(*part("train"), *part("t10k"))

    def adult(self) -> Split:
        def part(name: str) -> tuple[sp.csr_matrix, NDArray]:
            X, y = load_svmlight_file(self.path / name, n_features=123)
            # scikit-learn's SVMs take only 32-bit indices.
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
            return X, y

        return Split(*part("a9a.gz"), *part("a9a.t.gz"))

    def reuters(self) -> Split:
        (texts, y), (test_texts, y_test) = self._texts("r8_train"), self._texts("r8_test")
        vectoriser = TfidfVectorizer()
        return Split(vectoriser.fit_transform(texts), y, vectoriser.transform(test_texts), y_test)

    def dna(self) -> list[str]:
        return self._texts("splice")[0]

    def peaks(self) -> list[str]:
        return self._texts("nfe2_train")[0]

    def fingerprints(self) -> NDArray:
        return np.unpackbits(self._arrays("hiv")[0][::5], axis=1)

    def gestures(self) -> NDArray:
        with np.load(self.path / "gunpoint.npz") as file:
            return file["X_test"].astype(float)

    def molecules(self) -> list[Graph]:
        return kc.io.read_tu(self.path / "graphs" / "NCI1")[0]

    def _arrays(self, name: str) -> tuple[NDArray, NDArray]:
        with np.load(self.path / f"{name}.npz") as file:
            return file["X"], file["y"]

    def _texts(self, name: str) -> tuple[list[str], NDArray]:
        with gzip.open(self.path / f"{name}.tsv.gz", "rt", encoding="utf-8") as file:
            parts = [line.removesuffix("\n").partition("\t") for line in file]
        labels = np.unique([label for label, _, _ in parts], return_inverse=True)[1]
        return [text for _, _, text in parts], labels
