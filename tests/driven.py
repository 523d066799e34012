"""The asyncio client behind blocking calls, so that one test serves both clients."""

import inspect
from contextlib import suppress

from natgrad_client import AsyncLearner, AsyncStream


class Driven:
    """An object of the asyncio client, each of whose calls is run to its end."""

    def __init__(self, inner, runner):
        self._inner, self._runner = inner, runner

    def __getattr__(self, name):
        value = getattr(self._inner, name)
        return (lambda *args, **kwargs: self._drive(value(*args, **kwargs))) if callable(value) else value

    def __enter__(self):
        return self._drive(self._inner.__aenter__())

    def __exit__(self, *exception):
        self._drive(self._inner.__aexit__(*exception))

    def _drive(self, value):
        if inspect.isasyncgen(value):
            return self._iterate(value)
        if inspect.isawaitable(value):
            value = self._runner.run(_awaited(value))
        return Driven(value, self._runner) if isinstance(value, AsyncLearner | AsyncStream) else value

    def _iterate(self, generator):
        with suppress(StopAsyncIteration):
            while True:
                yield self._drive(anext(generator))


async def _awaited(awaitable):
    return await awaitable
