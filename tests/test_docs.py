"""The examples in the docs run, and their tables agree with the code."""

import re
import shutil
import subprocess

import pytest

from benchmarks.launch import ROOT, SERVE, launched
from natgrad_client import Client
from natgrad_service.protocol import frames
from natgrad_service.refusals import STATUS

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def url():
    with launched(*SERVE) as server:
        yield server.url


@pytest.fixture
def localised(url, tmp_path, monkeypatch):
    """Points an example at this test's server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda example: example.replace("127.0.0.1:8000", url.removeprefix("http://"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_of_a_page_run_in_order(page, localised):
    names = {"__name__": "example"}
    for example in examples(page, "python"):
        exec(compile(localised(example), page.name, "exec"), names)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_example_runs(url, localised):
    (example,) = examples(DOCS / "rest.md", "sh")
    subprocess.run(["sh", "-ec", localised(example)], check=True, timeout=60)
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
