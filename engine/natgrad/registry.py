"""The kinds of learner, by name."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from natgrad import snapshot
from natgrad.config import Config
from natgrad.errors import ConfigError, SnapshotError
from natgrad.learner import Learner

AnyLearner = Learner[Any, Any]

_kinds: dict[str, type[AnyLearner]] = {}
kinds: Mapping[str, type[AnyLearner]] = MappingProxyType(_kinds)


def register(learner_type: type[AnyLearner]) -> None:
    """Make a kind known to `create`, `restore` and the service."""
    _kinds[learner_type.config_type.model_fields["kind"].default] = learner_type


def create(config: Mapping[str, Any] | Config) -> AnyLearner:
    """A new learner from settings such as `{"kind": "ica", "channels": 32}`."""
    settings = dict(config)
    return _learner_type(settings)(**settings)


def parse_config(settings: Mapping[str, Any]) -> Config:
    """Check settings and fill in their defaults, without making a learner."""
    return _learner_type(settings).config_type.parse(settings)


def restore(data: bytes) -> AnyLearner:
    """The learner whose `snapshot()` gave these bytes."""
    header, payload = snapshot.unpack(data)
    try:
        return _learner_type(header.config).from_snapshot(header, payload)
    except ConfigError as error:
        raise SnapshotError(f"the snapshot's settings are not valid: {error}") from None


def compile_kernels(kind: str) -> None:
    """Compile a kind's kernels, or load them from the cache, so that no chunk waits for that."""
    for settings in kinds[kind].examples:
        learner = kinds[kind](**settings)
        for dtype in learner.layout.dtypes:
            learner.process(np.zeros((1, learner.layout.columns), dtype))


def _learner_type(settings: Mapping[str, Any]) -> type[AnyLearner]:
    kind = settings.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        problem = "kind is required" if kind is None else f"unknown kind {kind!r:.80}"
        raise ConfigError(f"{problem}; the kinds are {', '.join(kinds)}")
    return kinds[kind]
