"""The dashboard in a real Chromium, against a real server."""

import json
import re
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

import natgrad
from benchmarks.browser import CHROMIUM, SCREEN, chromium
from benchmarks.launch import free_port
from natgrad_cli.demo.live import streaming
from natgrad_cli.demo.radio import RadioLink
from natgrad_cli.demo.room import RATE, Room
from natgrad_client import Client
from natgrad_service.protocol.errors import Refusal
from natgrad_service.server import Server
from natgrad_service.settings import Settings
from tests.toys import SPIKE, wait_until

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
# [row, column] of each pixel that is bright, as shares of the canvas.
INK = """(canvas) => {
    const { width, height } = canvas;
    const copy = new OffscreenCanvas(width, height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, width, height);
    const ink = [];
    for (let at = 0; at < width * height; at++)
        if (data[4 * at + 3] > 127 && data[4 * at + 1] > 170)
            ink.push([Math.floor(at / width) / height, (at % width) / width]);
    return JSON.stringify(ink);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens the page. Foreign traffic fails the test, as does a console error that is not `expected`."""
    context = browser.new_context(viewport=SCREEN)
    context.set_default_timeout(60_000)
    page, faults = context.new_page(), []

    def open_page(url, learner_id="", expected=None):
        ours = re.compile(rf"data:|(blob:)?(http|ws){re.escape(url.removeprefix('http'))}/")

        def check_address(request):
            if not ours.match(request.url):
                faults.append(request.url)

        def check_console(message):
            if message.type == "error" and not (expected and re.search(expected, message.text)):
                faults.append(message.text)

        page.on("request", check_address)
        page.on("websocket", check_address)
        page.on("console", check_console)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(f"{url}/#{learner_id}")
        return page

    open_page.page = page
    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def show(visit, server):
    """Returns once the page is watching the learner."""

    def open_learner(learner):
        page = visit(server.url, learner.id)
        expect(page.get_by_role("heading", level=1)).to_have_text(learner.id)
        return page

    return open_learner


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def send(learner, rows):
    with learner.stream() as stream:
        return stream.process(rows)


def ink(canvas):
    """The bright pixels of a canvas, once it has some."""
    wait_until(lambda: canvas.evaluate(INK) != "[]")
    return np.array(json.loads(canvas.evaluate(INK)))


def test_a_learner_is_created_by_keyboard_and_a_refusal_is_explained(own_server, visit):
    url = own_server()
    page = visit(url, expected="status of 422")
    expect(page.get_by_text("No learners yet")).to_be_visible()
    button(page, "New learner").press("Enter")
    expect(page.get_by_label("id", exact=True)).to_be_focused()
    for key in ("c", "a", "p", "Tab", "Tab", "3"):
        page.keyboard.press(key)
    names = page.get_by_role("textbox", name=re.compile("^channel_names"))
    names.fill("Cz, Pz")
    names.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("channel_names has 2 for 3 channels")
    names.fill("Cz, Pz, 7")
    page.get_by_role("textbox", name=re.compile("^passthrough")).fill("2")
    page.get_by_role("textbox", name=re.compile("^eta")).fill('{"rule": "inverse_time"}')
    names.press("Enter")
    expect(page.get_by_role("link")).to_have_text("capica · warming up")
    with Client(url) as client:
        config = client.learner("cap").info().config
    assert (config["channel_names"], config["passthrough"]) == (["Cz", "Pz", "7"], [2])
    assert (config["eta"], config["sample_rate"]) == ({"rule": "inverse_time"}, None)


def test_a_click_removes_a_component_and_keeps_the_other_ways_of_cleaning(show, create):
    learner = create("ica", 3, sample_rate=100, clean={"blinks": True, "references": [2]})
    send(learner, np.random.default_rng(0).laplace(size=(900, 3)))
    page = show(learner)
    first, last = (button(page, f"Remove component {index}") for index in (0, 2))
    last.click()
    first.press("Space")
    expect(first).to_have_attribute("aria-pressed", "true")
    assert learner.info().config["clean"] == {"components": [0, 2], "references": [2], "blinks": True}
    expect(first).to_contain_text("removed")
    last.click()
    expect(last).to_have_attribute("aria-pressed", "false")
    assert learner.info().config["clean"] == {"components": [0], "references": [2], "blinks": True}


def test_a_flat_channel_is_reported_and_its_name_stays_text(show, create):
    learner = create("ica", 3, channel_names=["a", MARKUP, "c"])
    page = show(learner)
    send(learner, np.random.default_rng(0).laplace(size=(1000, 3)) * [1, 0, 1])
    expect(page.locator("#notices")).to_contain_text(f"set aside: channel {MARKUP}")
    expect(region(page, "Events")).to_contain_text(MARKUP)
    expect(region(page, "Input").locator(".flagged")).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_an_unknown_kind_gets_traces_eta_weights_and_events(show, create):
    learner = create(channels=1)
    send(learner, np.array([[SPIKE], [-SPIKE / 2], [-SPIKE / 2]]))
    page = show(learner)
    expect(region(page, "Events")).to_contain_text("a spike of 1 µV")
    send(learner, np.ones((497, 1)))
    expect(region(page, "Weights")).to_contain_text("memory497")
    output = region(page, "Output").get_by_role("img")
    wait_until(lambda: np.ptp(ink(output)[:, 1]) > 0.98)
    # The running sum of ones is a straight ramp.
    assert np.corrcoef(ink(output).T)[0, 1] < -0.999
    # η = 1 / (1 + row) starts at the top left and falls.
    rows, columns = ink(region(page, "Learning rate").get_by_role("img")).T
    assert np.corrcoef(rows, columns)[0, 1] > 0.8


def test_many_channels_are_shown_a_page_at_a_time(show, create):
    learner = create(channels=70)
    page = show(learner)
    send(learner, np.ones((50, 70), np.int64))
    names = region(page, "Input").locator(".names li")
    expect(names).to_have_count(64)
    region(page, "Input").get_by_label("Lanes shown").select_option("64–69")
    expect(names).to_have_text([str(channel) for channel in range(64, 70)])


def test_the_constellation_of_equalised_qpsk_is_four_spots(show, create):
    link = RadioLink(np.random.default_rng(0))
    learner = create(**link.settings)
    send(learner, link.rows(8000))
    page = show(learner)
    send(learner, link.rows(1000))
    canvas = page.get_by_role("img", name="Constellation of output 0")
    spots, box = ink(canvas), canvas.bounding_box()
    points = (spots - 0.5) @ [1j * box["height"], box["width"]]
    assert abs(np.mean((points / abs(points)) ** 4)) > 0.9


def test_listening_plays_the_chosen_talker(visit, show, create):
    visit.page.add_init_script("""
        window.played = [];
        const { start } = AudioBufferSourceNode.prototype;
        AudioBufferSourceNode.prototype.start = function (when) {
            played.push([this.buffer.sampleRate, Array.from(this.buffer.getChannelData(0))]);
            start.call(this, when);
        };""")
    room = Room(np.random.default_rng(0))
    learner = create(**room.settings)
    send(learner, room.rows(4 * RATE))
    page = show(learner)
    button(page, "Listen to talker 1").click()
    talkers = send(learner, room.rows(RATE // 2)).signals
    wait_until(lambda: page.evaluate("played.length"))
    ((rate, sound),) = page.evaluate("played")
    assert rate == RATE
    assert np.abs(sound).max() <= 0.5
    # The level adapts, which leaves the signs alone.
    other, chosen = np.mean(np.sign(sound) == np.sign(talkers.T), axis=1)
    assert chosen > 0.9 > other


def test_good_predictions_lie_on_the_diagonal(show, client):
    learner = client.create("line", kind="perceptron", inputs=2)
    inputs = np.random.default_rng(0).uniform(size=(1000, 2))
    rows = np.column_stack([inputs, inputs @ [2, -1] + 5])
    send(learner, rows[:500])
    page = show(learner)
    send(learner, rows[500:])
    points = ink(page.get_by_role("img", name="Prediction against target"))
    assert np.corrcoef(points.T)[0, 1] < -0.99
    expect(region(page, "Weights")).to_contain_text("bias5")


def test_freeze_snapshot_reset_and_delete(show, create, client, rows):
    learner = create("ica", 3)
    page = show(learner)
    button(page, "Freeze").click()
    expect(button(page, "Freeze")).to_have_attribute("aria-pressed", "true")
    assert learner.info().config["frozen"]

    with learner.stream() as stream:
        stream.process(rows)
        with page.expect_download() as download:
            button(page, "Snapshot").click()
        assert download.value.suggested_filename == f"{learner.id}.natgrad"
        assert natgrad.restore(download.value.path().read_bytes()).position == len(rows)

        dialog = page.get_by_role("dialog")
        button(page, "Reset").click()
        expect(dialog).to_contain_text("This ends the stream")
        page.keyboard.press("Escape")
        assert stream.process(rows).position == 2 * len(rows)
        expect(page.locator(".readouts")).to_contain_text("rows400")
        button(page, "Reset").click()
        button(dialog, "Reset").click()
        expect(page.locator(".readouts")).to_contain_text("rows0")
        with pytest.raises(Refusal):
            stream.process(rows)

    button(page, "Delete").click()
    expect(dialog).to_contain_text("erased")
    expect(dialog).not_to_contain_text("ends the stream")
    button(dialog, "Delete").click()
    expect(page.locator(f"a[href='#{learner.id}']")).to_have_count(0)
    assert learner.id not in [summary.id for summary in client.learners()]


def test_a_problem_with_storage_is_shown(visit, show, learner):
    def add_problem(socket):
        socket.connect_to_server().on_message(
            lambda text: socket.send(json.dumps(json.loads(text) | {"storage_problem": "the disk is full"}))
        )

    visit.page.route_web_socket(re.compile("/watch"), add_problem)
    expect(show(learner).locator("#notices")).to_contain_text("not being stored: the disk is full")


def test_it_asks_for_the_token_and_a_viewer_can_change_nothing(own_server, visit):
    url = own_server(token="for-writing", viewer_token="for-viewing")
    with Client(url, token="for-writing") as client:
        learner = client.create("guarded", kind="ica", channels=2)
        page = visit(url, expected="status of 40[13]")

        def give(token):
            page.get_by_label("token", exact=True).fill(token)
            page.keyboard.press("Enter")

        give("wrong")
        expect(page.get_by_role("alert")).to_contain_text("did not accept")
        give("for-viewing")
        button(page, "Freeze").click()
        expect(page.locator("#notices")).to_contain_text("the viewer's token can change nothing")
        button(page, "Change token").click()
        give("for-writing")
        expect(page.locator("#notices")).to_be_empty()
        page.reload()
        button(page, "Freeze").click()
        wait_until(lambda: learner.info().config["frozen"])
    assert "for-" not in page.url
    assert page.evaluate("localStorage.length") == 0


def test_a_lost_connection_is_shown_until_the_server_is_back(visit, tmp_path, rows):
    settings = Settings(data_dir=tmp_path, port=free_port())
    with Server(settings).in_background() as url, Client(url) as client:
        client.create("lasting", kind="ica", channels=3)
        page = visit(url, expected="ERR_CONNECTION|ERR_EMPTY_RESPONSE|WebSocket connection")
        expect(button(page, "Freeze")).to_be_visible()
        expect(button(page, "Change the mixing")).to_be_hidden()
    expect(page.locator("#notices")).to_contain_text("No connection")
    with Server(settings).in_background(), Client(url) as client:
        send(client.learner("lasting"), rows)
        expect(page.locator(".readouts")).to_contain_text(f"rows{len(rows)}")
        expect(page.locator("#notices")).to_be_empty()


def test_the_demo_changes_the_mixing_and_bears_a_reset_and_a_deletion(visit, tmp_path):
    link = RadioLink(np.random.default_rng(0))
    link.pace *= 10
    with ExitStack() as stack:
        url = stack.enter_context(streaming(Server(Settings(data_dir=tmp_path)), {"radio": link}))
        page = visit(url)
        stack.callback(page.close)
        events = region(page, "Events").get_by_role("listitem")
        expect(events.first).to_contain_text("acquired")
        button(page, "Change the mixing").click()
        expect(region(page, "Events")).to_contain_text(re.compile("acquired.*source lost.*mixing changed"))
        button(page, "Reset").click()
        button(page.get_by_role("dialog"), "Reset").click()
        expect(region(page, "Events")).not_to_contain_text("source lost")
        expect(events.first).to_contain_text("acquired")
        button(page, "Delete").click()
        button(page.get_by_role("dialog"), "Delete").click()
        expect(page.get_by_text("No learners yet")).to_be_visible()


@pytest.mark.parametrize("span", [40, 1000])
def test_traces_that_scroll_bit_by_bit_equal_those_drawn_at_once(show, learner, span):
    pictures = """async (span) => {
        const { Feed } = await import("dashboard/feed.js");
        const { Envelope } = await import("dashboard/plots/envelope.js");
        const { Sweep } = await import("dashboard/plots/sweep.js");
        const [feed, total] = [new Feed(1), 3000];
        const rows = { data: Array.from({ length: total }, (_, row) => row) };
        const data = rows.data.flatMap((row) => [row % 7, (row * row) % 11]);
        const input = { dtype: "float64", shape: [total, 2], data };
        feed.add({ start: 0, position: total, arrays: { rows, input } });
        return [500, 0].map((steps) => {
            const envelope = new Envelope(feed.get("input"), 0, 2, 100, span);
            const sweep = new Sweep([envelope], 40);
            sweep.ranges = [[-1, 7], [-1, 11]];
            for (let head = total - 1 - 3 * steps; head < total; head += 3) {
                envelope.advance(head);
                sweep.update([() => "#ffffff"], 1);
            }
            return sweep.image.data.filter((_, at) => at % 4 === 3).join();
        });
    }"""
    scrolled, at_once = (
        np.array(text.split(","), int).reshape(40, 100) for text in show(learner).evaluate(pictures, span)
    )
    # What scrolls in also remembers the line from the rows that have left.
    np.testing.assert_array_equal(scrolled[:, 3:], at_once[:, 3:])
    assert at_once.any(axis=0)[3:].all()


def test_spectra_and_electrode_places_agree_with_their_definitions(show, learner):
    page, signal = show(learner), np.random.default_rng(0).normal(size=64)
    spectra = """async (signal) => {
        const { Feed } = await import("dashboard/feed.js");
        const { powerSpectrum } = await import("dashboard/plots/spectrum.js");
        return [1, 2].map((step) => {
            const [feed, rows] = [new Feed(1), { data: signal.map((_, row) => step * row) }];
            const input = { dtype: "float64", shape: [signal.length, 1], data: signal };
            feed.add({ start: 0, position: step * signal.length, arrays: { rows, input } });
            return Array.from(powerSpectrum(feed.get("input"), 0, signal.length));
        });
    }"""
    whole, thinned = page.evaluate(spectra, signal.tolist())
    windowed = (signal - signal.mean()) * np.hanning(len(signal) + 1)[:-1]
    np.testing.assert_allclose(whole, np.abs(np.fft.rfft(windowed)) ** 2)
    assert not any(thinned)

    places = "async (names) => names.map((await import('dashboard/plots/montage.js')).placeOf)"
    *found, eye = page.evaluate(places, ["Cz", "EEG C4-REF", "T3", "Oz", "Fp2", "EOG1"])
    fp2 = 0.8 * np.sin(np.pi / 10), 0.8 * np.cos(np.pi / 10)
    np.testing.assert_allclose(found, [(0, 0), (0.4, 0), (-0.8, 0), (0, -0.8), fp2], atol=1e-12)
    assert eye is None
