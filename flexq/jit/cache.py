"""The kernel cache: one file for each piece of machine code, a SHA-256 and the data it covers.

Any trouble here only means compiling again.
"""

import hashlib
import os
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy
import platformdirs

_PACKAGE = Path(__file__).parent.parent
_COMPILED = ("bitstream", "codec", "jit", "quantization", "vectors")
_DIGEST_BYTES = 32
_NO_SOURCE = "sourceless_"


def _fingerprint() -> str:
    """A hash of the source that kernels can reach, as they hold other modules' constants."""
    digest = hashlib.sha256()
    for name in _COMPILED:
        for path in sorted((_PACKAGE / name).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("flexq"))
"""Where this version's kernels are kept."""
folder /= _fingerprint()

unsaved: list[OSError] = []
"""Why kernels that this process compiled did not reach the cache."""


def name_for(function: Callable[..., Any], facts: str) -> str:
    """A name that covers `facts`, the source and the versions, but not where flexq lies."""
    versions = (sys.version, numba.__version__, numpy.__version__)
    known = repr((function.__module__, facts, versions)).encode()
    try:
        source, mark = Path(function.__code__.co_filename).read_bytes(), ""
    except OSError:  # as in a frozen program, where nothing would tell one version from the next
        source, mark = b"", _NO_SOURCE
    return f"{mark}{function.__name__}_{hashlib.sha256(known + source).hexdigest()[:16]}"


def load(name: str) -> bytes | None:
    """What `save` stored under this name, or None if that is missing or damaged."""
    with suppress(OSError):
        stored = (folder / name).read_bytes()
        data = stored[_DIGEST_BYTES:]
        if stored == _sealed(name, data):
            return data
    return None


def save(name: str, data: bytes) -> None:
    """Store `data` if the disk allows, and its name covers its source."""
    if name.startswith(_NO_SOURCE):
        return
    partial = folder / f"{uuid.uuid4().hex}.part"
    with suppress(OSError):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_sealed(name, data))
            partial.replace(folder / name)
        except OSError as error:
            unsaved.append(error)
        finally:
            partial.unlink(missing_ok=True)


def _sealed(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest() + data
