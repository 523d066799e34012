"""The JSON messages of the stream and the JSON bodies of REST."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from natgrad_service.protocol.chunks import Event
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MAX_INTEGER

Row = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
Incarnation = Annotated[
    int, Field(ge=1, le=MAX_INTEGER, description="Changes when a learner is created, reset or imported.")
]
Position = Annotated[int, Field(description="Rows processed so far.")]
Durable = Annotated[int, Field(description="Rows that would survive a crash of the server.")]

_NUMBER = {"type": ["number", "null"]}
_PAIR = {"type": "array", "items": _NUMBER, "minItems": 2, "maxItems": 2}
# `text` checks the numbers itself, to name the row and column of a bad one.
Samples = Annotated[
    list[Any],
    WithJsonSchema({"type": "array", "items": {"type": "array", "items": {"anyOf": [_NUMBER, _PAIR]}}}),
]


class Message(BaseModel):
    # Validators are built on first use, which keeps importing the client quick.
    model_config = ConfigDict(defer_build=True)


class Request(Message):
    """From a client. A misspelt field is an error, whereas a client ignores fields that it does not know."""

    model_config = ConfigDict(extra="forbid", strict=True)


class ChunkRequest(Request):
    """Rows for a learner."""

    type: Literal["chunk"] = "chunk"
    samples: Samples = Field(description="One list for each row. null is NaN; a complex number is [re, im].")
    start: Row | None = Field(default=None, description="The stream index of the first row.")
    gap: bool = Field(default=False, description="Rows were lost at the source before this chunk.")
    confirmed: Row | None = Field(default=None, description="The sender has all results before this row.")
    incarnation: Incarnation | None = None
    dtype: Literal["float32", "float64", "complex64", "complex128"] | None = Field(
        default=None, description="The type to read the samples as. Double precision by default."
    )


class UpdateRequest(Request):
    type: Literal["update"] = "update"
    settings: dict[str, Any]


class FlushRequest(Request):
    type: Literal["flush"] = "flush"


class SyncRequest(Request):
    type: Literal["sync"] = "sync"
    confirmed: Row | None = None


class Synced(Message):
    type: Literal["synced"] = "synced"
    position: Position
    durable: Durable


class Error(Message):
    type: Literal["error"] = "error"
    code: Code
    message: str
    position: Position | None = None

    @classmethod
    def of(cls, refusal: Refusal) -> Self:
        return cls(code=refusal.code, message=refusal.message, position=refusal.position)

    def refusal(self) -> Refusal:
        return Refusal(self.code, self.message, self.position)


class Updated(Message):
    type: Literal["updated"] = "updated"
    effective_at: int = Field(description="The first row to which the new settings apply.")
    config: dict[str, Any]
    outputs: list[str]


class Summary(Message):
    id: str
    kind: str
    incarnation: Incarnation
    position: Position
    durable: Durable
    status: str = Field(description="warming_up, converging, converged or tracking.")
    streaming: bool = Field(description="Whether a writer is attached.")


class Info(Summary):
    config: dict[str, Any]
    eta: float = Field(description="The learning rate now in force.")
    health: dict[str, Any]
    columns: int = Field(description="Values in each input row.")
    complex: bool = Field(description="Whether samples are complex.")
    outputs: list[str] = Field(description="The arrays that a result can hold.")
    delay: int = Field(description="Input rows by which signals lag the input.")
    decimation: int = Field(description="Input rows for each row of signals.")
    storage_problem: str | None = Field(description="Why `durable` has stopped advancing, if it has.")


class Ready(Info):
    """The greeting on a stream."""

    type: Literal["ready"] = "ready"
    protocol: int
    max_message_bytes: int
    max_unconfirmed_bytes: int
    max_unconfirmed_chunks: int


class State(Info):
    """What a viewer is told, first and then at intervals."""

    type: Literal["state"] = "state"


class Page(Message):
    learners: list[Summary]
    next: str | None = Field(description="Pass it as `after` for the next page. null on the last.")


class TracePoint(Message):
    position: Position
    eta: float
    status: str
    health: dict[str, Any]


class Trace(Message):
    points: list[TracePoint] = Field(description="Spread over the learner's run.")
    events: list[Event] = Field(description="The latest events, oldest first.")


class ArrayType(Message):
    dtype: str
    shape: list[int]


class WithArrays(Message):
    """Each name in `arrays` is also a field, which holds that array as nested lists."""

    model_config = ConfigDict(extra="allow")

    position: Position
    incarnation: Incarnation
    arrays: dict[str, ArrayType]


class Weights(WithArrays):
    """The learned arrays, each as a field of nested lists under its name in `arrays`."""


class ChunkResult(WithArrays):
    """The outputs (`signals`, `eta`, …), each as a field of nested lists under its name in `arrays`."""

    type: Literal["result"] = "result"
    start: int = Field(description="The stream index of the chunk's first row.")
    output_start: int = Field(description="The stream index of the first row of signals.")
    durable: Durable
    events: list[Event]


class Probe(Message):
    status: Literal["alive", "ready"]
