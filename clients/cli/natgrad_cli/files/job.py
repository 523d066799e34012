"""What the file commands share: the input, the host of the learners, the outputs, and what is said."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import typer

from natgrad_cli.atomic import folder_beside
from natgrad_cli.files.glance import Glance
from natgrad_cli.files.hosts import Host, open_host
from natgrad_cli.files.learning import History, Lessons
from natgrad_cli.files.progress import Bar, progress_bar
from natgrad_cli.formats.columns import listed
from natgrad_cli.formats.reading import open_recording
from natgrad_cli.formats.recording import Block, Column, Recording
from natgrad_cli.formats.writing import check_target, open_output
from natgrad_cli.problems import Problem, reported, require
from natgrad_cli.terminal import printable

_MOST_EVENTS = 8
# The other events are the learner's own business, or are told in the command's words.
_TOLD = ("channel_set_aside", "channel_rejoined", "channel_duplicated", "drift_detected", "symbol_slip")


class Request(NamedTuple):
    """The flags that all three commands take."""

    input: Path
    output: Path
    channels: str | None
    rate: float | None
    assignments: list[str]
    report: Path | None
    server: str
    token: str | None


@dataclass
class Job:
    request: Request
    recording: Recording
    host: Host
    bar: Bar
    scratch: Path
    lines: list[str] = field(default_factory=list)
    # For the report: each figure with its title.
    figures: list[tuple[str, Any]] = field(default_factory=list)

    def say(self, line: str) -> None:
        self.lines.append(line)

    def names(self, columns: Iterable[int]) -> list[str]:
        return [self.recording.columns[column].name for column in columns]

    def listed(self, columns: Iterable[int]) -> str:
        return listed(self.names(columns))

    def place(self, row: int) -> str:
        rate = self.recording.rate
        return f"{row / rate:.6g} s (row {row:,})" if rate else f"row {row:,}"

    def say_columns(self, used: list[int], others: str) -> None:
        self.say(f"Using {len(used)} of {len(self.recording.columns)} columns: {self.listed(used)}.")
        if rest := [column for column in range(len(self.recording.columns)) if column not in used]:
            self.say(f"{others}: {self.listed(rest)}. --channels chooses others.")

    def say_events(self, history: History, columns: list[int]) -> None:
        events = [event for event in history.events if event.code in _TOLD]
        for event in events[:_MOST_EVENTS]:
            message = event.message
            if (channel := event.data.get("channel")) is not None:
                message = message.replace(f" {channel} ", f" {self.listed([columns[channel]])} ", 1)
            self.say(f"At {self.place(event.row)}: {message}")
        if len(events) > _MOST_EVENTS:
            self.say(f"{len(events) - _MOST_EVENTS} more such events followed.")

    def lessons(self, settings: dict[str, Any], columns: list[int]) -> Lessons:
        return Lessons(self.host, settings, self.recording.only(columns), self.bar, self.scratch)

    def write(self, blocks: Iterable[Block], columns: list[Column], stride: int = 1) -> Glance:
        """Open the output before the first block is made, so that a bad name is refused before the work."""
        source, path = self.recording, self.request.output
        rows, rate = -(-source.rows // stride), source.rate and source.rate / stride
        glance = Glance(rows, rate)
        with open_output(path, source, columns, rate, rows, is_complex=source.is_complex) as output:
            for block in blocks:
                output.write(block)
                if self.request.report:
                    glance.add(block.values)
        self.lines += map(_noted, output.notes)
        self.say(f"Wrote {path}: {rows:,} rows of {len(columns)} column{'s' * (len(columns) != 1)}.")
        return glance


@contextmanager
def started(command: str, request: Request) -> Iterator[Job]:
    """Opens all that a command needs. At its end, writes the report and prints what was said."""
    lines: list[str] = []
    with reported():
        try:
            with progress_bar() as bar, open_host(request.server, request.token) as host:
                recording = open_recording(request.input, request.channels, request.rate)
                _check_places(request, recording)
                rate = f" at {recording.rate:.8g} Hz" if recording.rate else ""
                lines += [
                    f"Read {request.input}: {recording.rows:,} rows{rate}.",
                    *map(_noted, recording.notes),
                ]
                with folder_beside(request.output) as scratch:
                    job = Job(request, recording, host, bar, Path(scratch), lines)
                    yield job
                if request.report:
                    from natgrad_cli.files.report import write_page

                    bar.stage("Drawing the report")
                    write_page(request.report, f"natgrad {command} {request.input.name}", lines, job.figures)
                    job.say(f"Wrote {request.report}.")
        finally:
            for line in lines:
                typer.echo(printable(line))


def _noted(note: str) -> str:
    return f"Note: {note}."


def _check_places(request: Request, recording: Recording) -> None:
    for path in filter(None, (request.output, request.report)):
        check_target(path, recording)
    if report := request.report:
        require("matplotlib", "report")
        if report.suffix.lower() not in (".html", ".htm"):
            raise Problem(f"the report is a web page, so it needs a file name that ends in .html: {report}")
