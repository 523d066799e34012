import numpy as np
import pytest

from natgrad_cli.formats.recording import Column
from natgrad_cli.live import fitting
from natgrad_cli.live.ends import Description, Source
from natgrad_cli.problems import Problem
from natgrad_client import Refusal


@pytest.fixture
def attach(client, name):
    def route(names="Fz Marker Cz", rate=250, dtype=float, kind=None, settings=(), output=None):
        columns = [Column(each, "marker" if each == "Marker" else "signal") for each in names.split()]
        signals = [index for index, column in enumerate(columns) if column.role == "signal"]
        source = Source(Description(columns, rate, np.dtype(dtype)), signals, None, True)
        wishes = fitting.Wishes(kind, list(settings), output, None)
        with fitting.attached(client, name, fitting.look_up(client, name), source, wishes, False) as attached:
            return attached[1]

    return route


def names(route):
    return [column.name for column in route.product.columns]


def test_a_new_learner_takes_after_its_source(attach, client, name):
    assert names(attach(settings=["highpass_hz=2", "eta.rule=inverse_time"])) == ["S0", "S1", "Marker"]
    config = client.learner(name).info().config
    assert (config["channel_names"], config["passthrough"]) == (["Fz", "Marker", "Cz"], [1])
    assert (config["sample_rate"], config["highpass_hz"], config["eta"]["rule"]) == (250, 2, "inverse_time")


def test_a_supervised_learner_takes_the_last_channel_as_its_target(attach, client, name):
    assert attach(kind="perceptron").fed == [0, 2]
    assert client.learner(name).info().config["inputs"] == 1


def test_channels_are_matched_by_name(attach):
    attach()
    route = attach("Cz Pz Fz Marker", output="cleaned")
    assert (route.fed, route.passed, names(route)) == ([2, 3, 0], [1, 3], ["Cz", "Pz", "Fz", "Marker"])


def test_an_existing_learner_takes_live_settings_and_keeps_its_others(attach, client, name):
    attach(settings=["clean.components=[1]", "highpass_hz=2"])
    assert attach(settings=["clean.blinks=true", "highpass_hz=2"]).output == "cleaned"
    assert client.learner(name).info().config["clean"] == {
        "components": [1],
        "references": [],
        "blinks": True,
    }
    with pytest.raises(Refusal, match="highpass_hz cannot change"):
        attach(settings=["highpass_hz=3"])


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ({"rate": 500}, "it is for 250 Hz, and the source has 500"),
        ({"names": "Fz Marker Oz"}, "the source has no channel Cz"),
        ({"names": "ch0 ch1 ch2 ch3"}, "it takes 3 channels, and the source has 4"),
        ({"dtype": complex}, "it takes real samples"),
        ({"kind": "iva"}, "its kind is ica, not iva"),
    ],
    ids=["rate", "names", "count", "complex", "kind"],
)
def test_a_learner_that_does_not_fit_is_left_alone(attach, client, name, source, reason):
    attach()
    before = client.learner(name).info()
    with pytest.raises(Problem, match=reason):
        attach(**source, settings=["frozen=true"])
    assert client.learner(name).info() == before


def test_a_learner_without_names_is_not_given_a_marker_to_unmix(attach, client, name):
    client.create(name, kind="ica", channels=3)
    with pytest.raises(Problem, match="it would unmix Marker"):
        attach()
