"""A function's code: LLVM IR for a step, and machine code for a kernel."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from numba.core import codegen, environment, registry
from numba.core.runtime import rtsys


class MachineCode(NamedTuple):
    """An object file, and the Python objects that it expects to find."""

    data: bytes
    environments: list[Any]


class Library(codegen.JITCodeLibrary):
    """A function and the steps that it calls. Nothing is optimized before `emit`."""

    kernel: Any = None
    """Set once this is a kernel's machine code: how a caller in a later process finds it again."""

    def emit(self, name: str, symbol: str, level: int) -> MachineCode:
        """Optimize the function `name` at this `level`, and load its machine code as `symbol`."""
        self._ensure_finalized()
        module = self._final_module
        for function in module.functions:
            if function.name == name:
                function.name = symbol
            elif not function.is_declaration:
                function.linkage = "internal"
        for variable, _ in _environments(module):
            variable.linkage = "linkonce_odr"  # which drops the many that nothing uses

        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = llvm.create_pass_builder(self.codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(module, builder)

        environments = [found for _, found in _environments(module)]
        self.enable_object_caching()
        self._start(environments)
        return MachineCode(self._get_compiled_object(), environments)

    def load(self, code: MachineCode) -> None:
        """Load what `emit` returned. The kernels that it calls must be loaded first."""
        rtsys.initialize(registry.cpu_target.target_context)
        self.enable_object_caching()
        self._set_compiled_object(code.data)
        self._start(code.environments)

    def _start(self, environments: list[Any]) -> None:
        super()._finalize_final_module()
        self._environments = environments  # machine code does not keep them alive
        for found in environments:
            self.codegen.set_env(found.env_name, found)

    # The rest overrides numba's methods.

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # reference counting is called by symbol too
            super().add_linking_library(library)

    def get_pointer_to_function(self, name: str) -> int:
        return self.codegen._engine.get_function_address(name)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """A caller takes in a step's IR, but nothing of a kernel."""
        if self.kernel:
            return Library(self.codegen, self.name)._final_module
        return super()._get_module_for_linking()


def kernels_called(library: Any) -> set[Any]:
    """The `kernel` of each library that this one calls, itself or through steps."""
    called = set()
    for linked in set(library._linking_libraries):
        kernel = getattr(linked, "kernel", None)
        called |= {kernel} if kernel else kernels_called(linked)
    return called


def _environments(module: Any) -> Iterator[tuple[Any, Any]]:
    """numba gives each function a variable for the Python objects that it needs, as to raise."""
    for variable in module.global_variables:
        if found := environment.lookup_environment(variable.name):
            yield variable, found
