"""Sixteen float32 values as one register-held vector, for numba.

numba vectorises simple loops, but cannot keep a block of a matrix product in registers. These few
operations can. LLVM maps them to whatever the processor has: AVX-512, AVX2, SSE or NEON.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

LANES = 16
# Callers leave out the first argument, which numba's own annotation does not say.
intrinsic: Any = extending.intrinsic
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="dredist.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes: Any = _LanesType()


def _emit(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: build(builder, *arguments)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Sixteen values from a flat position in a C-ordered array. Bounds are the caller's to keep."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _lanes), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring a flat position into the cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        address = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        for_reading, to_keep, as_data = word(0), word(3), word(1)
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, for_reading, to_keep, as_data])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


@intrinsic
def repeat(typing: Any, array: Any, index: Any) -> Any:
    """The value at a flat position, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _splat(builder, builder.load(_address(context, builder, signature, arguments)))

    return _lanes(array, types.intp), generate


@intrinsic
def constant(typing: Any, value: Any) -> Any:
    return _lanes(types.float32), _emit(_splat)


@intrinsic
def add(typing: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), _emit(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _lanes(_lanes, _lanes, _lanes), _emit(_multiply_add)


@intrinsic
def lesser(typing: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), _emit(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@intrinsic
def set_if_above(typing: Any, flags: Any, bit: Any, value: Any, limit: Any) -> Any:
    """Each lane is read as two 16-bit whole numbers."""

    def build(builder: Any, *vectors: Any) -> Any:
        flags, bit, value, limit = (builder.bitcast(vector, _SHORTS) for vector in vectors)
        chosen = builder.select(builder.icmp_signed(">", value, limit), builder.or_(flags, bit), flags)
        return builder.bitcast(chosen, _FLOATS)

    return _lanes(_lanes, _lanes, _lanes, _lanes), _emit(build)


@intrinsic
def nonzero_bits(typing: Any, value: Any) -> Any:
    """A bit for each lane that is not zero, the first lane lowest."""

    def build(builder: Any, value: Any) -> Any:
        flags = builder.fcmp_unordered("!=", value, _FLOATS(0.0))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes), _emit(build)


# Adding this rounds to a whole number, which lands in the low bits.
_ROUNDER = 1.5 * 2**23
# A polynomial for 2^f on [-1/2, 1/2], highest power first.
_SERIES = (1.3276472e-3, 9.6755410e-3, 5.5507132e-2, 2.4022120e-1, 6.9314694e-1, 1.0000001)
# Smaller kernels become zero, so that their products are never subnormal, which is very slow.
_VANISHED = -60.0


@intrinsic
def exp2(typing: Any, power: Any) -> Any:
    """2^power, for powers up to about zero, to a relative 3e-7."""

    def build(builder: Any, power: Any) -> Any:
        rounded = builder.fadd(power, _FLOATS(_ROUNDER))
        fraction = builder.fsub(power, builder.fsub(rounded, _FLOATS(_ROUNDER)))
        series = _FLOATS(_SERIES[0])
        for coefficient in _SERIES[1:]:
            series = _multiply_add(builder, series, fraction, _FLOATS(coefficient))
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS(23))
        value = builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)
        return builder.select(builder.fcmp_ordered(">", power, _FLOATS(_VANISHED)), value, _FLOATS(0.0))

    return _lanes(_lanes), _emit(build)
