import asyncio
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import natgrad
from benchmarks.recordings import DATA
from natgrad_client import AsyncClient, Code, ConnectionLost, Refusal
from natgrad_service.protocol.limits import MAX_MESSAGE_BYTES
from tests.comparing import assert_same, bits
from tests.toys import REFUSED, SPIKE, Radio, Summer, wait_until

EEG = DATA / "biosignals/eeglab32.npz"


@pytest.fixture
def local():
    return Summer(channels=3)


@pytest.mark.skipif(not EEG.exists(), reason="needs ../shared/data/biosignals/eeglab32.npz")
def test_real_eeg_comes_back_with_the_bits_of_the_library(either, create):
    recording = np.load(EEG)
    x, config = recording["x"], {"kind": "ica", "channels": 32, "sample_rate": float(recording["rate"])}
    learner, ica = either.learner(create(**config).id), natgrad.create(config)
    with learner.stream() as stream:
        for first in range(0, len(x), 32):
            assert_same(stream.process(x[first : first + 32]), ica.process(x[first : first + 32]))
    assert learner.info().position == len(x)
    assert bits(learner.weights()) == bits(ica.learned())
    assert learner.snapshot() == ica.snapshot()


@pytest.mark.parametrize(
    "convert",
    [
        *(
            lambda x, t=t: np.abs(x * 30).astype(t)
            for t in ["f2", "f4", "f8", "g", ">f4", "i1", "u1", "i2", ">i2", "u2", "i4", "u4", "i8", "u8"]
        ),
        np.ndarray.tolist,
        np.asfortranarray,
        lambda x: x[::-2],
        lambda x: np.ma.masked_greater(x, 1),
        lambda x: [],
    ],
)
def test_whatever_the_library_takes_gives_the_same_result(learner, local, rows, convert):
    with learner.stream() as stream:
        assert_same(stream.process(convert(rows)), local.process(convert(rows)))


def test_a_result_is_like_the_librarys(stream, local, rows):
    rows[3, 0], rows[4, 1] = np.nan, SPIKE
    out = stream.process(rows, gap=True)
    assert_same(out, local.process(rows, gap=True))
    assert [event.code for event in out.events] == ["gap", "spike"]
    assert out.signals.flags.writeable
    assert_same(pickle.loads(pickle.dumps(out)), out)
    with pytest.raises(AttributeError, match="no output 'cleaned'"):
        _ = out.cleaned


@settings(max_examples=20)
@given(st.lists(st.integers(0, 9), max_size=30), st.integers(1, 20))
def test_any_split_and_window_gives_the_librarys_results_and_flush(create, sizes, window):
    random, local = np.random.default_rng(0), Radio(channels=2)
    chunks = [random.normal(size=(size, 4)).view(np.complex128) for size in sizes]
    with create("radio", 2).stream() as stream:
        for out, chunk in zip(stream.map(chunks, window=window), chunks, strict=True):
            assert_same(out, local.process(chunk))
        assert_same(stream.flush(), local.flush())
        assert stream.position == sum(sizes)


@pytest.mark.parametrize(("dtype", "zero"), [("int8", 0), ("uint8", 127.5), ("int16", 0)])
@pytest.mark.parametrize("shape", [(-1,), (-1, 4), (-1, 2, 2)])
def test_interleaved_iq_is_read_as_complex(create, dtype, zero, shape):
    counts = np.arange(40, dtype=dtype)
    expected = Radio(channels=2).process((counts[::2] - zero + 1j * (counts[1::2] - zero)).reshape(-1, 2))
    with create("radio", 2).stream() as stream:
        assert_same(stream.process(counts.reshape(shape), iq=True), expected)


def test_a_chunk_over_the_message_limit_is_split_and_joined(stream, local):
    chunk = np.random.default_rng(0).normal(size=(2 * MAX_MESSAGE_BYTES // 24 + 5, 3))
    chunk[-1, 0] = SPIKE
    assert_same(stream.process(chunk, gap=True), local.process(chunk, gap=True))


def test_map_does_not_deadlock_when_both_directions_are_full(either, create):
    chunk = np.ones((4096, 512), np.float32)  # 8 MiB in and 24 MiB out: more than socket buffers hold.
    with either.learner(create(channels=512, copies=True).id).stream() as stream:
        assert [out.signals[-1, 0] for out in stream.map([chunk] * 5)] == [4096 * k for k in range(1, 6)]


class Held:
    """A learner that gives no result until a window of four chunks has filled, and its chunks."""

    def __init__(self, learner, gate, rows):
        self.learner, self.drawn = learner, 0
        self._gate, self._rows = gate, rows

    def map(self, stream):
        return stream.map(self._chunks(), window=4)

    def _chunks(self):
        while self.drawn < 20:
            self.drawn += 1
            if self.drawn == 4:
                self._gate.touch()
            yield self._rows


@pytest.fixture
def held(either, create, rows, tmp_path):
    return Held(either.learner(create("gated", folder=str(tmp_path)).id), tmp_path / "open", rows)


def test_map_reads_no_further_ahead_than_its_window(held):
    with held.learner.stream() as stream:
        ahead = [held.drawn - taken for taken, _ in enumerate(held.map(stream))]
    assert (len(ahead), max(ahead)) == (20, 4)


def _raising(rows):
    yield from [rows] * 3
    raise OSError("the device was unplugged")


@pytest.mark.parametrize(
    ("chunks", "error"),
    [
        (lambda rows: [rows] * 3 + [np.full((1, 3), REFUSED)] + [rows] * 40, "this value is refused"),
        (lambda rows: [rows] * 3 + [rows.T] + [rows] * 40, "transposed"),
        (_raising, "unplugged"),
    ],
)
def test_an_error_in_map_comes_after_the_results_before_it_and_the_stream_goes_on(
    stream, local, rows, chunks, error
):
    outs = []
    with pytest.raises((Refusal, OSError), match=error):
        for out in stream.map(chunks(rows)):
            outs.append(out)
    assert (len(outs), stream.position) == (3, 3 * len(rows))
    for out in [*outs, stream.process(rows)]:
        assert_same(out, local.process(rows))


@pytest.mark.parametrize("drained", [True, False])
def test_after_a_break_the_stream_goes_on_and_drain_has_what_was_in_flight(held, local, rows, drained):
    with held.learner.stream() as stream:
        for out in held.map(stream):
            assert_same(out, local.process(rows))
            break
        in_flight = [local.process(rows) for _ in range(3)]
        assert stream.position == local.position
        if drained:
            for out, expected in zip(stream.drain(), in_flight, strict=True):
                assert_same(out, expected)
        assert_same(stream.process(rows), local.process(rows))


def test_an_update_inside_map_falls_exactly_between_two_chunks(stream, local, rows):
    outs = []
    for out in stream.map([rows] * 40):
        outs.append(out)
        if len(outs) == 2:
            at = stream.update(gain=np.float32(2), copies=True).effective_at
    for out in outs:
        if local.position == at:
            local.update(gain=2, copies=True)
        assert_same(out, local.process(rows))
    assert (len(outs), list(outs[-1].arrays)) == (40, ["signals", "eta", "copies"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda stream: stream.process(np.zeros((5, 4))), r"\(samples, 3\), got \(5, 4\)"),
        (lambda stream: stream.process([1, 2, 3]), "a single row"),
        (lambda stream: stream.process([[1, 2, 3], [4]]), "unequal length"),
        (lambda stream: stream.process([["a", "b", "c"]]), "expected numbers"),
        (lambda stream: stream.process([[1j, 0, 0]]), "expected real numbers"),
        (lambda stream: stream.process(np.zeros((1, 6)), iq=True), "int8, uint8 or int16"),
        (lambda stream: stream.process(np.zeros(7, np.int8), iq=True), "I/Q of shape"),
        (lambda stream: stream.update(gane=2), "unknown setting"),
        (lambda stream: stream.update(gain=object()), "cannot be of type object"),
    ],
)
def test_a_refusal_names_its_cause_and_the_stream_goes_on(stream, local, rows, call, cause):
    with pytest.raises(Refusal, match=cause):
        call(stream)
    assert_same(stream.process(rows), local.process(rows))


def test_a_displaced_stream_says_why_on_every_call(stream, learner, rows):
    learner.reset(force=True)
    for _ in range(2):
        with pytest.raises(Refusal, match="the learner was reset") as refused:
            stream.process(rows)
        assert refused.value.code == Code.DISPLACED
    assert learner.info().position == 0


def test_closing_waits_for_chunks_in_flight_and_frees_the_learner(held, rows):
    with held.learner.stream() as stream:
        next(held.map(stream))
    with held.learner.stream() as second:
        assert second.position == 4 * len(rows)
    with pytest.raises(ConnectionLost, match="not open"):
        stream.process(rows)


def test_map_takes_an_asynchronous_source(server, learner, local, rows):
    async def source():
        for _ in range(30):
            await asyncio.sleep(0)
            yield rows

    async def main():
        async with AsyncClient(server.url) as client, client.learner(learner.id).stream() as stream:
            return [out async for out in stream.map(source())]

    for out, _ in zip(asyncio.run(main()), range(30), strict=True):
        assert_same(out, local.process(rows))


def test_a_cancelled_call_does_not_hand_its_result_to_the_next(server, create, rows, tmp_path):
    learner = create("gated", folder=str(tmp_path))

    async def main():
        async with AsyncClient(server.url) as client, client.learner(learner.id).stream() as stream:
            first = asyncio.create_task(stream.process(rows))
            await asyncio.to_thread(wait_until, (tmp_path / "entered").exists)
            first.cancel()
            await asyncio.wait([first])
            (tmp_path / "open").touch()
            return await stream.process(rows)

    assert asyncio.run(main()).start == len(rows)


def test_the_blocking_client_works_inside_a_running_loop_as_in_a_notebook(learner, rows):
    async def cell():
        with learner.stream() as stream:
            return [out.start for out in stream.map([rows] * 3)]

    assert asyncio.run(cell()) == [0, 200, 400]
