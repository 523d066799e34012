"""Vectors of eight floats as a Numba type.

Numba's own vectoriser needs long loops and leave to reorder sums. Rows here are short and the order of a
sum must be fixed, so kernels say what they mean: they load eight lanes, use the ordinary operators on
them (a scalar stands for eight copies) and store them. LLVM maps that to the CPU's own vectors.

The functions of this module work only inside kernels. Nothing checks bounds: the last axis of an array
must be contiguous and `padded`.
"""

import math
import mmap
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import DTypeLike

from natgrad.result import Array

LANES = 8
# The floats in the widest register of the CPU that kernels are compiled for, where that is more.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE = 2 * LANES if "+avx512f" in _FEATURES else LANES
_CACHE_LINE = 64
# From these sizes on an array gets pages of its own, and asks for huge ones as NumPy's arrays do.
_MAPPED_BYTES, _HUGE_BYTES = 2**20, 2**22

Vector = Any


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two.

    Large ones take no memory until they are used.
    """
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = _pages(size) if size >= _MAPPED_BYTES else np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def _pages(size: int) -> Array:
    """In an older process, `np.zeros` reuses the heap for up to 32 MiB, and writes to it."""
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if size >= _HUGE_BYTES:
        with suppress(AttributeError, OSError):  # Not every system has them.
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int = LANES) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(name=f"{element}x{lanes}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lanes = ir.VectorType(manager[vector.element].get_value_type(), vector.lanes)
        super().__init__(manager, vector, lanes)


register_model(VectorType)(_VectorModel)
_MASK = VectorType(types.boolean)
_INDEX = ir.IntType(32)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _spread(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """A scalar or a vector of any precision as a vector of the target's."""
    lanes = context.get_value_type(target)
    if source == target:
        return value
    if isinstance(source, VectorType):
        return (builder.fpext if target.element == types.float64 else builder.fptrunc)(value, lanes)
    scalar = context.cast(builder, value, source, target.element)
    first = builder.insert_element(lanes(ir.Undefined), scalar, _INDEX(0))
    return _shuffle(builder, first, [0] * target.lanes)


def _widest(operands: Any) -> VectorType | None:
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    return max(vectors, key=lambda vector: getattr(vector.element, "bitwidth", 0), default=None)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    lanes = operands[0].type
    name = f"llvm.{name}.v{lanes.count}{lanes.element.intrinsic_name}"
    signature = ir.FunctionType(lanes, [lanes] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], result: VectorType | None = None) -> None:
    """Teach Numba a function whose first or second operand is a vector."""
    typers = {
        1: lambda a: _widest([a]) and (result or a),
        2: lambda a, b: _widest([a, b]) and (result or _widest([a, b])),
    }
    type_callable(function)(lambda _: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = _widest(signature.args)
        assert target is not None
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, source, target) for value, source in pairs))

    mixed = [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]
    for operands in mixed if arity == 2 else [(VectorType,)]:
        lower_builtin(function, *operands)(lower)


def minimum(a: Vector, b: Vector) -> Vector:
    """The smaller in each lane; `b` where either is NaN."""
    raise NotImplementedError


def maximum(a: Vector, b: Vector) -> Vector:
    """The larger in each lane; `b` where either is NaN."""
    raise NotImplementedError


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _function, _emit in [
    (operator.add, ir.IRBuilder.fadd),
    (operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
    (operator.and_, ir.IRBuilder.and_),
    (operator.or_, ir.IRBuilder.or_),
    (operator.ior, ir.IRBuilder.or_),
    (minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)),
    (maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)),
]:
    _lanewise(_function, 2, _emit)
_lanewise(operator.lt, 2, _comparison("<"), _MASK)
_lanewise(operator.gt, 2, _comparison(">"), _MASK)
_lanewise(operator.invert, 1, ir.IRBuilder.not_)
_lanewise(abs, 1, lambda builder, a: _call(builder, "fabs", a))
_lanewise(math.sqrt, 1, lambda builder, a: _call(builder, "sqrt", a))


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [values[1]] if isinstance(index_type, types.Integer) else cgutils.unpack_tuple(builder, values[1])
    return cgutils.get_item_pointer(context, builder, array_type, array, index, wraparound=False)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: VectorType) -> Any:
    pointer = _pointer(context, builder, signature, values)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    function: Callable[..., Any] = intrinsic(definition)
    return function


@_intrinsic
def element(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]` without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values))

    return array.dtype(array, index), emit


def vectors_of(lanes: int) -> tuple[Callable[..., Vector], Callable[..., Vector]]:
    """`load` and `splat` for so many lanes. Arithmetic and `store` take vectors of any one width."""

    def load(typing: Any, array: Any, index: Any) -> Any:
        """The elements from `array[index]` on."""
        vector = VectorType(array.dtype, lanes)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, vector), align=4)

        return vector(array, index), emit

    def splat(typing: Any, value: Any) -> Any:
        """Copies of a float, in its own precision, or of a bool."""
        vector = VectorType(types.unliteral(value), lanes)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _spread(context, builder, values[0], value, vector)

        return vector(value), emit

    return _intrinsic(load), _intrinsic(splat)


load, splat = vectors_of(LANES)


@_intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector from `array[index]` on, in the array's precision."""
    vector = VectorType(array.dtype, getattr(value, "lanes", LANES))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _spread(context, builder, values[2], value, vector)
        builder.store(lanes, _address(context, builder, signature, values, vector), align=4)

    return types.void(array, index, value), emit


@_intrinsic
def rows_of(typing: Any, array: Any, rows: Any, columns: Any, hop: Any) -> Any:
    """An array's memory as a matrix whose rows start `hop` elements apart, and so may overlap."""
    matrix = types.Array(array.dtype, 2, "A")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, view = context.make_array(array)(context, builder, values[0]), context.make_array(matrix)
        size = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        result, strides = view(context, builder), [builder.mul(values[3], size), size]
        populate_array(result, source.data, values[1:3], strides, size, meminfo=None)
        return result._getvalue()

    return matrix(array, types.intp, types.intp, types.intp), emit


@_intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, in one instruction where the CPU has it."""
    lanes = _widest([a, b, c])
    assert lanes is not None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return _call(builder, "fmuladd", *(_spread(context, builder, *pair, lanes) for pair in pairs))

    return lanes(a, b, c), emit


@_intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where the mask holds, and `b` in the others. One of the two is a vector."""
    lanes = _widest([a, b])
    assert lanes is not None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_spread(context, builder, *pair, lanes) for pair in pairs))

    return lanes(mask, a, b), emit


@_intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), emit


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = values[0]
        for distance in (4, 2, 1):
            lanes = builder.fadd(lanes, _shuffle(builder, lanes, [i ^ distance for i in range(LANES)]))
        return builder.extract_element(lanes, _INDEX(0))

    return vector.element(vector), emit
