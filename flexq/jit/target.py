"""A numba target whose functions stay LLVM IR until `Library.emit` asks for machine code.

It shares numba's execution engine and definitions with the CPU target, so functions of the two
can call each other. numba's own functions, such as `min` and `np.zeros`, follow their caller.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from numba.core import codegen, cpu, environment, registry, target_extension
from numba.core.runtime import rtsys

NAME = "flexq"


class MachineCode(NamedTuple):
    """An object file, and the Python objects that it expects to find."""

    data: bytes
    environments: list[Any]


class Library(codegen.JITCodeLibrary):
    """The code of one function and of the steps that it calls."""

    kernel: Any = None
    """Set once this is a kernel's machine code: how a caller in a later process finds it again."""

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # the engine already has reference counting as symbols
            super().add_linking_library(library)

    def _optimize_final_module(self) -> None:
        """`emit` does this."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return self.codegen._engine.get_function_address(name)

    def emit(self, name: str, symbol: str) -> MachineCode:
        """Compile the function `name` to machine code, and load that as `symbol`."""
        self._ensure_finalized()
        module = self._final_module
        for function in module.functions:
            if function.name == name:
                function.name = symbol
            elif not function.is_declaration:
                function.linkage = "internal"
        for variable, _ in _environments(module):
            variable.linkage = "linkonce_odr"  # which drops the many that nothing uses
        super()._optimize_final_module()
        environments = [found for _, found in _environments(module)]
        self.enable_object_caching()
        self._start(environments)
        return MachineCode(self._get_compiled_object(), environments)

    def load(self, code: MachineCode) -> None:
        """Load what `emit` returned, after the kernels that it calls."""
        rtsys.initialize(_host)
        self.enable_object_caching()
        self._set_compiled_object(code.data)
        self._start(code.environments)

    def _start(self, environments: list[Any]) -> None:
        super()._finalize_final_module()
        self._environments = environments  # machine code holds no reference to them
        for found in environments:
            self.codegen.set_env(found.env_name, found)

    def _get_module_for_linking(self) -> Any:
        """A caller takes in a step's IR, but nothing of a kernel."""
        if self.kernel:
            return Library(self.codegen, self.name)._final_module
        return super()._get_module_for_linking()


def _environments(module: Any) -> Iterator[tuple[Any, Any]]:
    for variable in module.global_variables:
        if found := environment.lookup_environment(variable.name):
            yield variable, found


def kernels_called(library: Any) -> set[Any]:
    """The `kernel` of each library that this one calls, itself or through steps."""
    called = set()
    for linked in set(library._linking_libraries):
        kernel = getattr(linked, "kernel", None)
        called |= {kernel} if kernel else kernels_called(linked)
    return called


class Target(target_extension.CPU):
    """The mark of this target in numba's registries."""


class _Context(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        _host.load_additional_registries()

    def get_executable(self, library: Any, fndesc: Any, env: Any) -> Any:
        """numba needs only a key under which callers find the function."""
        return fndesc


def _twin(original: Any, kind: type, **changes: Any) -> Any:
    """An instance of `kind` that shares the state of `original`."""
    twin: Any = object.__new__(kind)
    vars(twin).update(vars(original), **changes)
    return twin


_host = registry.cpu_target.target_context
CODEGEN = _twin(_host.codegen(), codegen.JITCPUCodegen, _library_class=Library)
CONTEXT = _twin(_host, _Context, target=Target, _internal_codegen=CODEGEN, cached_internal_func={})


class _Options(cpu.CPUTargetOptions):
    def finalize(self, flags: Any, options: Any) -> None:
        super().finalize(flags, options)
        flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True


class Descriptor:
    """What a numba dispatcher needs to know of its target."""

    options = _Options
    typing_context = CONTEXT.typing_context
    target_context = CONTEXT
