"""PostgreSQL and nginx on loopback, from the programs that are installed."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.launch import ROOT, free_port

# Debian keeps these off an ordinary user's path.
_PATH = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)
INITDB, NGINX = (shutil.which(name, path=_PATH) for name in ("initdb", "nginx"))
_AS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


class PostgreSQL:
    def __init__(self, folder):
        # It refuses to run as root.
        self._user = {"user": "nobody", "cwd": folder} if _AS_ROOT else {}
        if _AS_ROOT:
            shutil.chown(folder, "nobody")
        self._data, self._port, self._databases = folder / "data", free_port(), 0
        command = [INITDB, "--no-sync", "--auth=trust", "--username=natgrad", "--encoding=UTF8", self._data]
        subprocess.run(command, check=True, capture_output=True, **self._user)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c port={self._port} -c unix_socket_directories="
        self._control("start", "--log", self._data / "log", "--options", options)

    def stop(self):
        self._control("stop", "--mode=immediate")

    def new_database(self):
        self._databases += 1
        url = f"postgresql://natgrad@127.0.0.1:{self._port}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE learners{self._databases}")
        return f"{url}/learners{self._databases}"

    def _control(self, *arguments):
        command = [Path(INITDB).resolve().with_name("pg_ctl"), "--pgdata", self._data, "--wait", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._user)


@contextmanager
def postgresql():
    with tempfile.TemporaryDirectory() as folder:
        database = PostgreSQL(Path(folder))
        database.start()
        try:
            yield database
        finally:
            database.stop()


@contextmanager
def nginx(replica_urls):
    """With the configuration that is shipped, on another port. It gives the URL."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        shipped = (ROOT / "docker/nginx/natgrad.conf").read_text()
        (folder / "natgrad.conf").write_text(shipped.replace("listen 8080", f"listen 127.0.0.1:{port}"))
        servers = (
            f"server {url.removeprefix('http://')} max_fails=1 fail_timeout=5s;" for url in replica_urls
        )
        (folder / "natgrad-replicas.conf").write_text("\n".join(servers))
        paths = "".join(
            f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (folder / "nginx.conf").write_text(
            "daemon off; pid pid; error_log log; events {} "
            f"http {{ access_log off; {paths} include natgrad.conf; }}"
        )
        process = subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "log"])
        try:
            while not _listens(port):
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))
