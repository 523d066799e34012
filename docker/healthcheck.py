#!/usr/bin/python3 -IS
"""Exits with 0 if the server in this container is ready, and otherwise with 1. The image has no curl."""

import os
import sys
from http.client import HTTPConnection

host = os.environ["NATGRAD_HOST"]
host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
connection = HTTPConnection(host, int(os.environ["NATGRAD_PORT"]), timeout=4)
try:
    connection.request("GET", "/readyz")
    response = connection.getresponse()
except OSError as error:
    sys.exit(f"no answer: {error}")
if response.status != 200:
    sys.exit(f"{response.status}: {response.read().decode()}")
