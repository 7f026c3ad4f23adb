"""Sizes that the compiler knows, and scratch arrays that cost no allocation.

Numba unrolls a small matrix loop only if its length is a constant. A tuple's length is part of its type, so kernels
take each size as a tuple of that length, and stay cacheable.
"""

from collections.abc import Callable, Sized
from functools import cache
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from echotrack.geometry import Floats

Size = Sized

LONG_JOB = 1000
LARGEST_FIXED = 16
STACK_VALUES = 18 * 18  # Enough to smooth nine states.


@cache
def flexible(length: int) -> Size:
    """A size that the compiler does not know, so that one compilation serves all lengths."""
    return np.empty(length, np.uint8)


@cache
def fixed(length: int) -> Size:
    """A size that the compiler knows, unless it is too large to gain from that."""
    return (0,) * length if length <= LARGEST_FIXED else flexible(length)


def suited(length: int, steps: int) -> Size:
    """The size for a job of so many steps. A short job is not worth a compilation of its own."""
    return fixed(length) if steps >= LONG_JOB else flexible(length)


def _scratch(_: Any, shape: Any) -> Any:
    """`np.empty(shape)` for a kernel's own use, on the stack if it is small. Never return it, or a view of it."""
    array_type = types.Array(types.float64, len(shape), "C")
    signature = array_type(types.UniTuple(types.intp, len(shape)))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, arguments[0])
        item_size = cgutils.intp_t(8)
        strides = [item_size]
        for length in reversed(lengths):
            strides.insert(0, builder.mul(strides[0], length))
        array = context.make_array(array_type)(context, builder)
        with builder.if_else(builder.icmp_unsigned("<=", strides[0], cgutils.intp_t(8 * STACK_VALUES))) as (
            fits,
            large,
        ):
            with fits:
                data = cgutils.alloca_once(builder, context.get_data_type(types.float64), STACK_VALUES)
                populate_array(array, data=data, shape=lengths, strides=strides[1:], itemsize=item_size, meminfo=None)
            with large:
                array._setvalue(context.compile_internal(builder, _on_heap, signature, arguments))
        return array._getvalue()

    return signature, generate


def _on_heap(shape: tuple[int, ...]) -> Any:
    return np.empty(shape)


def _borrowed(_: Any, argument_type: Any) -> Any:
    """A kernel's argument, an array or tuples of them, without the reference counts that each use would lock."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def strip(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                members = zip(cast(Any, kind), cgutils.unpack_tuple(builder, value), strict=True)
                return context.make_tuple(builder, kind, [strip(*member) for member in members])
            if not isinstance(kind, types.Array):
                return value
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()

        return strip(argument_type, arguments[0])

    return argument_type(argument_type), generate


scratch = cast(Callable[[tuple[int, ...]], Floats], intrinsic(_scratch))
borrowed = cast(Callable[[Any], Any], intrinsic(_borrowed))
