"""Where work runs: on the event loop if it is cheap, on a thread if it would hold up other streams."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

# The longest that one stream keeps the loop. A hop to a thread and back costs about a tenth of it.
TIME_SLICE = 1e-3
# Far more than there are cores. The system shares the cores among running threads, whereas work that
# queued for a thread would wait for the whole of someone else's heavy chunk.
THREADS = 64


def provide_threads() -> None:
    """For the running loop. They are started only as they are needed."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS, "natgrad"))


async def run(seconds: float, function: Callable[[*Args], T], *args: *Args) -> T:
    """Call a function that is expected to take about `seconds`."""
    if seconds <= TIME_SLICE:
        return function(*args)
    return await asyncio.to_thread(function, *args)
