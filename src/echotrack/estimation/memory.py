"""Arrays that cost a kernel no allocation and no reference counts."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from echotrack.aliases import Floats

STACK_VALUES = 18 * 18  # Enough to smooth nine states.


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
        is_small = builder.icmp_unsigned("<=", strides[0], cgutils.intp_t(8 * STACK_VALUES))
        with builder.if_else(is_small) as (fits, large):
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
