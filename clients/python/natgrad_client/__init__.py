"""Clients of the natgrad service: `Client` blocks, and `AsyncClient` mirrors it for asyncio."""

from natgrad_client.blocking import Client, Learner, Stream
from natgrad_client.learners import AsyncClient, AsyncLearner
from natgrad_client.stream import AsyncStream
from natgrad_client.transport import ConnectionLost
from natgrad_service.protocol.chunks import Event, Result
from natgrad_service.protocol.errors import Code, Refusal

__all__ = [
    "AsyncClient",
    "AsyncLearner",
    "AsyncStream",
    "Client",
    "Code",
    "ConnectionLost",
    "Event",
    "Learner",
    "Refusal",
    "Result",
    "Stream",
]
