"""Steps and kernels. Each form (a set of argument types) is compiled or loaded at first use."""

import copy
import gc
from collections.abc import Callable, Iterable
from typing import Any

from numba.core import compiler, cpu, event, itanium_mangler, target_extension, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment

from flexq.jit import cache, target
from flexq.jit.library import kernels_called
from flexq.jit.lowering import Compiler
from flexq.jit.target import CODEGEN, CONTEXT

_OPTIONS = {"nopython": True, "_nrt": True, "error_model": "numpy", "forceinline": True}

_kernels: dict[str, Kernel] = {}


class Step(target.Function):
    """A function that only compiled code calls. Constant arguments make no forms of their own."""

    def __init__(self, function: Callable[..., Any], fastmath: Iterable[str] = ()) -> None:
        options = _OPTIONS | {"fastmath": set(fastmath)}
        super().__init__(function, targetoptions=options, pipeline_class=Compiler)

    def get_call_template(self, kinds: Any, keywords: Any) -> Any:
        keywords = {name: types.unliteral(kind) for name, kind in dict(keywords).items()}
        return super().get_call_template(tuple(map(types.unliteral, kinds)), keywords)


class Kernel(Step):
    """A function with machine code of its own, and a wrapper for each form that Python calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._cache.load_overload = self._load
        self._wrappers: dict[Any, Any] = {}
        _kernels[self._name] = self

    def _load(self, kinds: Any, _: Any) -> Any:
        """This form from the cache, or None. numba asks before it compiles."""
        name = cache.name_for(self.py_func, kinds, CODEGEN)
        if not (stored := cache.load(name)):
            return None
        signature, fndesc, code, called = stored
        for other, its_kinds, symbol in called:
            if other not in _kernels or _kernels[other].compile(its_kinds).mangled_name != symbol:
                return None
        library = CODEGEN.create_library(name)
        library.load(code)
        library.kernel = (self._name, kinds, fndesc.mangled_name)
        return compiler.compile_result(
            entry_point=fndesc, fndesc=fndesc, signature=signature, library=library
        )

    def add_overload(self, result: Any) -> None:
        """Take a form that was loaded, or one that numba has brought as far as IR."""
        fndesc, library, kinds = result.fndesc, result.library, result.signature.args
        if not library.kernel:
            name = cache.name_for(self.py_func, kinds, CODEGEN)
            symbol = itanium_mangler.mangle(f"flexq.{name}", ())  # the same in every process
            code = library.emit(fndesc.mangled_name, symbol, level=3)
            fndesc.mangled_name, fndesc.inline = symbol, False
            fndesc.typemap = fndesc.calltypes = None
            library.kernel = (self._name, kinds, symbol)
            if not library.has_dynamic_globals:  # or else its code holds addresses of this process
                cache.save(name, (result.signature, fndesc, code, kernels_called(library)))
        super().add_overload(result)

    @global_compiler_lock
    def _compile_for_args(self, *values: Any) -> Any:
        """The wrapper for these values. numba asks when Python passes types that have none."""
        fndesc = _compiling(super()._compile_for_args, *values)
        if fndesc not in self._wrappers:
            self._wrappers[fndesc] = _compiling(self._wrapper, copy.copy(fndesc))
            self._insert([kind._code for kind in fndesc.argtypes], self._wrappers[fndesc], False)
        return self._wrappers[fndesc]

    def _wrapper(self, fndesc: Any) -> Any:
        """A Python function that unpacks its arguments and calls a form without the GIL."""
        name = fndesc.env_name = f"{cache.name_for(self.py_func, fndesc.argtypes, CODEGEN)}_wrapper"
        library = CODEGEN.create_library(name)
        if code := cache.load(name):
            library.load(code)
        else:
            with event.trigger_event("numba:compile", data={"dispatcher": self}):
                CONTEXT.refresh()
                env = Environment.from_fndesc(fndesc)
                # Arguments need no counts unless a view of one could come back.
                counts = CONTEXT.data_model_manager[fndesc.restype].contains_nrt_meminfo()
                context = CONTEXT.subtarget(enable_nrt=counts, environment=env, fndesc=fndesc)
                with context.push_code_library(library):
                    context.create_cpython_wrapper(library, fndesc, env, None, release_gil=True)
                symbol = fndesc.llvm_cpython_wrapper_name
                code = library.emit(symbol, symbol, level=1)
            cache.save(name, code)
        return cpu.CPUContext.get_executable(CONTEXT, library, fndesc, *code.environments)


def _compiling(function: Callable[..., Any], *values: Any) -> Any:
    """Call a function that may compile, with the garbage collector paused.

    The compiler makes millions of objects, which the collector would visit many times.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with target_extension.target_override(target.NAME):
            return function(*values)
    finally:
        if was_collecting:
            gc.enable()


# CPython maps its stack in pieces of 16 kB, and unmaps each when the call that needed it returns.
# A sixth of compiling went on crossing such edges. A frame this large leaves 500 kB in one piece.
_compiling.__code__ = _compiling.__code__.replace(co_stacksize=1 << 16)
