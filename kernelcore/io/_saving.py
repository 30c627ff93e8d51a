"""The file of a saved model: a header, JSON, the bytes of its arrays, and a checksum.

docs/saved-models.md describes it. Every later version must still read what this one writes.
"""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any

from kernelcore._migrations import VERSION
from kernelcore._state import require_readable
from kernelcore.io._atomic import write_atomically
from kernelcore.io._decoding import Decoder
from kernelcore.io._encoding import Encoder, is_model

_MAGIC = b"\x89KCORE\r\n"
# The magic, the version, and the sizes of the JSON and of the arrays.
_HEADER = struct.Struct("<8sIQQ")
_CHECKSUM = struct.Struct("<I")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a kernelcore estimator or kernel, fitted or not, to one file, atomically.

    The file holds arrays and JSON, and no code. So a model that holds a Python function is refused,
    unless that is the `transform` of a fitted kernelcore estimator.
    """
    if not is_model(model):
        raise ValueError(
            "save takes a kernelcore estimator or kernel, then a path; got "
            f"{type(model).__name__}. Use pickle or joblib for pipelines and for classes of your "
            "own."
        )
    encoder = Encoder()
    text = json.dumps(encoder.encode(model, type(model).__name__), allow_nan=False).encode()
    pieces: list[bytes | memoryview] = [
        _HEADER.pack(_MAGIC, VERSION, len(text), sum(map(len, encoder.buffers))),
        text,
        *encoder.buffers,
    ]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    write_atomically(path, [*pieces, _CHECKSUM.pack(checksum)])


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. It runs no code, and needs memory in proportion to the file.

    A file that is damaged, or whose arrays do not fit together, gives a `ValueError`.
    """
    with Path(path).open("rb") as file:
        header = file.read(_HEADER.size)
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise ValueError(
                f"{path} is not a kernelcore model: it is a foreign file, not written by save."
            )
        if len(header) < _HEADER.size:
            raise ValueError(f"{path} is truncated: it ends after {len(header)} bytes.")
        _, version, text_size, array_size = _HEADER.unpack(header)
        require_readable(version, path)
        body = memoryview(file.read())
    end = text_size + array_size
    if len(body) < end + _CHECKSUM.size:
        raise ValueError(
            f"{path} is truncated: {end + _CHECKSUM.size - len(body)} bytes are missing."
        )
    if body[end:] != _CHECKSUM.pack(zlib.crc32(body[:end], zlib.crc32(header))):
        raise ValueError(f"{path} is damaged: its checksum does not match.")
    try:
        decoder = Decoder(body[text_size:end], version)
        model = decoder.decode(json.loads(bytes(body[:text_size])))
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ValueError(f"{path} is damaged or from a newer kernelcore: {error}") from error
    if not is_model(model):
        raise ValueError(f"{path} is damaged: it holds no model.")
    return model
