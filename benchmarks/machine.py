"""What the benchmarks run on."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from benchmarks.launch import NODE
from benchmarks.report import cpu_seconds, table

PACKAGES = ["natgrad", "numpy", "numba", "fastapi", "uvicorn", "websockets", "httpx", "orjson"]
PEERS = ["mne", "OptiCommPy", "pyroomacoustics", "padasip", "river", "scikit-learn"]


def sgemm_rate():
    """Operations a second in NumPy's float32 product of matrices, at its best."""
    square = np.random.default_rng(0).normal(size=(1024, 1024)).astype(np.float32)
    return 2 * len(square) ** 3 / cpu_seconds(np.matmul, square, square, repeats=10)[0]


def _processor():
    """On Linux, `platform` gives only the architecture."""
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return named[1] if named else platform.processor()


def _blas():
    pools = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return ", ".join({f"{pool['internal_api']} {pool.get('architecture', '')}" for pool in pools})


def _versions(packages):
    return ", ".join(f"{name} {version(name)}" for name in packages)


def describe(seed):
    node = subprocess.check_output([*NODE, "--version"], text=True).strip()
    rows = {
        "Processor": f"{_processor()}, {os.cpu_count()} cores",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}",
        "Languages": f"Python {platform.python_version()}, Node {node}",
        "BLAS": _blas(),
        "Packages": _versions(PACKAGES),
        "Peers": _versions(PEERS),
        "Seed": seed,
    }
    table("The run", ["What", "Which"], rows.items())
