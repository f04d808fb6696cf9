"""What is needed to give kernels a vector type and operations on it, written as LLVM code."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from flexq.jit.shortcuts import DATA, ITEMS

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """A numba type whose values are LLVM vectors of `kind`."""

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
            values: list[Any] = []
            extents = []
            for kind, value in zip(signature.args, arguments, strict=True):
                if isinstance(kind, types.Array):
                    extents.append((len(values) + 1, value))
                    value = builder.extract_value(value, DATA)
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                values.append(value)
            for (index, array), count in zip(extents, reach, strict=True):
                for offset in (0, count - 1) if context.enable_boundscheck else ():
                    at = builder.add(values[index], _I64(offset))
                    cgutils.do_boundscheck(
                        context, builder, at, builder.extract_value(array, ITEMS)
                    )
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.none else value

        # numba reads the number of arguments from the typing function's signature.
        typing: Any = {
            1: lambda _, a: (result(a), generate),
            2: lambda _, a, b: (result(a, b), generate),
            3: lambda _, a, b, c: (result(a, b, c), generate),
            4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
            5: lambda _, a, b, c, d, e: (result(a, b, c, d, e), generate),
        }[arity]
        return intrinsic(typing)

    return decorate


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    """Emit the vector of the lanes `order` of two vectors laid end to end."""
    chosen = [int(lane) for lane in order]
    mask = ir.Constant(ir.VectorType(_I32, len(chosen)), chosen)
    return builder.shuffle_vector(first, second, mask)


def repeated(builder: Any, value: Any, kind: Any) -> Any:
    """Emit `value` if it is a vector, else a vector of `kind` with that number in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    if isinstance(kind.element, ir.IntType):
        value = builder.trunc(value, kind.element)
    single = builder.insert_element(kind(None), value, _I32(0))
    return shuffle(builder, single, single, [0] * kind.count)


def pointer(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    """Emit a pointer to a `kind` at element `at` of `data`."""
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    """Emit a call of the function `llvm.name`, which returns a `result`."""
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values, **options)
