"""Adding vector operations to Numba: their types, and helpers that emit LLVM code."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

Value: TypeAlias = Any  # an LLVM value
Emit: TypeAlias = Callable[..., Value]

I32, I64 = ir.IntType(32), ir.IntType(64)


class Shaped(types.Type):  # type: ignore[misc]
    """The shape of a vector."""

    def __init__(self, bits: int, lanes: int, stripes: int = 1) -> None:
        self.bits, self.lanes, self.stripes = bits, lanes, stripes
        super().__init__(f"{type(self).__name__}({lanes} x u{bits} in {stripes})")

    @property
    def order(self) -> list[int]:
        """The lane that lies at each place."""
        return [u for stripe in range(self.stripes) for u in range(stripe, self.lanes, self.stripes)]

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), self.lanes)


class VectorType(Shaped):
    """Numba's type for a vector."""


class RowsType(Shaped):
    """Numba's type for a pointer to vectors."""

    @property
    def row(self) -> VectorType:
        return VectorType(self.bits, self.lanes, self.stripes)


register_model(VectorType)(lambda manager, t: models.PrimitiveModel(manager, t, t.llvm))
register_model(RowsType)(lambda manager, t: models.PrimitiveModel(manager, t, t.llvm.as_pointer()))


@functools.cache
def _features() -> str:
    return str(cpu_target.target_context.codegen().magic_tuple()[2])


def target_has(feature: str) -> bool:
    """Say whether the processor that Numba compiles for has one of LLVM's features."""
    return f"+{feature}" in _features().split(",")


def register_lanes() -> int:
    """Return how many 16-bit lanes a register has."""
    return 32 if target_has("avx512bw") else 16 if target_has("avx2") else 8


def _emit(context: Any, builder: Any, emit: Emit, values: Any, kinds: Any) -> Value:
    operands = [
        context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value
        for value, kind in zip(values, kinds, strict=True)
    ]
    builder.features, builder.kinds = _features(), kinds
    result = emit(builder, *operands)
    return context.get_dummy_value() if result is None else result


def primitive(result: Callable[..., Any]) -> Callable[[Emit], Any]:
    """Turn `emit(builder, *values)` into a kernel operation of type `result(*argument types)`.

    The builder also has the processor's `features`, and Numba's types of the values as `kinds`.
    """

    def decorate(emit: Emit) -> Any:
        def typer(_: Any, *given: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, args: Any) -> Value:
                return _emit(context, builder, emit, cgutils.unpack_tuple(builder, args[0]), given)

            return result(*given)(types.StarArgTuple.from_types(given)), lower

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return decorate


def call(builder: Any, name: str, result: Any, *arguments: Value) -> Value:
    """Emit a call to an LLVM intrinsic."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def lanewise(builder: Any, name: str, x: Value, y: Value) -> Value:
    """Emit a generic two-operand LLVM intrinsic; an integer `y` goes to every lane."""
    y = y if y.type == x.type else saturated(builder, x.type, y)
    return call(builder, f"llvm.{name}.v{x.type.count}{x.type.element}", x.type, x, y)


def pick(builder: Any, x: Value, y: Value, lanes: Sequence[int]) -> Value:
    """Emit a vector of the given lanes of `x` followed by `y`."""
    return builder.shuffle_vector(x, y, ir.VectorType(I32, len(lanes))(list(lanes)))


def constant(kind: Any, value: float) -> Value:
    """Return a vector constant with `value` in every lane."""
    return kind([value] * kind.count)


def broadcast(builder: Any, value: Value, lanes: int) -> Value:
    """Emit a vector with a scalar in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return pick(builder, first, first, [0] * lanes)


def pointer(builder: Any, array: Value, at: Value, kind: Any) -> Value:
    """Emit a pointer to a `kind` at a flat index of a contiguous array."""
    data = builder.extract_value(array, 4)  # of Numba's array structure
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def fetch_line(builder: Any, byte: Value, locality: int = 3) -> None:
    """Emit a prefetch of the cache line at a pointer. Locality 3 is the first-level cache, 2 the second."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, I32(0), I32(locality), I32(1))


def prefetcher(locality: int) -> Any:
    """Return an operation that starts fetching the line at an array's flat index, even past its end."""

    def prefetch(builder: Any, array: Value, at: Value) -> None:
        fetch_line(builder, pointer(builder, array, at, ir.IntType(8)), locality)

    return primitive(void)(prefetch)


def saturated(builder: Any, kind: Any, value: Value) -> Value:
    """Emit a vector with an integer in every lane, capped at the largest value that a lane holds."""
    value = call(builder, "llvm.umin.i64", I64, value, I64(2**kind.element.width - 1))
    return broadcast(builder, builder.trunc(value, kind.element), kind.count)


def like_first(x: Any, *_: Any) -> Any:
    """The type of an operation that returns what its first argument is."""
    return x


def void(*_: Any) -> Any:
    """The type of an operation that returns nothing."""
    return types.void


def define_operator(symbol: Any, owner: type, emit: Emit, result: Callable[..., Any] = like_first) -> None:
    """Give `symbol` a meaning when its first operand is an `owner`, as directly emitted code."""

    @infer_global(symbol)
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, _: Any) -> Any:
            return result(*given)(*given) if given and isinstance(given[0], owner) else None

    @lower_builtin(symbol, owner, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Value:
        return _emit(context, builder, emit, args, signature.args)
