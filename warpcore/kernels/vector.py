"""A vector of unsigned lanes for Numba, and a pointer to rows of them.

One vector is one whole row of labels; LLVM splits it over the registers that the processor has.
Lane count and width come from the dtype of an array (`memory.row_type`), so one kernel source
serves every grid width, in 16 or 32 bits. The largest lane value stands for infinity.

    plane = rows(array)            a pointer; `plane + n` is n rows further on
    plane[v], plane[v] = x         load and store a row
    x + y, x - y                   saturating; y may be an integer
    x | y, x & y, x >> n, min(x, y)

A row may be stored in *stripes*, one for each register: of n stripes, the first holds lanes 0, n, 2n
and so on. Shifting by one lane then only renames all but one of them. Operations count lanes in their
natural order unless they speak of a *place*, and both operands of an operator have the same stripes.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from warpcore.kernels.llvm import (
    I32,
    I64,
    RowsType,
    Shaped,
    Value,
    VectorType,
    call,
    constant,
    define_operator,
    fetch_line,
    lanewise,
    like_first,
    pick,
    primitive,
    saturated,
    void,
)

Vector: TypeAlias = Any
Rows: TypeAlias = Any


def _lane_pointer(builder: Any, plane: Value, lane: Value, kind: Any) -> Value:
    first = builder.bitcast(plane, plane.type.pointee.element.as_pointer())
    return builder.bitcast(builder.gep(first, [lane]), kind.as_pointer())


def _restriped(builder: Any, x: Value, source: Shaped, target: Shaped) -> Value:
    if source.stripes == target.stripes:
        return x
    return pick(builder, x, x, [source.order.index(u) for u in target.order])


def _natural(kind: Shaped) -> VectorType:
    return VectorType(kind.bits, kind.lanes)


def _integer(*_: Any) -> Any:
    return types.int64


@intrinsic  # type: ignore[untyped-decorator]
def rows(_: Any, array: Any) -> Any:
    """Point at the first row of an array whose dtype is a `row_type`."""
    lanes = array.dtype.typeof("lanes")
    kind = RowsType(lanes.dtype.bitwidth, lanes.nitems, lanes.nitems // lanes.shape[-1])

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Value:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.bitcast(data, kind.llvm.as_pointer())

    return kind(array), lower


@primitive(_integer)
def lane_count(builder: Any, plane: Value) -> Value:
    """The number of lanes in each row."""
    return I64(plane.type.pointee.count)


@primitive(_integer)
def infinity(builder: Any, plane: Value) -> Value:
    """The value at which a lane saturates."""
    return I64(2**plane.type.pointee.element.width - 1)


@primitive(lambda plane, _: plane.row)
def splat(builder: Any, plane: Value, value: Value) -> Value:
    """A row for `plane` with `value` in every lane; -1 gives infinity."""
    return saturated(builder, plane.type.pointee, value)


def _place(builder: Any, plane: Value, u: Value) -> Value:
    """Where lane `u` lies in a row."""
    stripes, length = I64(builder.kinds[0].stripes), I64(builder.kinds[0].lanes // builder.kinds[0].stripes)
    return builder.add(builder.mul(builder.urem(u, stripes), length), builder.udiv(u, stripes))


place = primitive(_integer)(_place)


@primitive(_integer)
def lane(builder: Any, plane: Value, v: Value, u: Value) -> Value:
    """Lane `u` of row `v`."""
    at = _lane_pointer(
        builder, builder.gep(plane, [v]), _place(builder, plane, u), plane.type.pointee.element
    )
    return builder.zext(builder.load(at), I64)


@primitive(lambda _plane, _at, like: VectorType(like.bits, like.lanes, like.stripes))
def load_at(builder: Any, plane: Value, at: Value, like: Value) -> Value:
    """A vector with the shape of `like` (a vector or rows), read from a place in `plane` on.

    Of rows in stripes, only a single stripe or a whole row can be read.
    """
    source, _, target = builder.kinds
    x = builder.load(_lane_pointer(builder, plane, at, target.llvm), align=1)
    return x if source.stripes > 1 else _restriped(builder, x, _natural(target), target)


def _as_row_of(builder: Any, plane: Value, x: Value) -> Value:
    """Local costs in lanes as wide as those of `plane`."""
    # Sign extension keeps infinity infinite; finite 16-bit local costs are below 2**15.
    return builder.sext(x, ir.VectorType(plane.type.pointee.element, x.type.count))


as_row_of = primitive(lambda plane, _: plane.row)(_as_row_of)


def _store_at(builder: Any, plane: Value, at: Value, x: Value) -> None:
    """Write `x`, of any length, from a place on."""
    if isinstance(x.type, ir.VectorType):
        x = _as_row_of(builder, plane, x)
    builder.store(x, _lane_pointer(builder, plane, at, x.type), align=1)


store_at = primitive(void)(_store_at)


@primitive(void)
def stream(builder: Any, plane: Value, x: Value) -> None:
    """Write a row past the caches. Its array must come from `memory.scratch`, which aligns it."""
    store = builder.store(x, plane, align=min(64, x.type.count * x.type.element.width // 8))
    store.set_metadata("nontemporal", builder.module.add_metadata([I32(1)]))


def _prefetch(builder: Any, plane: Value, at: Value) -> None:
    """Start fetching the cache line that holds a place."""
    fetch_line(builder, _lane_pointer(builder, plane, at, ir.IntType(8)))


prefetch = primitive(void)(_prefetch)


@primitive(void)
def prefetch_row(builder: Any, plane: Value) -> None:
    """Start fetching a whole row."""
    kind = plane.type.pointee
    for at in range(0, kind.count, 512 // kind.element.width):
        _prefetch(builder, plane, I64(at))


@primitive(void)
def keep_loops_rolled(builder: Any) -> None:
    """Forbid unrolling in the calling function, whose loops are short or already need every register."""
    builder.function.attributes.add("optsize")


@primitive(_integer)
def lowest(builder: Any, x: Value) -> Value:
    """The smallest lane."""
    name = f"llvm.vector.reduce.umin.v{x.type.count}{x.type.element}"
    return builder.zext(call(builder, name, x.type.element, x), I64)


@primitive(_integer)
def zero_lanes(builder: Any, x: Value, start: Value) -> Value:
    """One bit for each of up to 64 lanes from lane `start` on, set where the lane is 0."""
    x = _restriped(builder, x, builder.kinds[0], _natural(builder.kinds[0]))
    bits = builder.bitcast(builder.icmp_unsigned("==", x, x.type(None)), ir.IntType(x.type.count))
    if x.type.count <= 64:
        return builder.zext(bits, I64)
    return builder.trunc(builder.lshr(bits, builder.zext(start, bits.type)), I64)


@primitive(_integer)
def first_bit(builder: Any, bits: Value) -> Value:
    """The place of the lowest bit that is set."""
    return builder.cttz(bits, cgutils.false_bit)


@primitive(like_first)
def wrapping_add(builder: Any, x: Value, y: Value) -> Value:
    """x + y modulo the lane's range."""
    return builder.add(x, y)


@primitive(like_first)
def wrapping_subtract(builder: Any, x: Value, y: Value) -> Value:
    """x - y modulo the lane's range."""
    return builder.sub(x, y)


@primitive(like_first)
def multiply_high(builder: Any, x: Value, y: Value) -> Value:
    """The upper half of x * y."""
    bits = x.type.element.width
    wide = ir.VectorType(ir.IntType(2 * bits), x.type.count)
    product = builder.mul(builder.zext(x, wide), builder.zext(y, wide))
    return builder.trunc(builder.lshr(product, constant(wide, bits)), x.type)


@primitive(lambda x: VectorType(2 * x.bits, x.lanes, x.stripes))
def widen(builder: Any, x: Value) -> Value:
    """Local costs in lanes twice as wide."""
    return builder.sext(x, ir.VectorType(ir.IntType(2 * x.type.element.width), x.type.count))


@primitive(lambda x: VectorType(x.bits // 2, x.lanes, x.stripes))
def narrow(builder: Any, x: Value) -> Value:
    """The reverse of `widen`."""
    return builder.trunc(x, ir.VectorType(ir.IntType(x.type.element.width // 2), x.type.count))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def shift(_: Any, x: Any, by: Any, fill: Any) -> Any:
    """Move every lane `by` places up (a constant), filling with 0 or, for -1, infinity."""
    if not isinstance(by, types.IntegerLiteral) or not isinstance(fill, types.IntegerLiteral):
        return None
    sources = [u - by.literal_value for u in x.order]
    sources = [x.order.index(u % x.lanes) + (0 if 0 <= u < x.lanes else x.lanes) for u in sources]
    # Whole runs of 128 bits move first, and then lanes within them. Left to itself, LLVM takes four
    # AVX2 instructions for these two.
    run, words = 128 // x.bits, ir.VectorType(I64, x.lanes * x.bits // 64)
    firsts, lasts = ([at // run for at in sources[end::run]] for end in (0, run - 1))
    within = [
        to // run * run + at % run + (0 if at // run == firsts[to // run] else x.lanes)
        for to, at in enumerate(sources)
    ]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Value:
        row, edge = builder.bitcast(args[0], words), constant(words, fill.literal_value)
        low, high = (
            builder.bitcast(pick(builder, row, edge, [2 * n + k for n in runs for k in (0, 1)]), x.llvm)
            for runs in (firsts, lasts)
        )
        return pick(builder, low, high, within)

    return x(x, by, fill), lower


def _store(builder: Any, plane: Value, v: Value, x: Value) -> None:
    target, _, source = builder.kinds
    _store_at(builder, builder.gep(plane, [v]), I64(0), _restriped(builder, x, source, target))


def _load(builder: Any, plane: Value, v: Value) -> Value:
    return builder.load(builder.gep(plane, [v]), align=1)


define_operator(operator.add, RowsType, lambda b, plane, n: b.gep(plane, [n]))
define_operator(operator.getitem, RowsType, _load, lambda plane, _: plane.row)
define_operator(operator.setitem, RowsType, _store, void)
define_operator(operator.add, VectorType, lambda b, x, y: lanewise(b, "uadd.sat", x, y))
define_operator(operator.sub, VectorType, lambda b, x, y: lanewise(b, "usub.sat", x, y))
define_operator(min, VectorType, lambda b, x, y: lanewise(b, "umin", x, y))
define_operator(operator.or_, VectorType, lambda b, x, y: b.or_(x, y))
define_operator(operator.and_, VectorType, lambda b, x, y: b.and_(x, y))
define_operator(operator.rshift, VectorType, lambda b, x, n: b.lshr(x, saturated(b, x.type, n)))
