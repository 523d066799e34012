"""Conversion to and from `mne.preprocessing.ICA`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from natgrad.adapters.extras import from_extra
from natgrad.errors import ConfigError, NatgradError
from natgrad.ica.learner import ICA
from natgrad.registry import restore
from natgrad.result import Array

with from_extra("eeg"):
    import mne

__all__ = ["from_mne", "to_mne"]

# What MNE's values are multiplied by to give the learner's: one number, or one for each channel type.
Scale = float | Mapping[str, float]
# A principal component with less than this share of the first one's variance holds only rounding.
_EMPTY = 1e-10


def to_mne(learner: ICA | bytes, info: mne.Info, *, scale: Scale = 1.0) -> mne.preprocessing.ICA:
    """The weights of a learner or its snapshot as a fitted MNE ICA, for recordings with this `info`.

    `scale` is 1e6 if the learner took microvolts. The components that it removes become `exclude`.
    """
    source = restore(learner) if isinstance(learner, bytes) else learner
    if not isinstance(source, ICA):
        raise NatgradError(f"expected a natgrad.ICA or its snapshot, got {type(source).__name__}")
    if not source.rank:
        raise NatgradError(f"the learner has no weights yet: it is warming up at row {source.position}")
    unmixing, mixing = source.unmixing[: source.rank], source.mixing[:, : source.rank]
    names = _channel_names(source, info)
    # Passthrough and set-aside channels have no weight.
    used = [names[column] for column in np.flatnonzero(unmixing.any(axis=0))]

    ica = mne.preprocessing.ICA(method="infomax")
    # In the recording's order: `get_sources` picks channels by name, but `apply` takes them as they come.
    ica.info = mne.pick_info(info, sorted(_places(used, info["ch_names"], "info")), verbose=False)
    ica.info["bads"] = []  # MNE would draw no weight for them.
    ica.ch_names = ica.info["ch_names"]
    columns, factors = [names.index(name) for name in ica.ch_names], _factors(scale, ica.info)
    _set_matrices(ica, unmixing[:, columns] * factors, mixing[columns] / factors[:, None])
    ica.method, ica.fit_params, ica.current_fit, ica.reject_ = "natgrad", {}, "raw", None
    ica.n_samples_, ica.n_iter_, ica.exclude = source.position, 1, source.removed
    ica._update_ica_names()
    return ica


def from_mne(ica: mne.preprocessing.ICA, *, scale: Scale = 1.0, **settings: Any) -> ICA:
    """A learner that starts from a fitted MNE ICA, and takes its `exclude` out of `cleaned`.

    `scale` is 1e6 if the learner is to take microvolts. `settings` are those of `natgrad.ICA`.
    `channel_names` lists the stream's columns; those that MNE did not fit are passed through.
    """
    if ica.current_fit == "unfitted":
        raise NatgradError("the MNE ICA has not been fitted")
    names = list(settings.pop("channel_names", ica.ch_names))
    weights = _weights(ica, square=bool(settings.get("frozen")))[: settings.get("components")]
    unmixing = np.zeros((len(weights), len(names)))
    unmixing[:, _places(ica.ch_names, names, "channel_names")] = weights / _factors(scale, ica.info)
    carried = {
        "sample_rate": ica.info["sfreq"],
        "channel_names": names,
        "passthrough": [name for name in names if name not in ica.ch_names],
        "initial_unmixing": unmixing,
        "clean": {"components": [int(index) for index in ica.exclude]} if len(ica.exclude) else None,
    }
    return ICA(len(names), **carried | settings)


def _weights(ica: mne.preprocessing.ICA, square: bool) -> Array:
    """MNE's components, then the principal components that it left over, then if `square` what is empty.

    A learner finds its patterns by inverting its weights, so it needs all that MNE's `apply` keeps.
    One that learns finds the empty directions in its first rows, but a frozen one must be told them.
    """
    count, variances = ica.n_components_, ica.pca_explained_variance_
    axes = ica.pca_components_[: max(count, (variances > _EMPTY * variances[0]).sum())]
    whitener = np.diag(1 / ica.pre_whitener_[:, 0]) if ica.noise_cov is None else ica.pre_whitener_
    leftover = axes[count:] / np.sqrt(variances[count : len(axes), None])
    weights: Array = np.vstack([ica.unmixing_matrix_ @ axes[:count], leftover]) @ whitener
    if not square:
        return weights
    patterns = np.linalg.pinv(whitener, rcond=1e-14) @ axes.T
    sizes = _sizes(patterns, ica.info)
    return np.vstack([weights, np.linalg.svd(patterns.T / sizes)[2][len(axes) :] / sizes])


def _sizes(patterns: Array, info: mne.Info) -> Array:
    """For each channel, the size that patterns have on its type: tesla and volts are far apart."""
    types = np.array(info.get_channel_types())
    return np.array([np.sqrt((patterns[types == kind] ** 2).sum(axis=1).mean()) for kind in types])


def _set_matrices(ica: mne.preprocessing.ICA, unmixing: Array, mixing: Array) -> None:
    """Factor W as unmixing_matrix_ · pca_components_ · pre_whitener_, so that MNE's patterns are A's."""
    channels, rank = mixing.shape
    # MNE draws patterns in pre-whitened units, so all channels of a type must share one size.
    sizes = _sizes(mixing, ica.info)
    unmixing, mixing = unmixing * sizes, mixing / sizes[:, None]
    axes, spreads, _ = np.linalg.svd(mixing)
    ica.n_components = ica.n_components_ = rank
    ica.pca_components_, ica.pca_mean_ = axes.T, np.zeros(channels)
    ica.pca_explained_variance_ = np.pad(spreads**2, (0, channels - rank))
    ica.mixing_matrix_ = axes[:, :rank].T @ mixing
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)
    ica.pre_whitener_ = sizes[:, None]
    if rank < channels:
        # MNE projects on the patterns at right angles, and A W is oblique. A whitener that is a matrix makes
        # up the difference and leaves the patterns as they are. MNE takes it as one if `noise_cov` is set.
        ica.pre_whitener_ = (mixing @ unmixing + axes[:, rank:] @ axes[:, rank:].T) / sizes
        ica.noise_cov = mne.Covariance(sizes**2, ica.ch_names, [], [], nfree=0, verbose=False)


def _channel_names(learner: ICA, info: mne.Info) -> list[str]:
    config = learner.config
    if config.channel_names is None and config.channels != info["nchan"]:
        raise ConfigError(
            f"the learner has no channel_names, so info must have its {config.channels} channels "
            f"in order, not {info['nchan']}"
        )
    return list(config.channel_names or info["ch_names"])


def _places(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[int]:
    if missing := [name for name in wanted if name not in names]:
        raise ConfigError(f"{owner} lacks channels that are unmixed: {', '.join(missing)}")
    return [names.index(name) for name in wanted]


def _factors(scale: Scale, info: mne.Info) -> Array:
    types = info.get_channel_types()
    by_type = scale if isinstance(scale, Mapping) else dict.fromkeys(types, scale)
    if not all(0 < by_type.get(kind, 0) < np.inf for kind in types):
        raise ConfigError(f"scale must be above 0 for each of {', '.join(sorted(set(types)))}, got {scale!r}")
    return np.array([by_type[kind] for kind in types], np.float64)
