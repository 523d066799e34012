"""A learner's history, in bounded memory."""

from collections import deque
from collections.abc import Iterable

from natgrad.registry import AnyLearner
from natgrad_service.protocol.chunks import Event
from natgrad_service.protocol.messages import Trace, TracePoint

MAX_POINTS = 512
MAX_EVENTS = 256
# Asking for health costs more than a small chunk does, so it is not done for each.
_FIRST_SPACING = 256


def _packed(point: TracePoint) -> tuple[int, str]:
    """As objects, the points of a few hundred learners would stall every stream in each full collection."""
    return point.position, point.model_dump_json()


class History:
    """Points that span the whole run: when there are too many, every second one goes."""

    def __init__(self, learner: AnyLearner, earlier: Trace | None = None) -> None:
        self._learner = learner
        self._points = [*map(_packed, earlier.points[: MAX_POINTS - 1] if earlier else [self._now()])]
        # An imported learner goes on at the spacing that it would have reached here.
        self._spacing = max(_FIRST_SPACING, 2 * learner.position // MAX_POINTS)
        self._due = learner.position + self._spacing
        self._events: deque[Event] = deque(earlier.events if earlier else (), MAX_EVENTS)

    def record(self, position: int, events: Iterable[Event]) -> None:
        self._events.extend(events)
        if position < self._due:
            return
        self._points.append(_packed(self._now()))
        if len(self._points) == MAX_POINTS:
            del self._points[1::2]
            self._spacing = (position - self._points[0][0]) // len(self._points)
        self._due = position + self._spacing

    def trace(self) -> Trace:
        """It always ends at the present."""
        now = self._now()
        earlier = [TracePoint.model_validate_json(point) for at, point in self._points if at < now.position]
        return Trace(points=[*earlier, now], events=list(self._events))

    def _now(self) -> TracePoint:
        learner = self._learner
        return TracePoint(
            position=learner.position, eta=learner.eta, status=learner.status, health=learner.health()
        )
