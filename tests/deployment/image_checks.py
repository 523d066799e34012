"""The image, run by buildah as a stranger on a read-only root.

`.ci/image` builds it and names this file, which pytest does not collect by itself.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest

import natgrad
from natgrad_client import Client

# Neither the image's own user nor in its /etc/passwd.
USER = "54321:54321"
TOKEN = secrets.token_hex(16)
PATIENCE_SECONDS = 240


def buildah(*arguments):
    return subprocess.check_output(["buildah", *arguments], text=True).strip()


class Container:
    def __init__(self, image):
        self.config = json.loads(buildah("inspect", "--type", "image", image))["Docker"]["config"]
        self.name = buildah("from", "--pull-never", image)
        # buildah would put a volume of its own over the one that it is given.
        buildah("config", "--volume=/data-", self.name)
        self.root = Path(buildah("mount", self.name))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self, volume, *command, **variables):
        # It shares this machine's network, so it must not listen on every address as it otherwise does.
        variables |= {"NATGRAD_HOST": "127.0.0.1", "NATGRAD_PORT": self.port, "NATGRAD_TOKEN": TOKEN}
        options = [f"--env={name}={value}" for name, value in variables.items()]
        return ["buildah", "run", f"--user={USER}", f"--volume={volume}:/data", *options, self.name, *command]

    def run(self, volume, *command, **variables):
        return subprocess.run(self.command(volume, *command, **variables), capture_output=True, text=True)

    def health(self, volume):
        return self.run(volume, *self.config["Healthcheck"]["Test"][1:])

    def answers(self, path):
        try:
            return httpx.get(self.url + path, trust_env=False).is_success
        except httpx.TransportError:
            return False

    @contextmanager
    def serving(self, volume, until="/readyz", stop=signal.SIGTERM, **variables):
        """Runs the image's own command. Gives the path of its log."""
        log = volume.with_suffix(".log")
        # Signals go to the server itself, as an engine's do. Under chroot its process id holds outside too.
        command = ["sh", "-c", 'echo $$; exec "$@"', "-", *self.config["Entrypoint"], *self.config["Cmd"]]
        with log.open("w") as output:
            process = subprocess.Popen(
                self.command(volume, *command, NUMBA_DEBUG_CACHE=1, **variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        started = time.monotonic()
        try:
            while not self.answers(until):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() - started < PATIENCE_SECONDS, log.read_text()
                time.sleep(0.1)
            print(f"{until} answered after {time.monotonic() - started:.1f} s")
            yield log
        finally:
            if process.poll() is None:
                os.kill(int(next(filter(str.isdigit, log.read_text().splitlines()))), stop)
            process.wait(PATIENCE_SECONDS)
        assert stop == signal.SIGKILL or process.returncode == 0, log.read_text()


@pytest.fixture(scope="module")
def container():
    made = Container(os.environ["NATGRAD_IMAGE"])
    # buildah has no read-only mode. The root can be sealed from outside, once it has its mount points.
    for name in ["etc/hosts", "etc/hostname", "etc/resolv.conf"]:
        (made.root / name).touch()
    subprocess.run(["mount", "--bind", "--read-only", made.root, made.root], check=True)
    # buildah itself writes to /run, and crashes if it cannot. The container's user still may not.
    subprocess.run(["mount", "--types=tmpfs", "--options=mode=755", "run", made.root / "run"], check=True)
    yield made
    subprocess.run(["umount", "--recursive", made.root], check=True)
    buildah("rm", made.name)


@pytest.fixture
def volume(container, tmp_path):
    """As an engine makes one: a copy of the image's folder, with its owner and mode."""
    subprocess.run(["cp", "--archive", container.root / "data", tmp_path], check=True)
    return tmp_path / "data"


def test_the_image_declares_a_volume_and_a_user_that_is_not_root(container):
    assert list(container.config["Volumes"]) == ["/data"]
    assert int(container.config["User"].split(":")[0]) > 0


def test_the_stranger_can_write_to_the_volume_alone(container, volume):
    assert container.run(volume, "touch", "/data/file").returncode == 0
    assert (volume / "file").stat().st_uid == int(USER.split(":")[0])
    # /dev, /proc and /sys are buildah's.
    search = "find / ( -path /dev -o -path /proc -o -path /sys ) -prune -o ! -type l -writable -print"
    assert container.run(volume, *search.split()).stdout.split() == ["/data", "/data/file"]


def test_nothing_of_the_build_is_left(container):
    patterns = ["src", "etc/pip.conf", "root/.cache", "usr/bin/gcc", "usr/bin/pip*"]
    patterns += ["opt/natgrad/lib/*/site-packages/pip"]
    assert [path for pattern in patterns for path in container.root.glob(pattern)] == []


def test_it_starts_warm_and_keeps_a_learner_over_a_restart(container, volume):
    random = np.random.default_rng(0)
    mixed = (random.laplace(size=(20_000, 4)) @ random.normal(size=(4, 4))).astype(np.float32)
    library = natgrad.ICA(channels=4)
    shipped = list(container.root.glob("opt/natgrad/kernels/**/*.nbc"))
    assert shipped

    for half in np.split(mixed, 2):
        with container.serving(volume) as log, Client(container.url, token=TOKEN) as client:
            assert container.health(volume).returncode == 0
            assert httpx.get(f"{container.url}/v1/learners", trust_env=False).status_code == 401
            with client.create("mixture", kind="ica", channels=4).stream() as stream:
                for chunk in np.split(half, 10):
                    served, expected = stream.process(chunk), library.process(chunk)
                    assert served.start == expected.start
                    # The two are compiled for different CPUs, so only rounding may differ.
                    np.testing.assert_allclose(served.signals, expected.signals, atol=1e-3)
        assert log.read_text().count("[cache] data loaded") == len(shipped)
        assert "[cache] data saved" not in log.read_text()
    assert "no answer" in container.health(volume).stderr


def test_without_avx2_it_leaves_the_shipped_kernels_alone_and_is_unhealthy_while_it_compiles(
    container, volume
):
    if os.uname().machine != "x86_64":
        pytest.skip("only x86-64 has CPUs that the shipped kernels do not suit")
    # This hides AVX2 from the loader, which is whom the image asks.
    hidden = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"}
    with container.serving(volume, until="/healthz", stop=signal.SIGKILL, **hidden) as log:
        health = container.health(volume)
    assert health.returncode == 1
    assert "503" in health.stderr
    assert "[cache] data loaded" not in log.read_text()
    assert list(volume.glob("native-kernels-*/*"))
