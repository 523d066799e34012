"""The tables. A change here needs a migration, and `REVISION` names the latest."""

from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, MetaData, String, Table, Text

REVISION = "1"

metadata = MetaData()

# Ids sort by code point in both databases, as they do in Python.
_ID = String(64).with_variant(String(64, collation="C"), "postgresql")

learners = Table(
    "learners",
    metadata,
    Column("id", _ID, primary_key=True),
    # The server that holds it, and a random number that is new with each claim. Every write names it.
    Column("owner", String(32)),
    Column("epoch", BigInteger, nullable=False),
    # The records that make it up: a checkpoint, then the log since.
    Column("first_record", BigInteger, nullable=False),
    Column("last_record", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("incarnation", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("writer", String(64)),
    Column("streaming", Boolean, nullable=False),
    Column("amended_at", BigInteger),
)

records = Table(
    "records",
    metadata,
    Column("learner", _ID, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
)

# A server asks the holder of an epoch to let go. Apart from `learners`, whose row the holder may have locked.
requests = Table(
    "requests",
    metadata,
    Column("learner", _ID, nullable=False, index=True),
    Column("epoch", BigInteger, nullable=False),
)

# Tokens that the server made. Here they outlast a restart, and all replicas share them.
tokens = Table(
    "tokens",
    metadata,
    Column("role", String(16), primary_key=True),
    Column("token", Text, nullable=False),
)
