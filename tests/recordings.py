"""The real recordings, for the tests that skip without them."""

import pytest

from benchmarks import recordings


def biosignal(name):
    if not recordings.DATA.is_dir():
        pytest.skip(f"needs the recordings in {recordings.DATA}")
    return recordings.biosignal(name)
