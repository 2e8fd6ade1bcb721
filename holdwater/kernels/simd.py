"""Vectors as values in Numba, for the loops that its vectoriser can't keep in registers.

They compile to LLVM's portable vectors. Only `dot_bytes` needs a particular processor.
Arrays are contiguous, indices count elements from an array's start, and nothing checks bounds.
Numba's cache does not see a change to this file: delete `kernels/__pycache__` after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


@numba.njit(cache=True)
def aligned_floats(size: int) -> np.ndarray:
    """Starts on a cache line: a load that straddles two costs double."""
    spare = np.empty(size + 16, np.float32)
    skip = -np.int64(spare.ctypes.data) % 64 // 4
    return spare[skip : skip + size]


def _address(context: Any, builder: Any, array_type: Any, arguments: Any, vector: Any) -> Any:
    array, index = arguments[:2]
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lanewise(builder: Any, name: str, *vectors: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{vectors[0].type.count}f32", vectors[0].type, *vectors)


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT(0))
    return _pick(builder, single, single, [0] * lanes)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, arguments, vector), align=1, typ=vector)

    return Vector(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments, arguments[2].type), align=1)

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], lanes.literal_value)

    return Vector(value, lanes.literal_value)(value, lanes), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, a, a), lambda context, builder, signature, arguments: _lanewise(builder, "fmuladd", *arguments)


@intrinsic
def to_float(_: Any, integers: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(arguments[0], ir.VectorType(_FLOAT, integers.lanes))

    return Vector(types.float32, integers.lanes)(integers), emit


@intrinsic
def to_bytes(_: Any, floats: Any) -> Any:
    """Rounds down floats that are in [0, 256)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = builder.fptosi(arguments[0], ir.VectorType(_INT, floats.lanes))
        return builder.trunc(integers, ir.VectorType(ir.IntType(8), floats.lanes))

    return Vector(types.uint8, floats.lanes)(floats), emit


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """For x <= 0, to within 1e-5 of the value. LLVM's own exp calls the C library lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(value: float, kind: Any = _FLOAT) -> Any:
            return _repeat(builder, kind(value), x.lanes)

        power = _larger(builder, constant(-80.0), arguments[0])
        twos = _lanewise(builder, "rint", builder.fmul(power, constant(math.log2(math.e))))
        rest = _lanewise(builder, "fmuladd", twos, constant(-math.log(2)), power)
        series = constant(1 / math.factorial(6))
        for order in range(5, -1, -1):
            series = _lanewise(builder, "fmuladd", series, rest, constant(1 / math.factorial(order)))
        exponent = builder.add(builder.fptosi(twos, ir.VectorType(_INT, x.lanes)), constant(127, _INT))
        return builder.fmul(series, builder.bitcast(builder.shl(exponent, constant(23, _INT)), series.type))

    return x(x), emit


@intrinsic
def hadamard(_: Any, x: Any) -> Any:
    """The product with Sylvester's matrix of ones and minus ones, in log2(lanes) butterflies."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lanes = arguments[0], range(x.lanes)
        for distance in (1 << bit for bit in range(x.lanes.bit_length() - 1)):
            signs = ir.Constant(value.type, [-1.0 if lane & distance else 1.0 for lane in lanes])
            partners = _pick(builder, value, value, [lane ^ distance for lane in lanes])
            value = _lanewise(builder, "fmuladd", value, signs, partners)
        return value

    return x(x), emit


@intrinsic
def dot_bytes(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Adds to each 32-bit lane the dot product of four unsigned and four signed bytes. Needs AVX-512 VNNI."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from llvmlite.binding import llvm_version_info

        # LLVM 22 changed the operands' declared type from words to bytes.
        operand = ir.VectorType(ir.IntType(8), 64) if llvm_version_info[0] >= 22 else ir.VectorType(_INT, 16)
        parts = []
        for first in range(0, sums.lanes, 16):
            total, a, b = (_pick(builder, whole, whole, list(range(first, first + 16))) for whole in arguments)
            a, b = builder.bitcast(a, operand), builder.bitcast(b, operand)
            parts.append(_call(builder, "llvm.x86.avx512.vpdpbusd.512", total.type, total, a, b))
        while len(parts) > 1:
            joined = list(range(2 * parts[0].type.count))
            parts = [_pick(builder, low, high, joined) for low, high in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return sums(sums, sums, sums), emit


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _binary(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def lanewise(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, arguments: combine(builder, *arguments)

    return lanewise


def _across(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def fold(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = arguments[0]
            while (half := value.type.count // 2) > 0:
                low, high = (_pick(builder, value, value, list(range(at, at + half))) for at in (0, half))
                value = combine(builder, low, high)
            return builder.extract_element(value, _INT(0))

        return vector.dtype(vector), emit

    return fold


def _operator(symbol: Callable[..., Any], combine: Callable[..., Any]) -> None:
    lanewise = _binary(combine)
    overload(symbol)(lambda a, b: (lambda a, b: lanewise(a, b)) if isinstance(a, Vector) else None)


maximum, minimum = _binary(_larger), _binary(_smaller)
largest_lane, smallest_lane, sum_lanes = _across(_larger), _across(_smaller), _across(ir.IRBuilder.fadd)
_operator(operator.add, ir.IRBuilder.fadd)
_operator(operator.sub, ir.IRBuilder.fsub)
_operator(operator.mul, ir.IRBuilder.fmul)
