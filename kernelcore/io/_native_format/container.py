"""The layout of a saved model's file: a header, JSON, the bytes of its arrays, and a checksum.

docs/saved-models.md describes it. Every later version must still read what this one writes.
"""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any

from kernelcore._files.atomic import write_atomically
from kernelcore._persistence.migrations import VERSION, require_readable
from kernelcore.io._native_format.decoding import Decoder
from kernelcore.io._native_format.encoding import Encoder, is_model

_MAGIC = b"\x89KCORE\r\n"
# The header holds the magic bytes, the format version, and the sizes of the JSON and of the arrays.
_HEADER = struct.Struct("<8sIQQ")
_CHECKSUM = struct.Struct("<I")
# Decoding raises these for a document that does not have the form that `save` writes.
_MALFORMED = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator or a kernel of this library to one file.

    The file holds arrays and JSON, with a format version and a checksum, and no code. `load` gives
    back a model with the same predictions, in this and every later version of kernelcore.

    Parameters
    ----------
    model : estimator or Kernel
        An estimator, fitted or not, or a kernel of this library. It must hold no Python function,
        except the `transform` method of a fitted kernelcore estimator. For other models, such as
        pipelines and your own subclasses, use pickle or joblib.
    path : str or path-like
        The file to write. An existing file is replaced atomically, so that it holds either its old
        content or all of the new. A pipe or a device is written to directly.

    Raises
    ------
    ValueError
        If `model` is not of one of this library's classes, or holds a Python function or another
        object that the format cannot store.
    OSError
        If the file cannot be written, or exists without write permission.

    See Also
    --------
    load : Reads the file.
    write_libsvm_model : Writes an SVM in LIBSVM's format.

    Notes
    -----
    Some values within a model come back in another form: a NetworkX graph as a pair
    `(adjacency, labels)`, a `range` as a list, and a DataFrame without its index. Requests for
    scikit-learn's metadata routing are not saved.

    Examples
    --------
    >>> import kernelcore as kc
    >>> kc.save(kc.SVC().fit([[0], [1]], ["no", "yes"]), "model.kc")
    >>> kc.load("model.kc").predict([[1]]).tolist()
    ['yes']
    """
    if not is_model(model):
        raise ValueError(
            "save takes a kernelcore estimator or kernel, then a path; got "
            f"{type(model).__name__}. Use pickle or joblib for pipelines and for classes of your "
            "own."
        )
    encoder = Encoder()
    document = json.dumps(encoder.encode(model, type(model).__name__), allow_nan=False).encode()
    header = _HEADER.pack(_MAGIC, VERSION, len(document), sum(map(len, encoder.buffers)))
    chunks: list[bytes | memoryview] = [header, document, *encoder.buffers]
    checksum = 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
    write_atomically(path, [*chunks, _CHECKSUM.pack(checksum)])


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator or a kernel from a file that `save` wrote.

    Unlike unpickling, this runs no code from the file, and it needs memory only in proportion to
    the file's size. Files from all earlier versions of kernelcore can be read.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    estimator or Kernel
        The saved object, which is fitted if it was fitted when it was saved.

    Raises
    ------
    ValueError
        If the file was not written by `save`, is truncated or otherwise damaged, holds arrays that
        do not fit together, or has the format of a newer kernelcore.
    OSError
        If the file cannot be read.
    ModuleNotFoundError
        If the model holds a DataFrame and pandas is not installed.

    See Also
    --------
    save : Writes the file.
    read_libsvm_model : Reads an SVM in LIBSVM's format.

    Examples
    --------
    >>> import kernelcore as kc
    >>> kc.save(kc.kernels.RBF(gamma=0.5), "kernel.kc")
    >>> kc.load("kernel.kc")
    RBF(gamma=0.5)
    """
    with Path(path).open("rb") as file:
        header = file.read(_HEADER.size)
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise ValueError(
                f"{path} is not a kernelcore model: it is a foreign file, not written by save."
            )
        if len(header) < _HEADER.size:
            raise ValueError(f"{path} is truncated: it ends after {len(header)} bytes.")
        _, version, document_size, array_size = _HEADER.unpack(header)
        require_readable(version, path)
        body = memoryview(file.read())
    end = document_size + array_size
    if (n_missing := end + _CHECKSUM.size - len(body)) > 0:
        raise ValueError(f"{path} is truncated: {n_missing} bytes are missing.")
    if body[end:] != _CHECKSUM.pack(zlib.crc32(body[:end], zlib.crc32(header))):
        raise ValueError(f"{path} is damaged: its checksum does not match.")
    try:
        decoder = Decoder(body[document_size:end], version)
        model = decoder.decode(json.loads(bytes(body[:document_size])))
    except _MALFORMED as error:
        raise ValueError(f"{path} is damaged or from a newer kernelcore: {error}") from error
    if not is_model(model):
        raise ValueError(f"{path} is damaged: it holds no model.")
    return model
