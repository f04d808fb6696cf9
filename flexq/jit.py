"""How flexq compiles its kernels with numba, and where it caches them."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder = _cache_folder()
    if folder is None:
        return numba.njit(nogil=True, error_model="numpy")(function)
    # numba notices edits to a kernel's own file only, so the folder's name covers its imports.
    shared = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder / _fingerprint(function.__module__))
    try:
        return numba.njit(nogil=True, error_model="numpy", cache=True)(function)
    finally:
        numba.config.CACHE_DIR = shared


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step that only kernels call.

    It counts no references, so it must neither allocate nor return an array.
    """
    options: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


@cache
def _cache_folder() -> Path | None:
    """The folder for compiled kernels, or None if it is not writable."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("flexq"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@cache
def _fingerprint(name: str) -> str:
    """A hash of one module's source and of the flexq modules that it takes names from."""
    sources: dict[str, bytes] = {}
    pending = [name]
    while pending:
        module = sys.modules[pending.pop()]
        if module.__name__ in sources or hasattr(module, "__path__"):
            continue
        sources[module.__name__] = Path(str(module.__file__)).read_bytes()
        for value in vars(module).values():
            is_module = isinstance(value, ModuleType)
            origin = value.__name__ if is_module else getattr(value, "__module__", None)
            if isinstance(origin, str) and origin.startswith("flexq."):
                pending.append(origin)
    checks = os.environ.get("NUMBA_BOUNDSCHECK", "").encode()
    return hashlib.sha256(checks + b"".join(sorted(sources.values()))).hexdigest()[:16]
