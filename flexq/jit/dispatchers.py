"""The objects that stand for compiled functions, and compile or load each form at its first use."""

import copy
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numba
from numba.core import compiler, cpu, dispatcher, event, itanium_mangler, target_extension, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment

from flexq.jit import cache, target
from flexq.jit.target import CODEGEN, CONTEXT

_kernels: dict[str, "Kernel"] = {}


class _Function(dispatcher.Dispatcher):
    """A function of the target. Only compiled code can call it."""

    targetdescr = target.Descriptor

    def add_overload(self, result: Any) -> None:
        self.overloads[result.signature.args] = result


target_extension.target_registry[target.NAME] = target.Target
target_extension.dispatcher_registry[target.Target] = _Function
target_extension.jit_registry[target.Target] = partial(numba.jit, _target=target.NAME)


class Step(_Function):
    """One of flexq's functions. Calls that differ only in constants share one compiled form."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        keywords = {name: types.unliteral(kind) for name, kind in dict(keywords).items()}
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class Kernel(Step):
    """A function with machine code of its own, and a door for each form that Python calls."""

    cache_path = None  # numba asks a cache for this, and a kernel serves as its own

    def __init__(self, function: Callable[..., Any], *rest: Any, **options: Any) -> None:
        super().__init__(function, *rest, **options)
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._cache = self
        self._doors: dict[Any, Any] = {}
        _kernels[self._name] = self

    def load_overload(self, arguments: Any, _: Any) -> Any:
        """numba calls this before it compiles a form."""
        name = cache.name_for(self.py_func, arguments, CODEGEN)
        if not (stored := cache.load(name)):
            return None
        signature, fndesc, code, called = stored
        for other, its_arguments, symbol in called:
            if (
                other not in _kernels
                or _kernels[other].compile(its_arguments).mangled_name != symbol
            ):
                return None
        library = CODEGEN.create_library(name)
        library.load(code)
        library.kernel = (self._name, arguments, fndesc.mangled_name)
        return compiler.compile_result(
            entry_point=fndesc, fndesc=fndesc, signature=signature, library=library
        )

    def save_overload(self, arguments: Any, result: Any) -> None:
        """numba calls this after it has compiled a form to IR."""
        name = cache.name_for(self.py_func, arguments, CODEGEN)
        fndesc, library = result.fndesc, result.library
        symbol = itanium_mangler.mangle(f"flexq.{name}", ())  # the same in every process
        code = library.emit(fndesc.mangled_name, symbol)
        fndesc.mangled_name, fndesc.inline = symbol, False
        fndesc.typemap = fndesc.calltypes = None
        library.kernel = (self._name, arguments, symbol)
        if not library.has_dynamic_globals:  # or else its code holds addresses of this process
            cache.save(name, (result.signature, fndesc, code, target.kernels_called(library)))

    @global_compiler_lock
    def _compile_for_args(self, *values: Any) -> Any:
        """numba calls this when Python passes types that have no door yet."""
        with _collector_paused(), target_extension.target_override(target.NAME):
            fndesc = super()._compile_for_args(*values)
            if fndesc not in self._doors:
                self._doors[fndesc] = self._door(fndesc)
                self._insert([kind._code for kind in fndesc.argtypes], self._doors[fndesc], False)
        return self._doors[fndesc]

    def _door(self, fndesc: Any) -> Any:
        """A Python function that unpacks its arguments and calls this form without the GIL."""
        name = f"{cache.name_for(self.py_func, fndesc.argtypes, CODEGEN)}_door"
        fndesc = copy.copy(fndesc)
        fndesc.env_name = name
        library = CODEGEN.create_library(name)
        if code := cache.load(name):
            library.load(code)
        else:
            with event.trigger_event("numba:compile", data={"dispatcher": self}):
                CONTEXT.refresh()
                env = Environment.from_fndesc(fndesc)
                context = CONTEXT.subtarget(enable_nrt=True, environment=env, fndesc=fndesc)
                with context.push_code_library(library):
                    context.create_cpython_wrapper(library, fndesc, env, None, release_gil=True)
                symbol = fndesc.llvm_cpython_wrapper_name
                code = library.emit(symbol, symbol)
            cache.save(name, code)
        return cpu.CPUContext.get_executable(CONTEXT, library, fndesc, *code.environments)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, which the garbage collector would visit many times."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
