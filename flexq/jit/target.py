"""flexq's own numba target, so that a host program's functions are compiled as ever.

It shares numba's definitions and execution engine with the CPU target. numba's own functions, such
as `np.full`, are compiled for the target of their caller.
"""

from functools import cache, cached_property, partial
from types import BuiltinFunctionType
from typing import Any

from numba.core import codegen, cpu, dispatcher, registry, target_extension, types, typing
from numba.core.targetconfig import ConfigStack
from numba.extending import models, register_model

from flexq.jit import shortcuts
from flexq.jit.library import Library

NAME = "flexq"

_host = registry.cpu_target.target_context
_load_numba = cache(_host.refresh)  # slow, and a run that finds its kernels cached does without


class _Remembered(types.Function):
    """The type of a function such as `+`. numba would try its many templates anew at each use."""

    @cached_property
    def _known(self) -> dict[Any, Any]:
        return {}

    def get_call_type(self, context: Any, kinds: Any, keywords: Any) -> Any:
        flags = ConfigStack.top_or_none()
        inherited = flags and (flags.nrt, flags.error_model, bool(flags.fastmath))
        key = (tuple(kinds), inherited, *dict(keywords).items())
        if key not in self._known:
            plain = [types.unliteral(kind) for kind in kinds]
            known = not keywords and shortcuts.signature_of(context, self.typing_key, plain)
            self._known[key] = known or super().get_call_type(context, kinds, keywords)
        return self._known[key]


register_model(_Remembered)(models.OpaqueModel)
_remembered = cache(_Remembered)


class _Typing(typing.Context):
    def refresh(self) -> None:
        _catch_up(_host.typing_context)

    def resolve_value_type(self, value: Any) -> Any:
        """numba looks a function up last, after an error that is slow to make."""
        if isinstance(value, BuiltinFunctionType) and (kind := self._lookup_global(value)):
            return kind
        return super().resolve_value_type(value)

    def _lookup_global(self, value: Any) -> Any:
        kind = super()._lookup_global(value)
        return _remembered(kind.templates) if type(kind) is types.Function else kind


class _Context(cpu.CPUContext):
    def refresh(self) -> None:
        _catch_up(_host)

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        signature = signature.as_function()
        if emit := shortcuts.find(getattr(function, "typing_key", function), signature.args):
            return lambda builder, values, loc=None: emit(self, builder, signature, values)
        return super().get_function(function, signature, _firstcall)

    def get_executable(self, library: Any, fndesc: Any, env: Any) -> Any:
        """Python calls none of these functions, so their description serves as the entry point."""
        return fndesc


def _catch_up(context: Any) -> None:
    """Take in new definitions. numba's `refresh` also repeats its imports, at every turn."""
    _load_numba()
    for each in list(context._registries):
        context.install_registry(each)


def _twin(original: Any, kind: type, **changes: Any) -> Any:
    """An instance of `kind` that shares the state of `original`."""
    twin: Any = object.__new__(kind)
    vars(twin).update(vars(original), **changes)
    return twin


class _Target(target_extension.CPU):
    pass


CODEGEN = _twin(_host.codegen(), codegen.JITCPUCodegen, _library_class=Library)
CONTEXT = _twin(
    _host,
    _Context,
    target=_Target,
    typing_context=_twin(_host.typing_context, _Typing),
    _internal_codegen=CODEGEN,
    cached_internal_func={},
)


class _Options(cpu.CPUTargetOptions):
    def finalize(self, flags: Any, options: Any) -> None:
        super().finalize(flags, options)
        flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True


class _Descriptor:
    options = _Options
    typing_context = CONTEXT.typing_context
    target_context = CONTEXT


class Function(dispatcher.Dispatcher):
    """A function of this target, in all the forms that compiled code has called."""

    targetdescr = _Descriptor

    def add_overload(self, result: Any) -> None:
        result.fndesc.typemap = result.fndesc.calltypes = None  # large, and of no further use
        self.overloads[result.signature.args] = result._replace(
            type_annotation=None, call_helper=None
        )


def _jit(**options: Any) -> Any:
    """How numba compiles its own functions for us. Its `jit` would obey NUMBA_DISABLE_JIT."""
    return partial(Function, targetoptions=options)


target_extension.target_registry[NAME] = _Target
target_extension.dispatcher_registry[_Target] = Function
target_extension.jit_registry[_Target] = _jit
