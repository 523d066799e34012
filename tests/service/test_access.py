"""Tokens, and what an operator sees."""

import json
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect as connect_socket

from natgrad_client import Client, Code, Refusal
from natgrad_service import routes, server
from natgrad_service.settings import Settings
from natgrad_service.storage.database import open_database
from natgrad_service.storage.store import Store
from tests.conftest import launched_with_toys

ICA = {"kind": "ica", "channels": 2}
PROBES = {"/healthz", "/readyz"}
FOR_VIEWERS = {"/", "/metrics", "/docs", "/openapi.json", "/v1/learners"} | {
    f"/v1/learners/seen{route}" for route in ("", "/weights", "/trace", "/watch")
}
ROUTES = [
    *sorted(
        (method, route.path.format(id="seen"))
        for router in (routes.operations, routes.viewing, routes.writing)
        for route in router.routes
        for method in getattr(route, "methods", ["WS"])
    ),
    ("GET", "/docs"),
    ("GET", "/openapi.json"),
]


@pytest.fixture(scope="module")
def guarded():
    with launched_with_toys(
        NATGRAD_ALLOW_HOST="eeg.test", NATGRAD_ALLOW_ORIGIN="https://app.test"
    ) as running:
        running.token, running.viewer = re.findall(
            r"^.*[Tt]oken: (\S+)$", running.log.read_text(), re.MULTILINE
        )
        with Client(running.url, token=running.token) as client:
            client.create("seen", **ICA)
        yield running


def status(url, method, path, token=None, **options):
    headers = options.pop("headers", {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    if method != "WS":
        return httpx.request(method, url + path, headers=headers, trust_env=False).status_code
    try:
        with connect_socket(f"ws{url[4:]}{path}", additional_headers=headers, proxy=None, **options):
            return 200
    except InvalidStatus as denied:
        return denied.response.status_code


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_route_but_the_probes_needs_a_token_and_a_viewer_only_reads(guarded, method, path):
    for token in (None, guarded.token[:-1], guarded.token + "0"):
        assert status(guarded.url, method, path, token) == (200 if path in PROBES else 401)
    readable = method in ("GET", "WS") and path in FOR_VIEWERS | PROBES
    assert status(guarded.url, method, path, guarded.viewer) == (200 if readable else 403)


def test_a_token_in_the_url_opens_nothing(guarded):
    assert status(guarded.url, "WS", f"/v1/learners/seen/watch?token={guarded.token}") == 401


def test_a_browser_gives_its_token_as_a_subprotocol_which_is_not_echoed(guarded):
    offered = ["natgrad", f"natgrad.token.{guarded.viewer.encode().hex()}"]
    with connect_socket(
        f"ws{guarded.url[4:]}/v1/learners/seen/watch", subprotocols=offered, proxy=None
    ) as socket:
        assert socket.subprotocol == "natgrad"
    with connect_socket(
        f"ws{guarded.url[4:]}/v1/learners/seen/stream", subprotocols=offered, proxy=None
    ) as socket:
        assert json.loads(socket.recv(60))["code"] == "forbidden"
    assert status(guarded.url, "WS", "/v1/learners/seen/watch", subprotocols=["natgrad.token.xyz"]) == 401


def test_both_clients_present_their_token(guarded, connect):
    with connect(guarded.url, token=guarded.token).learner("seen").stream() as stream:
        assert len(stream.process([[1, 2]]).signals) == 1
    for call in (connect(guarded.url).learners, connect(guarded.url, token="wrong").learner("seen").stream):
        with pytest.raises(Refusal) as refused:
            call()
        assert refused.value.code == Code.UNAUTHORIZED


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "eeg.test", "Origin": "https://eeg.test"}, 200),
        ({"Origin": "https://app.test"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Origin": "https://app.test.other.test"}, 403),
    ],
)
def test_only_the_named_hosts_and_origins_are_added(guarded, headers, expected):
    assert status(guarded.url, "GET", "/v1/learners", guarded.token, headers=headers) == expected


def test_an_allowed_site_passes_the_browsers_preflight(guarded):
    asked = {"Origin": "https://app.test", "Access-Control-Request-Method": "PUT"}
    answer = httpx.options(f"{guarded.url}/v1/learners/x", headers=asked, trust_env=False)
    assert answer.headers["Access-Control-Allow-Origin"] == "https://app.test"


def test_made_tokens_outlast_a_restart_and_stay_out_of_the_log(guarded):
    guarded.restart()
    assert status(guarded.url, "GET", "/v1/learners/seen", guarded.token) == 200
    logged = [line for line in guarded.log.read_text().splitlines() if line.startswith("{")]
    assert not any(guarded.token in line or guarded.viewer in line for line in logged)
    created = next(entry for entry in map(json.loads, logged) if entry["message"] == "Created a learner")
    assert (created["level"], created["learner"], created["kind"], created["time"][:2]) == (
        "INFO",
        "seen",
        "ica",
        "20",
    )


@pytest.mark.parametrize(
    ("loopback", "given", "needed"),
    [(True, None, False), (True, "mine", True), (False, None, True), (False, "", True)],
)
def test_off_loopback_a_token_is_always_needed(tmp_path, loopback, given, needed):
    database = open_database(tmp_path)
    access = server.access_for(Settings(data_dir=tmp_path, token=given), loopback, Store(database))
    database.close()
    assert (access.token is not None, access.hosts is not None) == (needed, loopback)
    assert not needed or access.token == given or len(access.token) >= 32


def test_metrics_count_rows_streams_and_refusals(http, create, rows):
    def read():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    learner = create()
    http.get("/v1/learners/nobody")
    before = read()
    with learner.stream() as stream:
        stream.process(rows)
        http.get("/v1/learners/nobody")
        change = {key: value - before[key] for key, value in read().items()}
    assert change["natgrad_rows_total", "summer"] == len(rows)
    assert change["natgrad_chunk_seconds_count", "summer"] == 1
    assert change["natgrad_refusals_total", "not_found"] == 1
    assert change[("natgrad_streams",)] == 1
