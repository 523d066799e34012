"""Compiles the kernels that only a whole frame reaches, so that no chunk waits for them."""

from typing import Any

from numba import float64, int64, typeof

from natgrad.iva.memory import replay
from natgrad.iva.microphones import find_copies
from natgrad.iva.projection import project
from natgrad.iva.spectra import give, take
from natgrad.iva.state import State
from natgrad.iva.steering import align, steer
from natgrad.iva.watch import compare, leakage

# Each kernel's arguments after the state.
_ARGUMENTS: dict[Any, tuple[Any, ...]] = {
    take: (),
    give: (float64,),
    find_copies: (),
    replay: (int64,),
    steer: (float64,),
    align: (),
    project: (),
    leakage: (),
    compare: (float64, float64),
}


def compile_frame_kernels(handle: State) -> None:
    for function, arguments in _ARGUMENTS.items():
        if not function.overloads:
            function.compile((typeof(handle), *arguments))
