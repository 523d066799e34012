"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    learner_id = String(64).with_variant(String(64, collation="C"), "postgresql")
    op.create_table(
        "learners",
        Column("id", learner_id, primary_key=True),
        Column("owner", String(32)),
        *(Column(name, BigInteger, nullable=False) for name in ("epoch", "first_record", "last_record")),
        Column("kind", Text, nullable=False),
        *(Column(name, BigInteger, nullable=False) for name in ("incarnation", "position")),
        Column("status", Text, nullable=False),
        Column("writer", String(64)),
        Column("streaming", Boolean, nullable=False),
        Column("amended_at", BigInteger),
    )
    op.create_table(
        "records",
        Column("learner", learner_id, primary_key=True),
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "requests",
        Column("learner", learner_id, nullable=False, index=True),
        Column("epoch", BigInteger, nullable=False),
    )
    op.create_table(
        "tokens", Column("role", String(16), primary_key=True), Column("token", Text, nullable=False)
    )
    if op.get_bind().dialect.name == "postgresql":
        # Records are compressed already.
        op.execute("ALTER TABLE records ALTER COLUMN body SET STORAGE EXTERNAL")
