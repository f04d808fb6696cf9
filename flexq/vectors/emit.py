"""What is needed to give kernels a vector type and operations on it, written as LLVM code."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)

_INSTRUCTIONS = {  # for integers, and for floats
    operator.add: ("add", "fadd"),
    operator.sub: ("sub", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.truediv: (None, "fdiv"),
    operator.rshift: ("ashr", None),
    operator.and_: ("and_", None),
    operator.xor: ("xor", None),
}


class Vector(types.Type):
    """A numba type whose values are LLVM vectors of `kind`.

    Operators work lane by lane, and a number stands for itself in every lane. Of two vectors, the
    left one gives the result its type. A product of floats may be fused with a sum.
    """

    def __init__(self, name: str, kind: Any) -> None:
        self.kind = kind
        super().__init__(name=name)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.kind)


def operation(
    result: Any, arity: int, reach: Sequence[int] = ()
) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a kernel function.

    Integers reach `emit` as int64 and arrays as pointers to their first element. Each array is
    followed by an index, from which `emit` touches `reach` elements; NUMBA_BOUNDSCHECK checks that.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values, sizes = _plain(context, builder, signature, arguments)
            for (place, size), count in zip(sizes.items(), reach, strict=True):
                for offset in (0, count - 1) if context.enable_boundscheck and count else ():
                    at = builder.add(values[place + 1], I64(offset))
                    cgutils.do_boundscheck(context, builder, at, size)
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else value

        # numba reads the number of arguments from the typing function's signature.
        typing: Any = {
            1: lambda _, a: (result(a), generate),
            2: lambda _, a, b: (result(a, b), generate),
            3: lambda _, a, b, c: (result(a, b, c), generate),
            4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
            5: lambda _, a, b, c, d, e: (result(a, b, c, d, e), generate),
            6: lambda _, a, b, c, d, e, f: (result(a, b, c, d, e, f), generate),
        }[arity]
        return intrinsic(typing)

    return decorate


def _plain(
    context: Any, builder: Any, signature: Any, arguments: Any
) -> tuple[list[Any], dict[int, Any]]:
    """The arguments as an `emit` takes them, and the size of each array by its place among them."""
    values, sizes = list(arguments), {}
    for place, kind in enumerate(signature.args):
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, values[place])
            values[place], sizes[place] = array.data, array.nitems
        elif isinstance(kind, types.Integer | types.Boolean):
            values[place] = context.cast(builder, values[place], kind, types.int64)
    return values, sizes


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    """Emit the vector of the lanes `order` of two vectors laid end to end."""
    chosen = [int(lane) for lane in order]
    mask = ir.Constant(ir.VectorType(I32, len(chosen)), chosen)
    return builder.shuffle_vector(first, second, mask)


def as_vector(builder: Any, value: Any, kind: Any) -> Any:
    """Emit a vector of `kind`: `value` converted, or that number in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value if value.type == kind else builder.sitofp(value, kind)
    if isinstance(kind.element, ir.IntType):
        value = builder.trunc(value, kind.element)
    elif isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, kind.element)
    else:
        value = builder.fptrunc(value, kind.element)
    single = builder.insert_element(kind(None), value, I32(0))
    return shuffle(builder, single, single, [0] * kind.count)


def read(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    """Emit a load of a `kind` from element `at` of `data`."""
    return builder.load(_pointer(builder, data, at, kind), align=2)


def write(builder: Any, data: Any, at: Any, value: Any) -> None:
    """Emit the inverse of `read`."""
    builder.store(value, _pointer(builder, data, at, value.type), align=2)


def _pointer(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    """Emit a call of the function `llvm.name`, which returns a `result`."""
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values, **options)


def _define_operator(function: Any, for_integers: Any, for_floats: Any) -> None:
    @type_callable(function)
    def typing(_: Any) -> Any:
        return lambda a, b: a if isinstance(a, Vector) else b if isinstance(b, Vector) else None

    @lower_builtin(function, Vector, types.Any)
    @lower_builtin(function, types.Number, Vector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, (values, _) = (
            signature.return_type.kind,
            _plain(context, builder, signature, arguments),
        )
        a, b = (as_vector(builder, value, kind) for value in values)
        if isinstance(kind.element, ir.IntType):
            return getattr(builder, for_integers)(a, b)
        return getattr(builder, for_floats)(a, b, flags=("contract",))


for _function, _instructions in _INSTRUCTIONS.items():
    _define_operator(_function, *_instructions)
