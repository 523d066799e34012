"""What the three commands share: the server, the report, and care for the user's files."""

import os
import pty
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import radio
from natgrad_cli.files import glance
from natgrad_cli.main import app
from natgrad_client import Client
from tests.clients.files.scenes import BLINK_PATTERN, eeg, sensor_log, switched, talkers, write_table


def blinking():
    brain, train = eeg(seconds=30)
    return brain + np.outer(train, BLINK_PATTERN)


CASES = {
    "ica": (lambda: switched(0, 100_000, 80_000)[0], "separate"),
    "iva": (lambda: talkers(0, 4).sum(axis=0), "separate --kind iva --rate 8000"),
    "link": (lambda: radio.shaped_link(0, 6000)[0], "separate --samples-per-symbol 2"),
    "clean": (blinking, "clean --rate 128"),
    "predict": (lambda: switched(0, 500, 500)[0], "predict --target 2"),
}


def temporary(client):
    return [learner.id for learner in client.learners() if learner.id.startswith("file-")]


@pytest.mark.parametrize("case", CASES)
def test_a_server_gives_the_same_bits_and_words_and_keeps_no_learner(run, server, client, case):
    rows, line = CASES[case]
    here, there = run.on(rows(), line), run.on(rows(), f"{line} --server {server.url}")
    np.testing.assert_array_equal(here[0], there[0])
    assert here[1] == there[1]
    assert not temporary(client)


def test_a_full_disk_leaves_no_learner_and_no_file(run, server, client, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(glance.Glance, "add", fail)
    np.save("in.npy", CASES["ica"][0]())
    assert "No space" in run.refusal(f"separate in.npy -o out.npy --report a.html --server {server.url}")
    assert not temporary(client)
    assert [path.name for path in Path().iterdir()] == ["in.npy"]


def test_a_token_is_passed_on(run, own_server):
    token = "a-token-that-is-long-enough"
    url = own_server(token=token)
    np.save("in.npy", CASES["predict"][0]())
    line = f"predict in.npy -o out.npy --target 2 --server {url}"
    assert "token" in run.refusal(line)
    assert "RMSE" in run(f"{line} --token {token}")
    with Client(url, token=token) as client:
        assert not client.learners()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("case", ["ica", "link", "clean"])
def test_a_report_is_one_page_with_the_words_and_the_plots(run, case):
    rows, line = CASES[case]
    _, said = run.on(rows(), f"{line} --report page.html")
    page = Page("page.html")
    assert all(line in page.text for line in said.splitlines()[:-1])
    assert len(page.sources) == 4
    assert all(source.startswith("data:image/png;base64,iVBOR") for source in page.sources)


def test_names_in_a_report_are_only_text(run):
    log, name = sensor_log(300), r"<script>$\oops{$</script>"
    log[name] = log.pop("reading")
    write_table("in.csv", log)
    run("predict in.csv -o out.csv --target 3 --report page.html")
    page = Page("page.html")
    assert "script" not in page.tags
    assert name in page.text


def test_names_neither_drive_the_terminal_nor_fail_in_its_encoding(run):
    log = sensor_log(300)
    log["Ω\x1b]0;title\x07"] = log.pop("reading")
    write_table("in.csv", log)
    done = CliRunner(charset="cp1252").invoke(app, "predict in.csv -o out.csv --target 3", color=True)
    assert done.exit_code == 0
    assert r"Predicting ?\x1b]0;title\x07 from" in done.stdout


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    np.save("in.npy", switched(0, 600, 600)[0])
    assert 'pip install ".[audio]"' in run.refusal("separate in.npy --rate 100 -o out.wav")


@pytest.mark.parametrize(
    "flags", ["-o in.csv", "-o out.csv --report in.csv", "-o out.csv --report link.html"]
)
def test_the_input_is_never_replaced(run, flags):
    write_table("in.csv", sensor_log(50))
    Path("link.html").symlink_to("in.csv")
    before = Path("in.csv").read_bytes()
    assert "input" in run.refusal(f"predict in.csv --target reading {flags}")
    assert Path("in.csv").read_bytes() == before


def test_memory_does_not_grow_with_the_recording(run):
    def peak(rows):
        np.save("in.npy", switched(0, rows, rows, 8)[0])
        tracemalloc.start()
        try:
            run("clean in.npy -o out.npy --rate 250 --components 0 --blinks")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(5000)  # Imports and kernels are loaded once, by whichever run is first.
    assert peak(600_000) < 1.2 * peak(150_000)


def test_a_terminal_shows_progress_and_stdout_does_not(tmp_path):
    write_table(tmp_path / "in.csv", sensor_log(300))
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "natgrad_cli", "predict", "in.csv", "--target", "reading", "-o", "out.csv"]
    variables, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(
        line, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, stderr=terminal
    ) as child:
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as display, suppress(OSError):
            while part := display.read(4096):
                shown += part
        said = child.stdout.read()
    assert b"Compiling kernels" in shown
    assert b"Predicting" in shown
    assert said.startswith(b"Read in.csv")
    assert b"\x1b" not in said
