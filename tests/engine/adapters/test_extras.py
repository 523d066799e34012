"""The adapters cost nothing to those who do not use them."""

import importlib
import re
import subprocess
import sys

import pytest

from natgrad.jit import _digest


def test_importing_natgrad_loads_no_adapter():
    code = "import sys, natgrad; print({'natgrad.adapters', 'sklearn', 'mne'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(("library", "extra"), [("sklearn", "sklearn"), ("mne", "eeg")])
def test_a_missing_library_gives_the_command_that_installs_it(library, extra, monkeypatch):
    for name in list(sys.modules):
        if name.startswith((f"natgrad.adapters.{library}", f"{library}.")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    command = re.escape(f'pip install ".[{extra}]"')
    with pytest.raises(ImportError, match=f"needs {library}; .*{command}"):
        importlib.import_module(f"natgrad.adapters.{library}")


def test_only_files_outside_the_adapters_key_the_kernel_cache(tmp_path):
    digests = []
    for name in ("step.py", "adapters/sklearn/ica.py", "ica/step.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        digests.append(_digest.__wrapped__(tmp_path, "**/*.py"))
    assert digests[0] == digests[1] != digests[2]
