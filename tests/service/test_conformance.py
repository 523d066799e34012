"""Requests that schemathesis makes up from the OpenAPI document, valid and not."""

import subprocess
import sys

from benchmarks.launch import SERVE, launched
from natgrad_client import Client

# What a schema cannot say, such as which settings go together, makes some requests that fit it wrong.
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Half of the requests meet a learner that exists.
CONFIG = """
[dictionaries.ids]
values = ["there"]
[parameters]
"path.id" = { dictionary = "ids", probability = 0.5 }
[[operations]]
include-method = "DELETE"
parameters = { "path.id" = "doomed" }
"""


def test_no_request_crashes_the_server_and_every_answer_fits_the_document(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with launched(*SERVE) as server, Client(server.url) as client:
        for name in ("there", "doomed"):
            client.create(name, kind="ica", channels=2)
        command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
        command += [f"{server.url}/openapi.json", f"--checks={CHECKS}", "--phases=fuzzing", "--seed=1"]
        done = subprocess.run([*command, "--max-examples=30"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in server.log.read_text()
