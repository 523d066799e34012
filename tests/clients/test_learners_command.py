import json
import os

import pytest
from typer.testing import CliRunner

import natgrad
from natgrad_cli.main import app
from natgrad_client import Client, Code, Refusal

HOSTILE = "\x1b]0;title\x07\x9b2J\nforged"


@pytest.fixture
def learners(server):
    def run(*arguments, status=0):
        # With colour, as at a terminal: elsewhere some escapes would be stripped.
        variables = {"NATGRAD_SERVER": server.url}
        done = CliRunner().invoke(app, ["learners", *map(str, arguments)], env=variables, color=True)
        assert done.exit_code == status, done.output
        return done.output

    return run


def test_list_and_show_give_the_servers_facts(learners, learner, rows):
    with learner.stream() as stream:
        stream.process(rows)
        table = [line.split() for line in learners("list").splitlines()]
    assert [learner.id, "summer", "converging", "200", "yes"] in table
    assert learner.id in [each["id"] for each in json.loads(learners("list", "--json"))]
    assert ["config.channels", "3"] in [line.split() for line in learners("show", learner.id).splitlines()]
    assert json.loads(learners("show", learner.id, "--json")) == learner.info().model_dump()


def test_an_export_opens_in_the_library_and_imports_as_a_twin(learners, create, client, rows, tmp_path):
    learner, file = create("ica"), tmp_path / "saved"
    with learner.stream() as stream:
        stream.process(rows)
    learners("export", learner.id, file)
    assert natgrad.restore(file.read_bytes()).position == 200
    learners("import", "imported-twin", file)
    assert client.learner("imported-twin").snapshot() == learner.snapshot()


def test_nothing_is_replaced_unless_forced(learners, create, tmp_path):
    two, three, file = create(channels=2), create(channels=3), tmp_path / "saved"
    file.write_bytes(b"precious")
    assert "--force" in learners("export", two.id, file, status=1)
    assert file.read_bytes() == b"precious"
    learners("export", two.id, file, "--force")
    assert "--force" in learners("import", three.id, file, status=1)
    assert three.info().columns == 3
    learners("import", three.id, file, "--force")
    assert three.info().columns == 2


def test_a_file_that_is_replaced_stays_private(learners, learner, tmp_path):
    (file := tmp_path / "saved").touch(0o600)
    learners("export", learner.id, file, "--force")
    assert (file.stat().st_mode & 0o777, file.read_bytes()) == (0o600, learner.snapshot())


def test_an_export_that_fails_leaves_the_old_file_and_no_other(learners, learner, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    (file := tmp_path / "saved").write_bytes(b"precious")
    assert "No space" in learners("export", learner.id, file, "--force", status=1)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == {file: b"precious"}


def test_an_export_replaces_no_pipe_and_names_a_missing_folder(learners, learner, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path / "absent" / "saved"):
        assert f"{path} is no place" in learners("export", learner.id, path, "--force", status=1)
    assert (tmp_path / "pipe").is_fifo()


def test_a_learner_in_use_is_deleted_only_by_force(learners, learner):
    with learner.stream():
        learners("delete", learner.id, status=1)
        learners("delete", learner.id, "--force")
    assert learner.id in learners("show", learner.id, status=1)


def test_text_from_a_server_stays_text(learners, create, monkeypatch):
    def refuse(_):
        raise Refusal(Code.INTERNAL, HOSTILE)

    monkeypatch.setattr(Client, "learners", refuse)
    learner = create("gated", folder=HOSTILE)
    for text in (learners("show", learner.id), learners("list", status=1)):
        assert r"\x1b]0;title\x07\x9b2J\nforged" in text
        assert text.replace("\n", "").isprintable()
