"""Model files, written from docs/format.md."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from reference.container import require

TYPES = {"U8": "u1", "I16": "<i2", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}

Arrays = dict[str, Any]  # a model's, by name


def find_model(model_hash: bytes, model_files: Iterable[Path]) -> Arrays:
    """The arrays, by name, of the one among these paths that a stream names."""
    problem = "which was not found; name the folder of its .fxm file with --models"
    for path in model_files:
        if hash_of(path) == model_hash:
            return read_arrays(Path(path).read_bytes())
        if model_hash.hex() in Path(path).name:
            problem = f"but its copy {path} is damaged"
    raise ValueError(f"the stream needs model {model_hash.hex()}, {problem}")


@cache
def hash_of(path: Path) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()[:6]


def read_arrays(data: bytes) -> Arrays:
    body = 8 + int.from_bytes(data[:8], "little")
    arrays, digest = {}, hashlib.sha256()
    entries = json.loads(data[8:body])
    entries.pop("__metadata__", None)  # which safetensors allows, and is no array
    for name, entry in sorted(entries.items()):
        start, end = entry["data_offsets"]
        content = data[body + start : body + end]
        arrays[name] = np.frombuffer(content, TYPES[entry["dtype"]]).reshape(entry["shape"])
        if name != "checksum":
            digest.update(name.encode() + content)
    require(
        arrays["version"] <= 2 and arrays.get("generation", 1) <= 2,
        "the model needs a later decoder",
    )
    require(
        arrays["checksum"] == int.from_bytes(digest.digest()[:6], "big"), "the model is damaged"
    )
    return arrays
