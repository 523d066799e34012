"""The examples in the docs run, and their tables agree with the code."""

import re
import shlex
import shutil
import subprocess
import textwrap
from itertools import groupby, takewhile

import pytest
import typer

from benchmarks.launch import ROOT, SERVE, launched
from natgrad_cli.main import app
from natgrad_client import Client
from natgrad_service.protocol import frames
from natgrad_service.refusals import STATUS

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]

FILES, LSL = "clients/files/test_examples.py", "clients/live/lsl_checks.py"
# Every Python block is run below. Any other is listed here, by its page and how it starts, with its test.
RUN = {
    ("README.md", "natgrad clean"): (FILES, "test_the_commands_of_an_overview"),
    ("files.md", "natgrad clean"): (FILES, "test_the_commands_of_an_overview"),
    ("howto-talkers.md", "natgrad separate"): (FILES, "test_two_talkers"),
    ("howto-radio.md", "natgrad separate"): (FILES, "test_an_iq_capture"),
    ("howto-sensor.md", "natgrad predict"): (FILES, "test_a_drifting_sensor"),
    ("howto-eeg.md", "natgrad stream"): (LSL, "test_the_how_to_takes_blinks_out_and_keeps_all_else"),
    ("howto-eeg.md", "natgrad learners"): (LSL, "test_the_how_to_takes_blinks_out_and_keeps_all_else"),
    ("live.md", "natgrad stream trial"): (LSL, "test_the_example_of_a_replay_stands_in_for_a_headset"),
    ("live.md", "sox "): ("clients/live/test_pipes.py", "test_the_examples_of_pipes"),
    ("javascript.md", "import"): ("clients/web/test_javascript.py", "test_the_example_in_the_docs_runs"),
    ("rest.md", "learner="): ("test_docs.py", "test_the_curl_example_runs"),
}
# Or here, with what it would need. Its syntax, files, make targets and natgrad arguments are checked.
NOT_RUN = {
    ("README.md", "make demo"): "to install natgrad, and to run these tests",
    ("live.md", "natgrad stream room"): "a sound card",
    ("docker.md", "docker build"): "Docker's daemon",
    ("docker.md", "docker compose"): "Docker's daemon",
    ("docker.md", "(umask"): "Docker's daemon",
    ("docker.md", "kubectl create"): "a cluster",
}


def blocks(page):
    """The language and the text of each fenced block."""
    found = re.findall(r"^ *(```+|~~~+) *(\S*).*\n((?:.*\n)*?) *\1", page.read_text("utf-8"), re.MULTILINE)
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def examples(page, language):
    return [text for its_language, text in blocks(page) if its_language == language]


def example(name, start):
    """The one block of a page that starts so."""
    (page,) = (page for page in PAGES if page.name == name)
    (text,) = (text for language, text in blocks(page) if language != "python" and text.startswith(start))
    return text


def commands(script):
    """The words of each command of a shell script, less its redirections."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for is_separator, group in groupby(words, lambda word: not word.strip("();|&")):
            if not is_separator and (command := list(takewhile(lambda word: word.strip("<>&"), group))):
                yield command


def test_every_block_is_run_or_is_known_not_to_be():
    present = [(page.name, text) for page in PAGES for language, text in blocks(page) if language != "python"]
    listed = [(name, example(name, start)) for name, start in [*RUN, *NOT_RUN]]
    assert [block for block in present if block not in listed] == [], "run these, and list them in RUN"
    for file, test in RUN.values():
        assert f"def {test}(" in (ROOT / "tests" / file).read_text("utf-8")


@pytest.mark.parametrize(("name", "start"), NOT_RUN)
def test_a_block_that_cannot_run_here_is_well_formed(name, start):
    script = example(name, start)
    subprocess.run(["sh", "-n"], input=script, text=True, check=True)
    for program, *arguments in commands(script):
        assert all((ROOT / path).exists() for path in arguments if path.startswith("docker/"))
        if program == "make":
            assert all(f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8") for target in arguments)
        elif program == "natgrad":
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context(program, arguments)


@pytest.fixture(scope="module")
def url():
    with launched(*SERVE) as server:
        yield server.url


@pytest.fixture
def localised(url, tmp_path, monkeypatch):
    """Points an example at this test's server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda text: text.replace("127.0.0.1:8000", url.removeprefix("http://"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_of_a_page_run_in_order(page, localised):
    names = {"__name__": "example"}
    for text in examples(page, "python"):
        exec(compile(localised(text), page.name, "exec"), names)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_example_runs(url, localised):
    subprocess.run(["sh", "-ec", localised(example("rest.md", "learner="))], check=True, timeout=60)
    with Client(url) as client:
        copy = client.learner("first-copy").info()
    assert (copy.position, copy.config["frozen"]) == (2, True)


def test_the_table_of_errors_has_every_code_with_its_status():
    rows = re.findall(r"^\| `(\w+)` \| (\d{3}) \|", (DOCS / "rest.md").read_text("utf-8"), re.MULTILINE)
    assert {code: int(status) for code, status in rows} == STATUS


def test_the_table_of_dtypes_has_every_code():
    table = (DOCS / "protocol.md").read_text("utf-8").split("### Dtypes")[1].split("\n\n")[1]
    listed = {int(code): name for code, name in re.findall(r"(\d+) \| (?:I/Q, )?([a-z]\w+)", table)}
    assert listed == {code: dtype.name for code, dtype in (frames.DTYPES | frames.IQ_DTYPES).items()}
