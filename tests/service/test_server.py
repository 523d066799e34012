import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema
import pytest

import natgrad
from natgrad_client import Client, Code, Refusal
from natgrad_service import refusals

ICA = {"kind": "ica", "channels": 2}


@pytest.fixture(scope="module")
def spec(http):
    return http.get("/openapi.json").json()


def fits(spec, schema, value):
    return jsonschema.Draft202012Validator(schema | {"components": spec["components"]}).is_valid(value)


def body_schema(part):
    return part["content"]["application/json"]["schema"]


def test_openapi_describes_the_settings_of_every_registered_kind(spec):
    kinds = spec["components"]["schemas"]["LearnerConfig"]["discriminator"]["mapping"]
    assert set(kinds) == {*natgrad.kinds, "summer", "radio", "gated", "sluggish"}
    route = spec["paths"]["/v1/learners/{id}"]
    put, patch = (body_schema(route[method]["requestBody"]) for method in ("put", "patch"))
    assert fits(spec, put, {"kind": "radio", "channels": 2})
    assert not fits(spec, put, {"kind": "radio", "channels": 2, "gain": 1})
    assert not fits(spec, put, {"channels": 2})
    assert not fits(spec, put, ICA | {"components": 0})
    assert fits(spec, patch, {"gain": 2})
    assert not fits(spec, patch, {"channels": 2})


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("get", "", None),
        ("get", "/{id}", None),
        ("put", "/{id}", ICA),
        ("patch", "/{id}", {"frozen": True}),
        ("post", "/{id}/process", {"samples": [[1, None]]}),
        ("post", "/{id}/reset", None),
        ("get", "/{id}/weights", None),
        ("get", "/{id}/trace", None),
    ],
)
def test_answers_fit_their_schemas(spec, http, create, method, route, body):
    operation = spec["paths"][f"/v1/learners{route}"][method]
    answer = http.request(method, "/v1/learners" + route.format(id=create(**ICA).id), json=body)
    assert answer.status_code == 200
    schema = body_schema(operation["responses"]["200"])
    assert fits(spec, schema, answer.json())
    assert not fits(spec, schema, {})
    assert body is None or fits(spec, body_schema(operation["requestBody"]), body)


def test_every_error_code_has_a_status():
    assert set(refusals.STATUS) == set(Code)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Host": "rebound.invalid"}, 403),
        ({"Host": "rebound.invalid", "Origin": "http://rebound.invalid"}, 403),
        ({"Host": "127.0.0.1.rebound.invalid"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://elsewhere.invalid"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_pages_of_other_sites_are_refused(http, headers, status):
    assert http.get("/v1/learners", headers=headers).status_code == status


def test_it_is_alive_while_compiling_and_makes_no_learner_until_ready(monkeypatch, own_server):
    compiled = threading.Event()
    monkeypatch.setattr(natgrad, "compile_kernels", lambda kind: compiled.wait(60))
    with (
        httpx.Client(base_url=own_server(), trust_env=False, timeout=60) as http,
        ThreadPoolExecutor(1) as pool,
    ):
        early = pool.submit(http.put, "/v1/learners/early", json=ICA)
        assert [http.get(probe).status_code for probe in ("/healthz", "/readyz", "/docs")] == [200, 503, 200]
        assert not early.done()
        compiled.set()
        assert early.result().status_code == 201
        assert http.get("/readyz").status_code == 200


def test_a_failure_to_compile_is_reported_instead_of_waited_for(monkeypatch, own_server):
    monkeypatch.setattr(natgrad, "compile_kernels", lambda kind: 1 / 0)
    with (
        Client(own_server()) as client,
        pytest.raises(Refusal, match="failed to compile"),
    ):
        client.create("never", **ICA)
