"""Hands a state to a kernel as one pointer.

Numba passes a tuple by value, a dozen words for each array, at every call from Python and between helpers.
For a state of fifty arrays that takes microseconds to run and seconds to compile. A handle points to a
table of the arrays' addresses and shapes instead. In a kernel it has the same attributes as the state.
"""

import zlib
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

StateT = TypeVar("StateT")
# For each part: its name, its place in the table, and its dtype and dimensions or else its own outline.
Outline = tuple[tuple[str, int, Any, int | None], ...]
_WORD = ir.IntType(64)


def handle_of(state: StateT) -> StateT:
    """A stand-in for `state` as a kernel's argument. The two share their memory."""
    return cast("StateT", _Handle(state))


class _HandleType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, parts: dict[str, tuple[Any, int]]) -> None:
        self.parts = parts  # each part's type, and where it starts in the table
        super().__init__(name=f"{name}_{zlib.crc32(repr(parts).encode()):08x}")


class _Handle:
    def __init__(self, state: Any) -> None:
        words: list[int] = []
        self._numba_type_ = _type_of(*_describe(state, words))
        self._state, self._table = state, np.array(words, np.uint64)
        self.address = self._table.ctypes.data


def _describe(state: Any, words: list[int]) -> tuple[str, Outline]:
    """Append a state's addresses and shapes to the table."""
    parts: list[tuple[str, int, Any, int | None]] = []
    start = len(words)
    for name, part in zip(state._fields, state, strict=True):
        offset = len(words) - start
        if isinstance(part, tuple):
            parts.append((name, offset, _describe(part, words), None))
        else:
            array = np.asarray(part.base) if isinstance(part, np.record) else part
            assert array.flags.c_contiguous, name
            parts.append((name, offset, part.dtype, part.ndim))
            words += [array.__array_interface__["data"][0], *part.shape]
    return type(state).__name__, tuple(parts)


@cache  # Making Numba's types takes longer than making a small learner.
def _type_of(name: str, outline: Outline) -> _HandleType:
    def part_type(what: Any, dimensions: int | None) -> Any:
        if dimensions is None:
            return _type_of(*what)
        return types.Array(from_dtype(what), dimensions, "C") if dimensions else from_dtype(what)

    return _HandleType(name, {part: (part_type(*kind), offset) for part, offset, *kind in outline})


class _HandleModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, handle: _HandleType) -> None:
        super().__init__(manager, handle, _WORD.as_pointer())


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _HandleType

    def generic_resolve(self, handle: _HandleType, name: str) -> Any:
        return handle.parts[name][0] if name in handle.parts else None


def _unbox(handle: _HandleType, value: Any, boxing: Any) -> Any:
    address = boxing.pyapi.object_getattr_string(value, "address")
    pointer = boxing.pyapi.long_as_voidptr(address)
    boxing.pyapi.decref(address)
    return NativeValue(boxing.builder.bitcast(pointer, _WORD.as_pointer()))


def _get_part(context: Any, builder: Any, handle: _HandleType, table: Any, name: str) -> Any:
    part, offset = handle.parts[name]
    if isinstance(part, _HandleType):
        return builder.gep(table, [_WORD(offset)])

    def word(index: int) -> Any:
        value = builder.load(builder.gep(table, [_WORD(offset + index)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # So loops need not reload it.
        return value

    if isinstance(part, types.Record):
        return builder.inttoptr(word(0), context.get_value_type(part))
    shape = [word(1 + axis) for axis in range(part.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(part.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(part)(context, builder)
    data = builder.inttoptr(word(0), array.data.type)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


register_model(_HandleType)(_HandleModel)
infer_getattr(_Attributes)
unbox(_HandleType)(_unbox)
lower_getattr_generic(_HandleType)(_get_part)
