"""Where work runs: on the event loop if it is cheap, on a thread if it would hold up other streams."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

import anyio

T = TypeVar("T")
Args = TypeVarTuple("Args")

# The longest that one stream keeps the loop. A hop to a thread and back costs about a tenth of it.
TIME_SLICE = 1e-3
# Far more than there are cores. The system shares the cores among running threads, whereas work that
# queued for a thread would wait for the whole of someone else's heavy chunk.
THREADS = 64

_tasks: set["asyncio.Task[Any]"] = set()


def provide_threads() -> None:
    """For the running loop. They are started only as they are needed."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS, "natgrad"))


async def run(seconds: float, function: Callable[[*Args], T], *args: *Args) -> T:
    """Call a function that is expected to take about `seconds`."""
    if seconds <= TIME_SLICE:
        return function(*args)
    return await on_thread(function, *args)


async def on_thread(function: Callable[[*Args], T], *args: *Args) -> T:
    return await to_its_end(asyncio.get_running_loop().run_in_executor(None, function, *args))


async def to_its_end(work: "asyncio.Future[T]") -> T:
    """For work that cannot be stopped: a caller that is cancelled still waits for it, and keeps its locks."""
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        with anyio.CancelScope(shield=True):
            await asyncio.wait([work])
        raise
    finally:
        del work  # Or its exception would hold this frame, and so itself and the message that it refused.


def in_background(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    """A task that lives until it is done; the loop itself keeps only a weak reference."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task
