"""What of a learner is not stored yet, and whether to store it as more log or as a checkpoint."""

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
        # Chunks as bare bytes, which the garbage collector need not walk.
        self._frames: list[bytes] = []
        # Input since the last write was begun, whether or not it is still in `_frames`.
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

    def add(self, frame: bytes, seconds: float) -> None:
        self.nbytes += len(frame)
        self.count(len(frame), seconds)
        if self.needs_checkpoint:
            return
        self._frames.append(frame)
        if self.nbytes > self._checkpoint_bytes:
            self.drop_log()

    def count(self, nbytes: int, seconds: float) -> None:
        self._log_bytes += nbytes
        self._log_seconds += seconds

    def drop_log(self) -> None:
        self._frames, self.needs_checkpoint = [], True

    def take_log(self) -> list[bytes]:
        frames, self._frames, self.nbytes = self._frames, [], 0
        return frames

    def put_back(self, frames: list[bytes]) -> None:
        """After a write that failed."""
        self.nbytes += sum(map(len, frames))
        if self.needs_checkpoint or self.nbytes > self._checkpoint_bytes:
            self.drop_log()
        else:
            self._frames[:0] = frames

    def checkpoint_taken(self) -> None:
        self.take_log()
        self.needs_checkpoint, self._log_bytes, self._log_seconds = False, 0, 0.0
