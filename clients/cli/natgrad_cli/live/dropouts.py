"""Telling lost rows from jitter, by timestamps.

A row's lateness is its timestamp less its index over the rate. Jitter raises it for a moment. A dropout
raises it for good. So rows after a jump are held until lateness falls back, or has had the time to.
"""

from collections.abc import Iterator

import numpy as np

from natgrad_cli.formats.recording import Array
from natgrad_cli.live.ends import Rows

# Lateness that stays for this long is a dropout.
_PROOF_SECONDS = 0.5
# Jitter is measured over this long. A jump at the start waits for rows to make up the difference.
_JITTER_SECONDS = 3.0
# No sender's chunks overlap by this much: its clock has been set back.
_SETBACK_SECONDS = 2.0


class Dropouts:
    def __init__(self, rate: float) -> None:
        self._rate = rate
        # The timestamps of the latest rows that were let through, moved up to close their gaps.
        self._past = np.empty(0)
        self._held: Rows | None = None

    def feed(self, values: Array, times: Array) -> Iterator[Rows]:
        """Those rows so far that are known to follow on, or to follow a gap."""
        if held := self._held:
            values, times = np.concatenate([held.values, values]), np.concatenate([held.times, times])
        return self._release(Rows(values, times), final=False)

    def finish(self) -> Iterator[Rows]:
        """The held rows, judged on what there is, since no more are coming for now."""
        if self._held:
            yield from self._release(self._held, final=True)

    def _release(self, rows: Rows, final: bool) -> Iterator[Rows]:
        self._held = None
        values, times, _ = rows
        first, lost, end = 0, None, len(times)
        steps = np.diff(times, prepend=self._past[-1] if len(self._past) else times[0])
        for row in np.flatnonzero((steps > 1.5 / self._rate) | (steps < -_SETBACK_SECONDS)).tolist():
            past = self._recent(times[first:row])
            missing = self._missing(past, times[row:], final) if steps[row] > 0 else 0
            if missing is None:
                self._held, end = Rows(values[row:], times[row:]), row
                break
            if missing or steps[row] < 0:
                if row > first:
                    yield Rows(values[first:row], times[first:row], lost)
                self._past = past + missing / self._rate if missing else past[:0]
                first, lost = row, missing
        if end > first:
            self._past = self._recent(times[first:end])
            yield Rows(values[first:end], times[first:end], lost)

    def _recent(self, times: Array) -> Array:
        most = max(1, round(_JITTER_SECONDS * self._rate))
        return np.concatenate([self._past, times[-most:]])[-most:]

    def _missing(self, past: Array, ahead: Array, final: bool) -> int | None:
        """The rows lost between `past` and `ahead`, or None if it is too soon to say."""
        rate = self._rate
        wait = max(_PROOF_SECONDS, _JITTER_SECONDS - len(past) / rate)
        beyond = np.flatnonzero(ahead - ahead[0] >= wait)
        if len(beyond):
            ahead = ahead[: beyond[0] + 1]
        # In rows.
        lateness = (np.concatenate([past, ahead]) - past[0]) * rate - np.arange(len(past) + len(ahead))
        before, after = lateness[: len(past)], lateness[len(past) :]
        # How late each row is shown to be by those after it, which no dropout adds to.
        excess = lateness - np.minimum.accumulate(lateness[::-1])[::-1]
        # The stream's last rows have had no time to fall back, so they must be much later to count.
        margin = 0.5 + (8 if final and not len(beyond) else 2) * np.quantile(excess, 0.75)
        lately = before[-max(1, round(_PROOF_SECONDS * rate)) :]
        if after.min() - max(np.median(lately), before[-1]) <= margin:
            return 0
        if not len(beyond) and not final:
            return None
        return max(1, round(float(after.min() - lately.min())))
