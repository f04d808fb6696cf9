"""The decorators that hand a function to numba.

A *kernel* has machine code of its own, which is cached. Python calls it without the GIL, and other
kernels call it too. A *step* becomes part of each kernel that calls it. Make a step of what sits in
an inner loop or gains from a constant argument, and a kernel of anything large with two callers.

- Only a `@kernel` may allocate or return arrays. That costs it a counted reference for every array
  that it names or slices, so inner loops belong in `@in_place` kernels and in steps.
- Each set of argument types is compiled separately, so keep to int64 and to contiguous, writable
  arrays. Write plain loops, as array expressions are slow to compile.
- An index is cast to `uint64` where it is hot, which spares numba's test for a negative one.
- An error that passes through a kernel leaks that kernel's arrays. So only a kernel that Python
  calls may raise one.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from flexq.jit import internals
from flexq.jit.internals import Compiled

declared: set[Callable[..., Any]] = set()
"""The functions of the kernels and steps that have been imported."""


def kernel(function: Callable[..., Any]) -> Any:
    """A kernel that may allocate and return arrays."""
    return _kernel(function, allocates=True)


def shared_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that both Python and other kernels call, which would else be compiled twice."""
    return _kernel(function, allocates=True, is_shared=True)


def in_place(function: Callable[..., Any]) -> Any:
    """A kernel that works only in the arrays that it is given."""
    return _kernel(function, allocates=False)


def inline(function: Callable[..., Any]) -> Any:
    """A step."""
    return _step(function)


def reordered(function: Callable[..., Any]) -> Any:
    """A step that may sum floats in any order, so that its loops are vectorised.

    Its results differ between machines, so they must steer no parsing. It must meet no NaN.
    """
    return _step(function, fastmath={"reassoc", "contract", "nnan", "nsz"})


def _kernel(function: Callable[..., Any], allocates: bool, is_shared: bool = False) -> Any:
    outer = functools.cache(lambda: Compiled(function, allocates, for_python=True).cached())
    inner = functools.cache(lambda: Compiled(function, allocates, for_python=False).cached())
    inner = outer if is_shared else inner

    @functools.wraps(function)
    def call(*values: Any) -> Any:
        return outer()(*values)

    name = f"{function.__module__}.{function.__qualname__}"
    internals.kernels[name] = inner
    return _declared(call, inner, functools.partial(internals.call_kernel, name))


def _step(function: Callable[..., Any], **options: Any) -> Any:
    inner = functools.cache(lambda: Compiled(function, False, for_python=False, **options))
    return _declared(function, inner, lambda *call: internals.call_step(inner(), *call))


def _declared(function: Any, inner: Callable[[], Compiled], emit: Callable[..., Any]) -> Any:
    """Let compiled code call `function`. Constant arguments make no forms of their own."""

    @functools.wraps(function)
    def signature(*kinds: Any) -> Any:
        return inner().signature(tuple(map(types.unliteral, kinds)))

    declared.add(inspect.unwrap(function))
    type_callable(function)(lambda _: signature)
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function
