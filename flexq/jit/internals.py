"""Every use of numba's undocumented names, apart from the vector code of `flexq.vectors`.

numba's own pipeline compiles every function. This file only chooses options, and says how a result
is stored and called. Each gain is for speech, on one core:

- `_nrt=False` leaves out the counting of references. Counting makes coding take 7 to 20% longer.
- A kernel is called by its symbol. numba would link it into each caller and optimize it again,
  which makes a first encode and decode take 60% longer.
- Only a form that Python calls gets a wrapper. Wrappers for all add 25% to that first run.
- `_Cache` saves the first run's wait. numba's cache runs a damaged file unchecked, fails on a full
  disk, and misses edits to imported constants.
"""

import pickle
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching, cgutils, compiler, registry, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from flexq.jit import cache

kernels: dict[str, Callable[[], Compiled]] = {}
"""What other kernels call, by each kernel's full name."""

_PROCESSOR = registry.cpu_target.target_context.codegen().magic_tuple()
_linked: dict[str, tuple[str, Any]] = {}  # the kernel and argument types of each symbol


class Compiled(registry.CPUDispatcher):
    """What `numba.njit` makes of a function: a *form* for each set of argument types."""

    def __init__(self, function: Any, allocates: bool, for_python: bool, **options: Any) -> None:
        options |= {"nopython": True, "error_model": "numpy", "forceinline": True}
        options |= {"_nrt": allocates, "nogil": for_python, "no_cpython_wrapper": not for_python}
        super().__init__(function, targetoptions=options | {"no_cfunc_wrapper": True})

    def cached(self) -> Compiled:
        """Keep this function's forms on disk."""
        self._cache = _Cache(self)
        return self

    @global_compiler_lock
    def compile(self, kinds: Any) -> Any:
        """Compile even under NUMBA_DISABLE_JIT, as vectors have no form in plain Python."""
        was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            return super().compile(kinds)
        finally:
            numba.config.DISABLE_JIT = was_disabled

    def signature(self, kinds: tuple[Any, ...]) -> Any:
        """The signature of a form, which is compiled or loaded if it is new."""
        if kinds not in self.overloads:
            self.compile(kinds)
        return self.overloads[kinds].signature


def call_step(step: Compiled, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit a call of a step, whose code becomes part of the caller."""
    _check_counted(step, context, signature)
    form = step.overloads[signature.args]
    context.add_linking_libs([form.library])
    return context.call_internal(builder, form.fndesc, signature, values)


def call_kernel(name: str, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit a call of a kernel by its symbol."""
    _check_counted(kernels[name](), context, signature)
    convention, result, kinds = context.call_conv, signature.return_type, signature.args
    kind = convention.get_function_type(result, kinds)
    function = cgutils.get_or_insert_function(builder.module, kind, _link(name, kinds))
    status, value = convention.call_function(builder, function, result, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


def _check_counted(called: Compiled, context: Any, signature: Any) -> None:
    """An array that only one side of a call counts would be leaked, or freed twice."""
    has_arrays = context.data_model_manager[signature.return_type].contains_nrt_meminfo()
    if has_arrays and not (context.enable_nrt and called.targetoptions["_nrt"]):
        raise TypeError(f"{called.__name__} returns arrays, so it and its caller need @kernel")


def _link(name: str, kinds: tuple[Any, ...]) -> str:
    """Give a kernel's form a symbol that is the same in every process, as numba's is not."""
    kernel = kernels[name]()
    kernel.compile(kinds)
    form, symbol = kernel.overloads[kinds], f"flexq_{kernel._cache.name(kinds)}"
    binding.add_symbol(symbol, form.library.get_pointer_to_function(form.fndesc.llvm_func_name))
    _linked[symbol] = name, kinds
    return symbol


class _Cache(caching.NullCache):
    """Stores each form with a list of the forms that it calls, which must be loaded first."""

    def __init__(self, owner: Compiled) -> None:
        self._function, self._options = owner.py_func, sorted(owner.targetoptions.items())

    def name(self, kinds: Any) -> str:
        target = _PROCESSOR, numba.config.BOUNDSCHECK, int(numba.config.OPT)
        return cache.name_for(self._function, repr((tuple(kinds), self._options, target)))

    def load_overload(self, kinds: Any, context: Any) -> Any:
        if not (stored := cache.load(self.name(kinds))):
            return None
        called, code = pickle.loads(stored)
        if any(_link(*form) != symbol for symbol, form in called.items()):
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, kinds: Any, form: Any) -> None:
        if not form.library.has_dynamic_globals:  # or else its code holds addresses of this process
            code = serialize.dumps(form._replace(type_annotation=None)._reduce())
            called = {symbol: each for symbol, each in _linked.items() if symbol.encode() in code}
            cache.save(self.name(kinds), serialize.dumps((called, code)))
