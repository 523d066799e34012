"""One `watch` socket: the learner's state at intervals, and its rows thinned for display."""

import asyncio
import math
from contextlib import suppress
from dataclasses import replace
from time import monotonic

import anyio
import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from natgrad_service import sockets
from natgrad_service.audience import Viewer
from natgrad_service.hosted import Hosted
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Array, Outputs, Result
from natgrad_service.protocol.errors import Refusal
from natgrad_service.protocol.messages import State

FRAME_SECONDS = 0.05
STATE_SECONDS = 0.5
# Whatever rate is asked for, so that a frame is quick to make.
_FRAME_VALUES = 2**17


async def watch(socket: WebSocket, hosted: Hosted, outputs: Outputs, rate: int) -> None:
    viewer, state = Viewer(), State(**dict(await hosted.info()))
    hosted.viewers.add(viewer)
    try:
        await sockets.greet(socket, state.model_dump_json())
        async with anyio.create_task_group() as tasks:

            async def until_closed() -> None:
                while (await socket.receive())["type"] != "websocket.disconnect":  # noqa: ASYNC110
                    await asyncio.sleep(FRAME_SECONDS)  # A viewer has nothing to say.
                tasks.cancel_scope.cancel()

            tasks.start_soon(until_closed)
            with suppress(WebSocketDisconnect):
                try:
                    await _show(socket, hosted, viewer, outputs, rate)
                except Refusal as refusal:
                    await sockets.end(socket, refusal, hosted.position)
            tasks.cancel_scope.cancel()
    except WebSocketDisconnect:
        pass
    finally:
        hosted.viewers.discard(viewer)


async def _show(socket: WebSocket, hosted: Hosted, viewer: Viewer, outputs: Outputs, rate: int) -> None:
    framed = stated = monotonic()
    # Up to a second's rows may be saved up, so that a source which sends in bursts is not thinned for that.
    allowance = float(rate)
    while not viewer.ending:
        await asyncio.sleep(FRAME_SECONDS)
        now = monotonic()
        if unseen := viewer.take():
            allowance, framed = min(allowance + rate * (now - framed), rate), now
            frame = thinned(unseen, outputs, max(1, int(allowance)))
            allowance -= len(frame.rows)
            await socket.send_bytes(frames.encode_result(frame))
        if now - stated >= STATE_SECONDS:
            await socket.send_text(State(**dict(await hosted.info())).model_dump_json())
            stated = now
    raise viewer.ending


def thinned(chunks: list[tuple[Array, Result]], outputs: Outputs, most: int) -> Result:
    """Consecutive results as one, with their input, and about `most` evenly spaced rows of each array.

    `rows` and `output_rows` give the stream indices of the rows that are left.
    """
    last = chunks[-1][1]
    chunks = [
        (samples, result)
        for samples, result in chunks
        if result.incarnation == last.incarnation and result.arrays.keys() == last.arrays.keys()
    ]
    first = chunks[0][1]
    parts = {name: [result.arrays[name] for _, result in chunks] for name in last.arrays}
    parts["input"] = [samples.reshape(len(samples), -1) for samples, _ in chunks if len(samples)]
    indices = {
        "rows": np.concatenate([np.arange(r.start, r.position, dtype=float) for _, r in chunks]),
        "output_rows": np.concatenate(
            [r.output_start + np.arange(len(r.signals), dtype=float) for _, r in chunks]
        ),
    }
    whole = {
        name: np.concatenate(pieces)
        for name, pieces in parts.items()
        if pieces and (outputs is None or name in outputs)
    }
    values = sum(array.size for array in whole.values())
    step = max(1, math.ceil(len(indices["rows"]) / most), math.ceil(values / _FRAME_VALUES))
    arrays = {name: array[::step] for name, array in (whole | indices).items()}
    if "input" in arrays:
        # A browser has no plain numbers for some of the types that a writer may send.
        arrays["input"] = arrays["input"].astype(np.result_type(arrays["input"], np.float32), copy=False)
    events = [event for _, result in chunks for event in result.events]
    return replace(last, start=first.start, output_start=first.output_start, arrays=arrays, events=events)
