"""Logs on standard error: a JSON object to a line, or the same fields as text for a person."""

import logging

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

_RESERVED = (*RESERVED_ATTRS, "color_message")


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{name}={value}" for name, value in vars(record).items() if name not in _RESERVED)
        return " ".join([super().formatMessage(record), *fields])


def set_up(as_json: bool) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter([*names, "message"], rename_fields=names, reserved_attrs=_RESERVED, timestamp="time")
        if as_json
        else _TextFormatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("natgrad").setLevel(logging.INFO)
