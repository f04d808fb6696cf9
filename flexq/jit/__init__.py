"""How flexq compiles its kernels with numba, and how it caches them.

Left alone, numba turns every function into machine code, and then again inside each of its callers.
Here a step stays LLVM IR until a kernel takes it in, and a kernel is compiled once and called by
its symbol. `target` and `dispatchers` arrange that without changing how numba treats other code.
"""

from collections.abc import Callable
from typing import Any

from flexq.jit.dispatchers import Kernel, Step

_OPTIONS = {"nopython": True, "error_model": "numpy", "fastmath": False, "forceinline": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python or other kernels call. It releases the GIL and is cached."""
    return Kernel(function, targetoptions=_OPTIONS | {"_nrt": True})


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step that becomes part of each kernel that calls it.

    It counts no references, so it must neither allocate nor return an array.
    """
    return Step(function, targetoptions=_OPTIONS | {"_nrt": False})
