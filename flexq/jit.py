"""How flexq compiles its kernels with numba, and how it caches them."""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy
import platformdirs
from numba.core import caching, compiler, serialize

_PACKAGE = Path(__file__).parent
_DIGEST_BYTES = 32


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step that only kernels call.

    It counts no references, so it must neither allocate nor return an array.
    """
    options: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def _fingerprint() -> str:
    """A hash of the package's source. Kernels hold constants and steps from other modules."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


_FOLDER = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("flexq"))
_FOLDER /= _fingerprint()

unsaved: list[OSError] = []
"""Why kernels that this process compiled did not reach the cache."""


def cache_folder() -> Path:
    """Where this version's kernels are kept."""
    return _FOLDER


class _Cache(caching.NullCache):
    """One file for each compiled form of a kernel: a SHA-256, then the pickle that it covers.

    numba's own cache runs machine code unchecked, raises when the disk is full, and takes its
    folder from a setting that the host program shares. Here any trouble only means compiling again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            path = self._path(signature, context.codegen())
            stored = path.read_bytes()
            data = stored[_DIGEST_BYTES:]
            if stored == _sealed(path, data):
                return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # its code holds addresses of this process
            return
        partial = _FOLDER / f"{uuid.uuid4().hex}.part"
        with suppress(OSError):
            try:
                path = self._path(signature, result.codegen)
                _FOLDER.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(_sealed(path, serialize.dumps(result._reduce())))
                partial.replace(path)
            except OSError as error:
                unsaved.append(error)
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """The name covers all that the machine code depends on, but not where flexq lies."""
        function, versions = self._function, (sys.version, numba.__version__, numpy.__version__)
        target = (codegen.magic_tuple(), numba.config.BOUNDSCHECK, int(numba.config.OPT))
        facts = repr((function.__module__, str(signature), versions, target)).encode()
        source = Path(function.__code__.co_filename).read_bytes()
        return _FOLDER / f"{function.__name__}-{hashlib.sha256(facts + source).hexdigest()[:16]}"


def _sealed(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + data).digest() + data
