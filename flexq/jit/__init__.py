"""How flexq compiles its kernels with numba, and how it caches them.

Left alone, numba turns every function into machine code, and then again inside each of its callers.
Here a step stays LLVM IR until a kernel takes it in, and a kernel is compiled once and called by
its symbol. docs/architecture.md says which module does what.
"""

from collections.abc import Callable
from typing import Any

from flexq.jit.dispatchers import Kernel, Step


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python or other kernels call. It releases the GIL and is cached."""
    return Kernel(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step, which becomes part of each kernel that calls it."""
    return Step(function)


def reordered(function: Callable[..., Any]) -> Any:
    """A step that may sum floats in any order, so that its loops are vectorised.

    Its results differ between machines, so they must steer no parsing. It must meet no NaN.
    """
    return Step(function, fastmath=("reassoc", "contract", "nnan", "nsz"))
