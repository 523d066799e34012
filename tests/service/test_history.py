"""What the service remembers of a learner's past is bounded."""

import numpy as np
import pytest

from natgrad_service import replay, trace
from natgrad_service.protocol.chunks import Chunk, Event, Result
from natgrad_service.protocol.errors import Refusal
from tests.toys import Summer


class Counting(Summer):
    health_calls = 0

    def health(self):
        self.health_calls += 1
        return super().health()


def test_the_trace_spans_a_long_run_evenly_in_bounded_memory():
    learner, chunks = Counting(channels=1), 20_000
    history = trace.History(learner)
    for _ in range(chunks):
        learner.process(np.zeros(64))
        history.record(learner.position, [Event(learner.position, "tick", "")])
    seen = history.trace()
    positions = [point.position for point in seen.points]
    assert trace.MAX_POINTS / 2 <= len(positions) <= trace.MAX_POINTS
    assert (positions[0], positions[-1]) == (0, learner.position)
    assert np.diff(positions).max() < 2 * learner.position / len(positions)
    assert all(point.eta == 1 / (1 + point.position) for point in seen.points)
    assert (len(seen.events), seen.events[-1].row) == (trace.MAX_EVENTS, learner.position)
    assert learner.health_calls < chunks / 10


@pytest.mark.parametrize(
    ("size", "kept"),
    [(1, replay.RECENT_CHUNKS), (replay.RECENT_BYTES // 4, 4), (replay.RECENT_BYTES + 1, 1)],
)
def test_results_for_a_sender_that_never_confirms_are_bounded_in_number_and_size(size, kept):
    memory, samples = replay.Replay(), np.zeros((1, size), np.int8)
    for start in range(100):
        memory.keep(Chunk(samples, start), Result(start, start, {}, [], start + 1, 0, 1))
    assert memory.recall(Chunk(samples, 100 - kept), 100 - kept, 100).start == 100 - kept
    with pytest.raises(Refusal, match="processed already"):
        memory.recall(Chunk(samples, 99 - kept), 99 - kept, 100)
