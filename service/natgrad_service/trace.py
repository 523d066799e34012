"""A learner's history, in bounded memory."""

from collections import deque
from collections.abc import Iterable

from pydantic_core import to_json

from natgrad.registry import AnyLearner
from natgrad_service.protocol.chunks import Event
from natgrad_service.protocol.messages import Trace, TracePoint

MAX_POINTS = 512
MAX_EVENTS = 256
# Asking for health costs more than a small chunk does, so it is not done for each.
_FIRST_SPACING = 256

# A point's row, and its JSON. As objects, the points would take ten times the memory.
_Point = tuple[int, bytes]


class History:
    """Points that span the whole run: when there are too many, every second one goes."""

    def __init__(self, learner: AnyLearner, earlier: Trace | None = None) -> None:
        self._learner = learner
        kept = earlier.points[: MAX_POINTS - 1] if earlier else ()
        self._points = [(point.position, to_json(point)) for point in kept] or [self._now()]
        # An imported learner goes on at the spacing that it would have reached here.
        self._spacing = max(_FIRST_SPACING, 2 * learner.position // MAX_POINTS)
        self._due = learner.position + self._spacing
        self._events: deque[Event] = deque(earlier.events if earlier else (), MAX_EVENTS)

    def record(self, position: int, events: Iterable[Event]) -> None:
        self._events.extend(events)
        if position < self._due:
            return
        self._points.append(self._now())
        if len(self._points) == MAX_POINTS:
            del self._points[1::2]
            self._spacing = (position - self._points[0][0]) // len(self._points)
        self._due = position + self._spacing

    def trace(self) -> Trace:
        """It always ends at the present."""
        now = self._now()
        points = [*(point for point in self._points if point[0] < now[0]), now]
        return Trace(
            points=[TracePoint.model_validate_json(text) for _, text in points], events=list(self._events)
        )

    def _now(self) -> _Point:
        learner, position = self._learner, self._learner.position
        fields = {"position": position, "eta": learner.eta, "status": learner.status}
        return position, to_json(fields | {"health": learner.health()})
