"""The loop: from the backlog, through the learner, to the sink."""

import logging
import threading
from contextlib import suppress

from natgrad_cli.live.alignment import Alignment
from natgrad_cli.live.backlog import Backlog
from natgrad_cli.live.ends import Rows, Sink, Source
from natgrad_cli.live.route import Route, picker
from natgrad_cli.live.stopping import stop_on_signals
from natgrad_cli.problems import Problem
from natgrad_client import Result, Stream

log = logging.getLogger("natgrad")

# Their `signals` are about 1 in size whatever came in, so they need room for their peaks below full scale.
_UNIT_SCALE_KINDS = ("ica", "deconvolution")
_HEADROOM = 1 / 16
# Longer than any source takes to notice that it should stop.
_CLOSING_SECONDS = 5


class Bridge:
    def __init__(self, stream: Stream, route: Route, sink: Sink, gain: float | None) -> None:
        self._stream = stream
        self._output = route.output
        self._fed, self._passed = picker(route.fed), picker(route.passed)
        self._kept, self._order = picker(route.kept), picker(route.order)
        self._sink = sink
        too_loud = sink.clips and route.output == "signals" and stream.ready.kind in _UNIT_SCALE_KINDS
        self._gain = gain if gain is not None else _HEADROOM if too_loud else 1
        self._stretch: Alignment | None = None
        self._source_failure: Exception | None = None
        self._rows = self._gaps = 0

    def run(self, source: Source, backlog: Backlog) -> None:
        """Until the source ends, the sink's reader leaves, or a signal comes."""
        with stop_on_signals(lambda: self._rows) as stop:
            reader = threading.Thread(target=self._read, args=(source, backlog, stop), daemon=True)
            reader.start()
            log.info("Streaming; Ctrl-C stops")
            try:
                with suppress(BrokenPipeError):
                    while rows := backlog.take():
                        self._process(rows, source.description.rate)
                    self._flush()
                stop.set()
                self._stream.close()
            except KeyboardInterrupt:
                log.warning("Abandoned, with %d rows still in the buffer", backlog.rows)
                raise
            finally:
                stop.set()
                backlog.end()
                reader.join(_CLOSING_SECONDS)
        log.info("Done; rows: %d, gaps: %d", self._rows, self._gaps)
        if self._source_failure:
            raise self._source_failure

    def _read(self, source: Source, backlog: Backlog, stop: threading.Event) -> None:
        try:
            for rows in source.read(stop):
                backlog.put(rows)
        except Exception as error:  # Raised once the rows before it are through.
            self._source_failure = error
        finally:
            backlog.end()

    def _process(self, rows: Rows, rate: float | None) -> None:
        stream, gap = self._stream, False
        if rows.lost is not None:
            self._gaps += 1
            seconds = f" ({rows.lost / rate:.3f} s)" if rate else ""
            length = f"{rows.lost} rows{seconds}" if rows.lost else "unknown length"
            log.warning("Gap of %s before row %d", length, stream.position)
        if rows.lost is not None or not self._stretch:
            self._flush()
            self._stretch = Alignment(stream.position, rows.lost, stream.ready.delay, stream.ready.decimation)
            # Nor does this run follow on from the learner's last.
            gap = stream.position > 0
        self._stretch.expect(rows.values[:, self._passed], rows.times)
        result = stream.process(rows.values[:, self._fed], gap=gap)
        self._rows += len(rows.values)
        for event in result.events:
            log.info("Row %d, %s: %s", event.row, event.code, event.message)
        self._emit(self._stretch, result)

    def _flush(self) -> None:
        """The rows that the learner still holds back."""
        if self._stretch and self._stream.ready.delay:
            self._emit(self._stretch, self._stream.flush())

    def _emit(self, stretch: Alignment, result: Result) -> None:
        if self._output not in result.arrays:
            raise Problem(f"the learner's settings were changed, and it no longer gives {self._output}")
        output = result.arrays[self._output][:, self._kept]
        if rows := stretch.match(output if self._gain == 1 else output * self._gain, result.output_start):
            self._sink.write(Rows(rows.values[:, self._order], rows.times, rows.lost))
