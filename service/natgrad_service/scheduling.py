"""Where work runs: on the event loop if it is cheap, on a thread if it would hold up other streams."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

# The longest that one stream keeps the loop. A hop to a thread and back costs about a tenth of it.
TIME_SLICE = 1e-3


async def run(seconds: float, function: Callable[[*Args], T], *args: *Args) -> T:
    """Call a function that is expected to take about `seconds`."""
    if seconds <= TIME_SLICE:
        return function(*args)
    return await asyncio.to_thread(function, *args)
