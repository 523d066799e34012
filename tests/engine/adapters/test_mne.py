"""MNE gives natgrad's components and cleaning from converted weights, and natgrad gives MNE's."""

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from mne_icalabel import label_components

import natgrad
from benchmarks.measures import highpass
from benchmarks.recordings import DATA
from natgrad.adapters.mne import from_mne, to_mne

RATE, ROWS = 128, 12_000
NAMES = ["Fp1", "Fp2", "C3", "Cz", "C4", "Oz"]
RECORDING = DATA / "formats" / "eeglab_data.set"

_random = np.random.default_rng(0)
SOURCES = _random.laplace(size=(ROWS, 6)) * [8, 4, 2, 1, 1, 1]
# In microvolts. Channels of unequal size show up any confusion of patterns with filters.
MIXING = _random.normal(size=(6, 6)) * np.array([[9], [7], [3], [2], [1], [1]])
EEG = SOURCES @ MIXING.T
AVERAGED = EEG - EEG.mean(axis=1, keepdims=True)

each_rank = pytest.mark.parametrize(
    ("x", "components"), [(EEG, None), (AVERAGED, None), (EEG, 3)], ids=["full", "averaged", "reduced"]
)


@pytest.fixture(autouse=True)
def quiet():
    plt.switch_backend("agg")
    with mne.use_log_level("error"):
        yield
    plt.close("all")


def recording(microvolts, names=NAMES, types="eeg"):
    raw = mne.io.RawArray(microvolts.T * 1e-6, mne.create_info(names, RATE, types))
    return raw.set_montage(mne.channels.make_standard_montage("biosemi32"))


def trained(x, names=NAMES, **settings):
    learner = natgrad.ICA(x.shape[1], sample_rate=RATE, channel_names=names, **settings)
    learner.process(x)
    return learner


def frozen_signals(learner, x):
    learner.update(frozen=True)
    return learner.process(x, gap=True).signals[:, : learner.rank]


def fitted(raw, components=None, **options):
    ica = mne.preprocessing.ICA(components, method="fastica", random_state=0, **options).fit(raw)
    ica.exclude = [0]
    return ica


def assert_close(found, expected, share=1e-4):
    np.testing.assert_allclose(found, expected, atol=share * np.abs(expected).max())


@each_rank
def test_sources_patterns_and_removal_are_natgrads_even_from_a_file(x, components, tmp_path):
    learner, passed = trained(x, components=components, clean={"components": [1]}), highpass(x, RATE)
    raw = recording(passed)
    converted = to_mne(learner, raw.info, scale=1e6)
    converted.save(tmp_path / "natgrad-ica.fif")
    signals, mixing = frozen_signals(learner, x), learner.mixing[:, : learner.rank]
    for ica in (converted, mne.preprocessing.read_ica(tmp_path / "natgrad-ica.fif")):
        assert (ica.exclude, ica.method) == ([1], "natgrad")
        assert_close(ica.get_sources(raw).get_data().T, signals)
        assert_close(ica.get_components() / ica.get_components()[0, 0], mixing / mixing[0, 0])
        assert_close(ica.apply(raw.copy()).get_data().T * 1e6, passed - np.outer(signals[:, 1], mixing[:, 1]))
        assert len(ica.plot_components(show=False, res=8).axes) == learner.rank


def test_apply_takes_a_known_source_out():
    raw = recording(EEG)
    ica = to_mne(trained(EEG), raw.info, scale=1e6)
    loudest = np.abs(ica.get_sources(raw).get_data() @ SOURCES[:, 0]).argmax()
    artefact = np.outer(SOURCES[:, 0], MIXING[:, 0])
    left = ica.apply(raw, exclude=[loudest]).get_data().T * 1e6 - (EEG - artefact)
    assert left.std() < 0.05 * artefact.std()


def test_channels_go_by_name_and_those_not_unmixed_are_left_alone():
    names, trigger = [*NAMES, "Pz", "STI"], np.arange(ROWS) // 100 % 2
    x = np.column_stack([EEG, np.zeros(ROWS), trigger])
    learner = trained(x, names, passthrough=["STI"], clean={"components": [0]})
    assert learner.set_aside == [6]
    passed = highpass(x, RATE) + np.outer(SOURCES[:, 0], np.arange(8) == 6)
    raw = recording(passed, names, ["eeg"] * 7 + ["stim"]).reorder_channels(names[::-1])
    raw.info["bads"] = ["Cz", "Pz"]
    ica, signals = to_mne(learner, raw.info, scale=1e6), frozen_signals(learner, x)
    assert ica.ch_names == NAMES[::-1]
    assert raw.info["bads"] == ["Cz", "Pz"]
    assert_close(ica.get_sources(raw).get_data().T, signals)
    assert_close(
        ica.apply(raw).get_data(names).T * 1e6, passed - np.outer(signals[:, 0], learner.mixing[:, 0])
    )


@pytest.mark.parametrize("components", [None, 3])
def test_each_channel_type_has_its_own_scale_there_and_back(components):
    info, scale = mne.create_info(NAMES, RATE, ["eeg"] * 3 + ["mag"] * 3), {"eeg": 1e6, "mag": 1e14}
    learner, factors = trained(EEG, components=components), np.repeat([1e6, 1e14], 3)
    raw, ica = mne.io.RawArray((EEG / factors).T, info), to_mne(learner, info, scale=scale)
    sources = EEG @ learner.unmixing.T
    assert_close(ica.get_sources(raw).get_data().T, sources)
    left = EEG - np.outer(sources[:, 0], learner.mixing[:, 0])
    assert_close(ica.apply(raw, exclude=[0]).get_data().T * factors, left)
    back = from_mne(ica, scale=scale, frozen=True)
    assert_close(back.unmixing[: learner.rank], learner.unmixing)
    assert_close(back.mixing[:, : learner.rank], learner.mixing)


def test_a_served_learners_snapshot_converts_and_unnamed_channels_go_in_order(create):
    served, raw = create("ica", 6, sample_rate=RATE), recording(EEG)
    with served.stream() as stream:
        stream.process(EEG * 1e-6)
    sources = to_mne(served.snapshot(), raw.info).get_sources(raw).get_data()
    assert_close(sources, served.weights()["unmixing"] @ raw.get_data())


@each_rank
@pytest.mark.parametrize("whitener", ["by type", "covariance"])
def test_a_frozen_learner_has_mnes_sources_and_removes_what_mne_would(x, components, whitener):
    raw = recording(highpass(x, RATE))
    if x is AVERAGED:
        raw.set_eeg_reference(projection=True).apply_proj()
    noise = mne.Covariance(np.arange(1.0, 7) * 1e-12, NAMES, [], [], 1) if whitener == "covariance" else None
    ica = fitted(raw, components, noise_cov=noise)
    learner = from_mne(ica, scale=1e6, frozen=True)
    out, sources = learner.process(x), ica.get_sources(raw).get_data().T
    # MNE also takes off the mean of the data that it was fitted to.
    signals = out.signals[:, : ica.n_components_] - out.signals[:, : ica.n_components_].mean(axis=0)
    assert_close(signals, sources)
    removed = (raw.get_data() - ica.apply(raw.copy()).get_data()).T * 1e6
    assert_close(np.outer(signals[:, 0], learner.mixing[:, 0]), removed)
    # `cleaned` is the input as it came, with no high-pass, and leaves in what lies below 0.05 Hz.
    unfiltered = ica.apply(recording(x)).get_data().T * 1e6
    assert (out.cleaned - unfiltered)[ROWS // 2 :].std() < 0.1 * removed.std()


@each_rank
def test_a_learner_goes_on_from_mnes_weights_on_a_stream_with_other_columns(x, components):
    ica = fitted(recording(highpass(x, RATE)), components)
    stream = np.column_stack([np.arange(ROWS) // 100 % 2, x[:, ::-1]])
    learner = from_mne(ica, scale=1e6, channel_names=["STI", *NAMES[::-1]])
    cleaned = learner.process(stream).cleaned
    assert learner.eta > 0
    assert np.array_equal(cleaned[:, 0], stream[:, 0])
    removed = (stream - cleaned)[ROWS // 2 :, -1]
    assert abs(np.corrcoef(removed, SOURCES[ROWS // 2 :, 0])[0, 1]) > 0.98


def test_components_limits_the_learner_to_mnes_own():
    ica = fitted(recording(EEG), 3)
    assert (from_mne(ica).rank, from_mne(ica, components=3).rank) == (6, 3)


def test_what_cannot_be_converted_is_explained():
    learner, info = trained(EEG[:500]), recording(EEG).info
    fewer = mne.pick_info(info, range(5))
    for message, convert in {
        "no weights yet": lambda: to_mne(trained(EEG[:10]), info),
        "got Perceptron": lambda: to_mne(natgrad.Perceptron(2).snapshot(), info),
        "info lacks channels that are unmixed: Oz": lambda: to_mne(learner, fewer),
        "its 6 channels in order, not 5": lambda: to_mne(trained(EEG[:500], None), fewer),
        "above 0 for each of eeg": lambda: to_mne(learner, info, scale={"mag": 1e15}),
        "not been fitted": lambda: from_mne(mne.preprocessing.ICA(method="infomax")),
        "channel_names lacks .* Oz": lambda: from_mne(to_mne(learner, info), channel_names=NAMES[:5]),
    }.items():
        with pytest.raises(natgrad.NatgradError, match=message):
            convert()


@pytest.mark.skipif(not RECORDING.exists(), reason="needs ../shared/data/formats/eeglab_data.set")
def test_iclabel_calls_the_blink_component_of_a_real_recording_an_eye_blink():
    raw = mne.io.read_raw_eeglab(RECORDING, preload=True).set_eeg_reference()
    x = raw.get_data().T * 1e6
    learner = trained(x, raw.ch_names, clean={"blinks": True})
    ica, passed = to_mne(learner, raw.info, scale=1e6), mne.io.RawArray(highpass(x, RATE).T * 1e-6, raw.info)
    assert ica.n_components_ == 31
    assert_close(ica.get_sources(passed).get_data().T, frozen_signals(learner, x))
    (blink,) = ica.exclude
    labels = label_components(raw.filter(1, None), ica, "iclabel")
    assert labels["labels"][blink] == "eye blink"
    assert labels["y_pred_proba"][blink] > 0.9
    before = np.abs(raw.get_data("FPz")).max()
    assert np.abs(ica.apply(raw).get_data("FPz")).max() < before / 2
