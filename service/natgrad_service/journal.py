"""What of a learner is not stored yet, and whether to store it as more log or as a checkpoint."""

from natgrad_service.storage.records import Entry

# A checkpoint replaces the stored log once that is this many times its size. It then adds a sixth to
# the bytes written.
_LOG_RATIO = 6
# Or sooner, if the log would take this long to learn again, which delays a restart or a takeover.
_SLOW_LOG_RATIO, _REPLAY_SECONDS = 2, 1.5
# What a checkpoint holds beside the state: settings and the trace.
_CHECKPOINT_EXTRA = 2**16


class Journal:
    def __init__(self, state_bytes: int, log_bytes: int = 0, log_seconds: float = 0.0) -> None:
        self._checkpoint_bytes = state_bytes + _CHECKPOINT_EXTRA
        self._entries: list[Entry] = []
        # Input since the last write was begun, whether or not it is still in `_entries`.
        self.nbytes = 0
        # The log has been dropped, so that only a checkpoint can bring the store up to date.
        self.needs_checkpoint = False
        # All the log since the last checkpoint, stored or not.
        self._log_bytes = log_bytes
        self._log_seconds = log_seconds

    @property
    def held_bytes(self) -> int:
        return 0 if self.needs_checkpoint else self.nbytes

    @property
    def wants_checkpoint(self) -> bool:
        ratio = _SLOW_LOG_RATIO if self._log_seconds > _REPLAY_SECONDS else _LOG_RATIO
        return self._log_bytes > ratio * self._checkpoint_bytes

    def add(self, entry: Entry, seconds: float) -> None:
        self.nbytes += len(entry[1])
        self.count(len(entry[1]), seconds)
        if self.needs_checkpoint:
            return
        self._entries.append(entry)
        if self.nbytes > self._checkpoint_bytes:
            self.drop_log()

    def count(self, nbytes: int, seconds: float) -> None:
        self._log_bytes += nbytes
        self._log_seconds += seconds

    def drop_log(self) -> None:
        self._entries, self.needs_checkpoint = [], True

    def take_log(self) -> list[Entry]:
        entries, self._entries, self.nbytes = self._entries, [], 0
        return entries

    def put_back(self, entries: list[Entry]) -> None:
        """After a write that failed."""
        self.nbytes += sum(len(data) for _, data in entries)
        if self.needs_checkpoint or self.nbytes > self._checkpoint_bytes:
            self.drop_log()
        else:
            self._entries[:0] = entries

    def checkpoint_taken(self) -> None:
        self.take_log()
        self.needs_checkpoint, self._log_bytes, self._log_seconds = False, 0, 0.0
