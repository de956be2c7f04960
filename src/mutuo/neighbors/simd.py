"""SIMD vectors for kernels.

These are LLVM's generic vectors, which it maps to AVX-512, AVX2 or NEON. Explicit vectors keep the
hot loops vectorized regardless of the optimizer. Arrays are C-contiguous and indexed flat.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

from mutuo.runtime.jit import inline_kernel

# A vector is two registers: with more, the four that the hot loops carry would spill to memory.
_CHOSEN = vars(config)["CPU_FEATURES"]
FLOAT_LANES = 16 if "+avx512bw" in (get_host_cpu_features() if _CHOSEN is None else _CHOSEN) else 8
SHORT_LANES = 4 * FLOAT_LANES
NARROW_LANES = 16  # int16 lanes of the `_narrow` functions, on every processor

intrinsic: Callable[[Any], Any] = extending.intrinsic  # callers omit the typing context
_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or {types.float64: FLOAT_LANES, types.int16: SHORT_LANES}[dtype]
        super().__init__(f"Vector({dtype}, {self.count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _get_pointer(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Any:
    """The address of `count` elements, which are bounds-checked under NUMBA_BOUNDSCHECK."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for index in (args[1], builder.add(args[1], args[1].type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [args[1]])


def _repeat(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.DoubleType)


def _less(builder: Any, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)("<", a, b)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return (builder.fsub if _is_float(a) else builder.sub)(a, b)


def _absolute_difference(builder: Any, a: Any, b: Any) -> Any:
    difference = _subtract(builder, a, b)
    if _is_float(a):
        fabs = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(a.type, [a.type]), f"llvm.fabs.v{a.type.count}f64"
        )
        return builder.call(fabs, [difference])
    zero = a.type(None)
    return builder.select(
        _less(builder, difference, zero), builder.sub(zero, difference), difference
    )


def _define_binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, args: emit(builder, *args)

    return intrinsic(operation)


subtract = _define_binary(_subtract)
add = _define_binary(lambda builder, a, b: (builder.fadd if _is_float(a) else builder.add)(a, b))
absolute_difference = _define_binary(_absolute_difference)
minimum = _define_binary(lambda builder, a, b: builder.select(_less(builder, a, b), a, b))
maximum = _define_binary(lambda builder, a, b: builder.select(_less(builder, b, a), a, b))


@inline_kernel
def keep_smallest(kept: Any, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any, Any]:
    """One slot of a branch-free insertion sort: by lane, the smallest value and then the others."""
    kept, a = minimum(kept, a), maximum(kept, a)
    kept, b = minimum(kept, b), maximum(kept, b)
    kept, c = minimum(kept, c), maximum(kept, c)
    return minimum(kept, d), a, b, c, maximum(kept, d)


def _define_load(count: int | None) -> Any:
    def operation(typing: Any, array: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            pointer = _get_pointer(context, builder, signature, args, vector.count)
            return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)

        return Vector(array.dtype, count)(array, types.intp), emit

    return intrinsic(operation)


def _define_load_broadcast(count: int | None) -> Any:
    """One element of an array in every lane."""

    def operation(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = builder.load(_get_pointer(context, builder, signature, args, 1))
            return _repeat(builder, context.get_value_type(signature.return_type), value)

        return Vector(array.dtype, count)(array, types.intp), emit

    return intrinsic(operation)


def _define_broadcast(count: int | None) -> Any:
    """A float64 or int16 in every lane."""

    def operation(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _repeat(builder, context.get_value_type(signature.return_type), args[0])

        return Vector(value, count)(value), emit

    return intrinsic(operation)


load, load_narrow = map(_define_load, (None, NARROW_LANES))
load_broadcast, load_broadcast_narrow = map(_define_load_broadcast, (None, NARROW_LANES))
broadcast, broadcast_narrow = map(_define_broadcast, (None, NARROW_LANES))


@intrinsic
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _get_pointer(context, builder, signature, args, vector.count)
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def select_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_less(builder, args[0], args[1]), args[2], args[3])

    return then(a, b, then, otherwise), emit


@intrinsic
def compare_less(typing: Any, a: Any, b: Any) -> Any:
    """A bit mask of the lanes where a < b."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(_less(builder, *args), ir.IntType(a.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), emit


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def find_lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return bits(bits), emit
