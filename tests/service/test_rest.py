import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from natgrad_service.protocol import limits
from natgrad_service.protocol.text import decode_arrays
from tests.comparing import bits
from tests.toys import BUG, SPIKE, Summer

CONFIG = {"kind": "summer", "channels": 3}
ROW = {"samples": [[1, 2, 3]]}


def outcome(response):
    return response.status_code, response.json().get("code")


def test_the_same_config_again_is_a_no_op_and_another_conflicts(http):
    first = http.put("/v1/learners/twice", json=CONFIG)
    http.post("/v1/learners/twice/process", json=ROW)
    again = http.put("/v1/learners/twice", json=CONFIG | {"gain": 1})
    other = http.put("/v1/learners/twice", json=CONFIG | {"channels": 4})
    assert (first.status_code, again.status_code) == (201, 200)
    assert (again.json()["incarnation"], again.json()["position"]) == (first.json()["incarnation"], 1)
    assert outcome(other) == (409, "config_conflict")
    assert "channels=3, not 4" in other.json()["message"]


def test_the_first_config_is_still_a_no_op_after_a_live_change(http, path):
    http.patch(path, json={"gain": 2})
    assert http.put(path, json=CONFIG).json()["config"]["gain"] == 2


def test_racing_creations_make_one_learner(http):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: http.put("/v1/learners/raced", json=CONFIG), range(8)))
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [201]
    assert len({answer.json()["incarnation"] for answer in answers}) == 1


@pytest.mark.parametrize(
    ("body", "expected", "cause"),
    [
        ('{"kind": "nope"}', (422, "bad_config"), "unknown kind 'nope'"),
        ('{"channels": 3}', (422, "bad_config"), "kind is required"),
        ('{"kind": "summer", "channels": 3, "gane": 1}', (422, "bad_config"), "unknown setting 'gane'"),
        ('{"kind": "summer", "channels": 3, "self": 1}', (422, "bad_config"), "unknown setting 'self'"),
        ('{"kind": "summer", "channels": 0}', (422, "bad_config"), "channels"),
        ('{"kind": ', (400, "bad_message"), "not valid JSON"),
        (b"\xff\xfe", (400, "bad_message"), "not valid JSON"),
        ("[]", (400, "bad_message"), "JSON object"),
    ],
)
def test_a_bad_config_is_refused_and_creates_nothing(http, body, expected, cause):
    response = http.put("/v1/learners/never", content=body)
    assert outcome(response) == expected
    assert cause in response.json()["message"]
    assert outcome(http.get("/v1/learners/never")) == (404, "not_found")


@pytest.mark.parametrize("learner_id", ["x" * 65, ".hidden", "a%20b", "a%0A", "%C3%A9", "a%22b"])
def test_an_unsafe_id_is_refused(http, learner_id):
    assert outcome(http.put(f"/v1/learners/{learner_id}", json=CONFIG)) == (400, "bad_id")


def test_the_frameworks_own_errors_have_the_same_form(http, path):
    assert outcome(http.get("/v2/nothing")) == (404, "not_found")
    assert outcome(http.post(path)) == (405, "wrong_method")
    assert outcome(http.get("/v1/learners?limit=0")) == (400, "bad_message")


def test_a_bug_in_a_learner_is_a_500_and_the_server_carries_on(http, path):
    failed = http.post(f"{path}/process", json={"samples": [[BUG, 0, 0]]})
    assert outcome(failed) == (500, "internal")
    assert http.post(f"{path}/process", json=ROW).json()["signals"] == [[1, 2, 3]]


def test_pages_cover_every_learner_once_and_in_order(http, create):
    made = {create().id for _ in range(5)}
    ids, after = [], ""
    while after is not None:
        page = http.get("/v1/learners", params={"limit": 2, "after": after}).json()
        assert 1 <= len(page["learners"]) <= 2
        ids += [learner["id"] for learner in page["learners"]]
        after = page["next"]
    assert ids == sorted(set(ids))
    assert made <= set(ids)


def test_process_gives_the_bits_and_events_of_the_library(http, path, rows):
    rows[5, 1], rows[7, 2] = np.nan, SPIKE
    answer = http.post(f"{path}/process", content=json.dumps({"samples": rows.tolist()})).json()
    expected = Summer(channels=3).process(rows)
    assert bits(decode_arrays(answer)) == bits(expected.arrays)
    assert [(event["row"], event["data"]) for event in answer["events"]] == [(7, {"channel": 2})]


def test_a_retry_with_start_gets_the_same_answer_and_learns_nothing(http, path):
    first = http.post(f"{path}/process", json=ROW | {"start": 0})
    http.post(f"{path}/process", json=ROW | {"start": 1})
    assert http.post(f"{path}/process", json=ROW | {"start": 0}).content == first.content
    assert http.get(f"{path}/weights").json()["memory"] == [2, 4, 6]


def test_other_rows_under_an_old_start_and_a_hole_are_refused(http, path):
    http.post(f"{path}/process", json=ROW | {"start": 0})
    repeat = http.post(f"{path}/process", json={"samples": [[9, 9, 9]], "start": 0})
    hole = http.post(f"{path}/process", json=ROW | {"start": 2})
    assert (outcome(repeat), outcome(hole)) == ((409, "repeat"), (409, "hole"))
    assert repeat.json()["position"] == hole.json()["position"] == http.get(path).json()["position"] == 1


def test_patch_says_from_which_row_it_applies(http, path):
    http.post(f"{path}/process", json=ROW)
    answer = http.patch(path, json={"gain": 10, "copies": True}).json()
    assert (answer["effective_at"], answer["outputs"]) == (1, ["signals", "eta", "copies"])
    result = http.post(f"{path}/process?outputs=signals", json=ROW).json()
    assert (result["signals"], list(result["arrays"])) == ([[20, 40, 60]], ["signals"])


def test_a_patch_with_one_fixed_setting_changes_nothing(http, path):
    assert outcome(http.patch(path, json={"gain": 2, "channels": 4})) == (422, "bad_config")
    assert http.get(path).json()["config"]["gain"] == 1


def test_reset_starts_a_new_incarnation_under_the_present_settings(http, path):
    http.patch(path, json={"gain": 2})
    before = http.post(f"{path}/process", json=ROW).json()
    after = http.post(f"{path}/reset").json()
    assert (after["position"], after["config"]["gain"]) == (0, 2)
    stale = http.post(f"{path}/process", json=ROW | {"incarnation": before["incarnation"]})
    assert outcome(stale) == (409, "wrong_incarnation")
    assert http.post(f"{path}/process", json=ROW).json()["signals"] == before["signals"]


def test_snapshots_are_the_librarys_bytes_in_both_directions(http, path, rows):
    local = Summer(channels=3)
    local.process(rows)
    assert http.put(f"{path}/snapshot", content=local.snapshot()).status_code == 200
    assert http.put(f"{path}-copy/snapshot", content=local.snapshot()).status_code == 201
    local.process(ROW["samples"])
    http.post(f"{path}/process", json=ROW)
    assert http.get(f"{path}/snapshot").content == local.snapshot()


def test_a_damaged_snapshot_leaves_the_learner_as_it_was(http, path):
    http.post(f"{path}/process", json=ROW)
    good, before = http.get(f"{path}/snapshot").content, http.get(path).json()
    for damaged in (b"", good[:-9], good[:-9] + b"\x55" + good[-8:]):
        assert outcome(http.put(f"{path}/snapshot", content=damaged)) == (422, "bad_snapshot")
    assert http.get(path).json() == before


def test_a_deleted_learner_is_gone(http, path):
    assert http.delete(path).status_code == 204
    assert outcome(http.get(path)) == outcome(http.delete(path)) == (404, "not_found")


@pytest.mark.parametrize("declared", [True, False])
def test_an_oversized_body_is_refused_whether_or_not_its_length_is_declared(http, path, declared):
    body = b" " * (limits.MAX_MESSAGE_BYTES + 1)
    response = http.post(f"{path}/process", content=body if declared else iter([body]))
    assert outcome(response) == (413, "too_large")
    assert "16 MiB" in response.json()["message"]
