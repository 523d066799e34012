"""The buffer and the bridge, with sources and sinks that are lists."""

import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.cable import Cable
from natgrad_cli.formats.columns import numbered
from natgrad_cli.formats.recording import Column
from natgrad_cli.live import fitting, raw, stopping
from natgrad_cli.live.audio import captured
from natgrad_cli.live.backlog import Backlog
from natgrad_cli.live.bridge import Bridge
from natgrad_cli.live.ends import Description, Rows, Sink, Source
from natgrad_cli.problems import Problem
from natgrad_client import Client
from tests.toys import wait_until


def counted(first, end, lost=None):
    """A signal and a marker that both hold the row's index, as its time does."""
    index = np.arange(first, end, dtype=float)
    return Rows(np.column_stack([index, index]), index, lost)


class Kept(Sink):
    def __init__(self):
        self.chunks = []

    def write(self, rows):
        self.chunks.append(rows)

    def joined(self):
        values, times, lost = zip(*self.chunks, strict=True)
        return np.concatenate(values), np.concatenate(times), [each for each in lost if each is not None]


def run(client, name, kind, read, sink, dtype=float, capacity=np.inf):
    description = Description([Column("x"), Column("Marker", "marker")], 1000, np.dtype(dtype))
    source, wishes = Source(description, [0], read, can_wait=False), fitting.Wishes(kind, [], None, None)
    with fitting.attached(client, name, fitting.look_up(client, name), source, wishes, False) as attached:
        Bridge(*attached, sink, None).run(source, Backlog(capacity, source.can_wait))
    return sink.joined()


def test_a_full_buffer_drops_a_devices_oldest_rows_and_counts_them():
    backlog = Backlog(25, can_wait=False)
    for rows in [counted(0, 10), counted(15, 25, 5), counted(25, 35), counted(35, 45)]:
        backlog.put(rows)
    backlog.end()
    rows = backlog.take()
    assert (rows.times.tolist(), rows.lost, backlog.take()) == (list(range(25, 45)), 25, None)


def test_a_full_buffer_holds_a_pipe_back():
    backlog, times = Backlog(25, can_wait=True), []
    writer = threading.Thread(target=lambda: [backlog.put(counted(n, n + 10)) for n in range(0, 500, 10)])
    writer.start()
    while len(times) < 500:
        rows = backlog.take()
        assert rows.lost is None
        assert len(rows.times) <= 30
        times += rows.times.tolist()
    assert times == list(range(500))


def test_rows_keep_their_times_and_markers_through_delay_decimation_gaps_and_runs(client, name, caplog):
    chunks = [counted(0, 3), counted(3, 21), counted(41, 42, 20), counted(42, 60), counted(70, 73, 0)]
    values, times, lost = run(client, name, "radio", lambda _: iter(chunks), Kept(), complex)
    assert times.tolist() == np.concatenate([rows.times for rows in chunks])[::2].tolist()
    np.testing.assert_array_equal(values, np.column_stack([times, times]))
    assert lost == [10, 0]
    assert "Gap of 20 rows (0.020 s) before row 21" in caplog.text
    assert "Gap of unknown length before row 40" in caplog.text

    values, times, _ = run(client, name, "radio", lambda _: iter([counted(100, 106)]), Kept(), complex)
    assert values[:, 0].tolist() == times.tolist() == [101, 103, 105]


def test_a_lone_talker_comes_out_in_step_on_both_sides_of_a_gap(client, name):
    chunks = [counted(0, 700), counted(900, 1500, 200)]
    for rows in chunks:
        rows.values[:, 0] = np.sin(rows.times)
    values, times, _ = run(client, name, "iva", lambda _: iter(chunks), Kept())
    assert times.tolist() == [*range(700), *range(900, 1500)]
    np.testing.assert_allclose(values[:, 0], np.sin(times), atol=1e-4)


def test_an_orderly_end_that_is_stuck_is_given_up(monkeypatch):
    monkeypatch.setattr(stopping, "_PATIENCE_SECONDS", 0.01)
    with pytest.raises(KeyboardInterrupt), stopping.stop_on_signals(lambda: 0) as stop:
        signal.raise_signal(signal.SIGTERM)
        wait_until(lambda: False)
    assert stop.is_set()


@pytest.mark.parametrize(("capacity", "lost"), [(1000, []), (30, [70])])
def test_an_outage_loses_only_what_the_buffer_cannot_hold(server, client, name, caplog, capacity, lost):
    cable, sink, away, back = Cable(server.url), Kept(), threading.Event(), threading.Event()
    relay = cable._relay
    cable._relay = lambda near: (away.is_set() and back.wait(), relay(near))

    def read(_):
        yield counted(0, 10)
        wait_until(lambda: sink.chunks)
        away.set()
        cable.cut()
        yield counted(10, 20)
        wait_until(lambda: "Reconnecting" in caplog.text)
        yield from (counted(first, first + 10) for first in range(20, 120, 10))
        back.set()

    with Client(cable.url) as through_cable:
        values, times, reported = run(through_cable, name, "summer", read, sink, capacity=capacity)
    cable.close()
    assert times.tolist() == [*range(20), *range(20 + sum(lost), 120)]
    np.testing.assert_array_equal(values[:, 0], np.cumsum(times))
    assert reported == lost
    events = client.learner(name).trace().events
    assert [(event.code, event.row) for event in events] == [("gap", 20)] * len(lost)


def test_the_rows_before_a_sources_failure_still_come_out(client, name):
    def read(_):
        yield counted(0, 10)
        raise Problem("unplugged")

    with pytest.raises(Problem, match="unplugged"):
        run(client, name, "radio", read, sink := Kept(), complex)
    assert sink.joined()[1].tolist() == [0, 2, 4, 6, 8]


def test_a_cards_overflow_is_a_gap_as_long_as_the_clock_says(monkeypatch):
    clock, flags = iter([10.02, 10.045, 10.565]), iter([False, False, True])
    monkeypatch.setattr("natgrad_cli.live.audio.time", SimpleNamespace(monotonic=lambda: next(clock)))
    card = SimpleNamespace(read=lambda count: (np.zeros((count, 1)), next(flags)), read_available=0)
    chunks = captured(card, 1000, threading.Event())
    assert [next(chunks).lost for _ in range(3)] == [None, None, 500]


def test_raw_output_keeps_the_place_of_lost_rows(capfdbinary):
    sink = raw.RawSink(None, Description(numbered(2), 100, np.dtype(float)))
    sink.write(counted(1, 3))
    sink.write(counted(6, 7, 3))
    assert np.frombuffer(capfdbinary.readouterr().out, "<f4")[::2].tolist() == [1, 2, 0, 0, 0, 6]
