"""Model files, written from docs/format.md."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
from reference.container import require

TYPES = {"U8": "u1", "I16": "<i2", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}


def find_model(model_hash, model_files):
    """The arrays, by name, of the one among these paths that a stream names."""
    for path in model_files:
        if hash_of(path) == model_hash:
            return read_arrays(Path(path).read_bytes())
    raise ValueError("no model has the stream's hash")


@cache
def hash_of(path):
    return hashlib.sha256(Path(path).read_bytes()).digest()[:6]


def read_arrays(data):
    body = 8 + int.from_bytes(data[:8], "little")
    arrays, digest = {}, hashlib.sha256()
    for name, entry in sorted(json.loads(data[8:body]).items()):
        start, end = entry["data_offsets"]
        content = data[body + start : body + end]
        arrays[name] = np.frombuffer(content, TYPES[entry["dtype"]]).reshape(entry["shape"])
        if name != "checksum":
            digest.update(name.encode() + content)
    require(arrays["version"] <= 2 and arrays.get("generation", 1) <= 2, "a later model")
    require(arrays["checksum"] == int.from_bytes(digest.digest()[:6], "big"), "damaged model")
    return arrays
