"""The ways in which a request can be refused."""

from enum import StrEnum


class Code(StrEnum):
    BAD_MESSAGE = "bad_message"
    BAD_ID = "bad_id"
    BAD_CONFIG = "bad_config"
    BAD_CHUNK = "bad_chunk"
    BAD_SNAPSHOT = "bad_snapshot"
    UNKNOWN_OUTPUT = "unknown_output"
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    WRONG_METHOD = "wrong_method"
    CONFIG_CONFLICT = "config_conflict"
    WRITER_ATTACHED = "writer_attached"
    DISPLACED = "displaced"
    HOLE = "hole"
    REPEAT = "repeat"
    WRONG_INCARNATION = "wrong_incarnation"
    UNCONFIRMED = "unconfirmed"
    TOO_LARGE = "too_large"
    NOT_READY = "not_ready"
    SERVER_FULL = "server_full"
    STORAGE_FAILED = "storage_failed"
    MOVED = "moved"
    DAMAGED = "damaged"
    INTERNAL = "internal"


# The same request may well succeed a little later.
PASSING = frozenset({Code.NOT_READY, Code.SERVER_FULL, Code.STORAGE_FAILED, Code.MOVED})


class Refusal(ValueError):
    """A request that was not carried out. `position` is the learner's, where the refusal concerns a row."""

    def __init__(self, code: Code, message: str, position: int | None = None) -> None:
        super().__init__(code, message, position)
        self.code = code
        self.message = message
        self.position = position

    def __str__(self) -> str:
        return self.message
