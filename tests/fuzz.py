"""The file readers on any bytes: each must give a result or a ValueError.

tests/io/test_fuzzing.py feeds them from Hypothesis. Run as a program, this feeds one from Atheris:

    python tests/fuzz.py saved|libsvm|data|tu WORK_FOLDER [libFuzzer's options]
"""

import contextlib
import struct
import sys
import tempfile
import warnings
from pathlib import Path

from saved_models import FIXTURES, X, file_of, y

import kernelcore as kc
from kernelcore._files.rows import Rows, read_data_chunks

# One string of bytes stands for several parts, with this between them.
GAP = b"\0"
TU_KINDS = ["A", "graph_indicator", "graph_labels", "node_labels", "graph_attributes"]


def read_saved(content, folder):
    """The JSON and the arrays get a true header and checksum, or nothing would get past those."""
    text, _, arrays = content.partition(GAP)
    (folder / "model").write_bytes(file_of(text, arrays))
    return kc.load(folder / "model")


def read_libsvm(content, folder):
    (folder / "model").write_bytes(content)
    return kc.io.read_libsvm_model(folder / "model")


def read_data(content, folder):
    (folder / "data").write_bytes(content)
    return Rows.concatenate(list(read_data_chunks(folder / "data")))


def read_tu(content, folder):
    for path in folder.glob("TOY_*"):
        path.unlink()
    for kind, text in zip(TU_KINDS, content.split(GAP), strict=False):
        if text:
            (folder / f"TOY_{kind}.txt").write_bytes(text)
    return kc.io.read_tu(folder)


def saved_seeds():
    for path in sorted(FIXTURES.glob("*.kc")):
        content = path.read_bytes()
        end = 28 + struct.unpack("<Q", content[12:20])[0]
        yield content[28:end] + GAP + content[end:-4]


def libsvm_seeds():
    svms = kc.SVC(probability=True, random_state=0), kc.NuSVR(kernel="poly"), kc.OneClassSVM()
    with tempfile.TemporaryDirectory() as folder:
        for svm in svms:
            kc.io.write_libsvm_model(svm.fit(X[:9].round(1), y[:9]), Path(folder, "model"))
            yield Path(folder, "model").read_bytes()


def data_seeds():
    yield b"+1 1:0.5 3:-2e3 # a comment\r\n\n-1 0:1 2147483647:7\n2.5\n"


def tu_seeds():
    graphs = [b"1, 2\n2, 1\n3, 4\n4, 5\n", b"1\n1\n2\n2\n2\n3\n"]
    yield GAP.join([*graphs, b"1\n-1\n1\n", b"0\n7\n0\n1\n2\n5\n"])
    yield GAP.join([*graphs, b"", b"0 1\n" * 6, b"0.5, 1\n1e3, 2\n2, 3\n"])


READERS = {
    "saved": (read_saved, saved_seeds),
    "libsvm": (read_libsvm, libsvm_seeds),
    "data": (read_data, data_seeds),
    "tu": (read_tu, tu_seeds),
}


def main(name, work, *options):
    import atheris

    read, seeds = READERS[name]
    corpus = Path(work, name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    packages = "kernelcore.io.", "kernelcore._files."
    for module in [m for key, m in sys.modules.items() if key.startswith(packages)]:
        own = [v for v in vars(module).values() if getattr(v, "__module__", "") == module.__name__]
        for value in own:
            for function in vars(value).values() if isinstance(value, type) else [value]:
                if hasattr(function, "__code__"):
                    atheris.instrument_func(function)
    warnings.simplefilter("ignore")
    caps = ["-timeout=5", "-rss_limit_mb=1000", f"-artifact_prefix={work}/{name}-"]
    with tempfile.TemporaryDirectory() as folder:

        def one(content):
            with contextlib.suppress(ValueError):
                read(content, Path(folder))

        atheris.Setup([sys.argv[0], *caps, *options, str(corpus)], one)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
