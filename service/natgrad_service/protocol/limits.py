"""How much the service takes. Each limit lies well above real use."""

import re

from natgrad_service.protocol.errors import Code, Refusal

MIB = 2**20
# One chunk, in either encoding: over half a minute of 512 float32 channels at 250 Hz.
MAX_MESSAGE_BYTES = 16 * MIB
# Up to here an oversized message is read and answered with an error. Past it the socket is closed unread.
MAX_READ_BYTES = 4 * MAX_MESSAGE_BYTES
# Room for a 512 × 512 matrix among the settings, at 25 characters a number.
MAX_CONFIG_BYTES = 8 * MIB
MAX_SNAPSHOT_BYTES = 256 * MIB
# Input that a writer has sent but not confirmed the results of. The server keeps those results.
MAX_UNCONFIRMED_BYTES = 2 * MAX_MESSAGE_BYTES
MAX_UNCONFIRMED_CHUNKS = 1024
MAX_CONNECTIONS = 4096
MAX_PAGE = 1000
# Row indices and incarnations stay exact as JavaScript numbers.
MAX_INTEGER = 2**53 - 1
# The server pings a quiet socket at this interval, so that a client or a proxy can tell it from a dead one.
PING_SECONDS = 1.0
# Safe as it stands in a URL, a file name, a header and a log line.
ID_PATTERN = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"


def check_id(learner_id: str) -> str:
    if not re.fullmatch(ID_PATTERN, learner_id):
        raise Refusal(
            Code.BAD_ID,
            "an id is 1 to 64 letters, digits, '.', '_' or '-', and starts with a letter or digit; "
            f"got {learner_id!r:.80}",
        )
    return learner_id


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(
            Code.TOO_LARGE,
            f"{what} may have up to {limit:,} bytes ({limit // MIB} MiB); got at least {size:,}",
        )
