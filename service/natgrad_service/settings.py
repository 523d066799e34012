"""How a server is set up. Each field is a flag of `natgrad serve`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    # 0 takes a free one.
    port: int = 0
    data_dir: Path
    database_url: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    viewer_token: str | None = field(default=None, repr=False)
    allow_host: Sequence[str] = ()
    allow_origin: Sequence[str] = ()
    memory_mb: int | None = None
    idle_seconds: float = 300.0
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None
