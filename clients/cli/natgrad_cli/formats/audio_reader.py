"""Reads WAV and FLAC, on a scale of −1 to 1."""

import re
from pathlib import Path

from natgrad_cli.formats.columns import numbered
from natgrad_cli.formats.recording import Array, Recording
from natgrad_cli.problems import Problem, require

# A program that writes to a pipe cannot go back to its header, and states a length of about 2 GiB or more.
UNKNOWN_BYTES = 0x7FFF0000


def read(path: Path, channels: str | None) -> Recording:
    soundfile = require("soundfile", "audio")
    info = soundfile.info(path)
    # libsndfile reads what there is of a short WAV, and says so only in its log.
    short = re.search(r"^data\s*: (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE)
    if short and int(short[2]) < int(short[1]) < UNKNOWN_BYTES:
        raise Problem(f"{path} is cut short: it holds {short[2]} of its {short[1]} bytes of samples")

    def between(start: int, stop: int) -> Array:
        values: Array = soundfile.read(path, start=start, stop=stop, always_2d=True)[0]
        return values

    return Recording(path, numbered(info.channels), float(info.samplerate), info.frames, between)
