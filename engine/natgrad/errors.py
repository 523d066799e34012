"""What the engine refuses. A refusal leaves the learner as it was."""


class NatgradError(ValueError):
    """Base of every refusal."""


class ConfigError(NatgradError):
    """An unknown kind, or a setting that is unknown, out of range or not changeable while running."""


class ChunkError(NatgradError):
    """A chunk of the wrong shape or type."""


class SnapshotError(NatgradError):
    """Bytes that are not a whole snapshot that this version can open."""
