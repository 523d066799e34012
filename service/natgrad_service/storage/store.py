"""Every statement that the service runs. Each method blocks, and is one transaction."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update
from sqlalchemy.exc import IntegrityError

from natgrad_service.protocol.limits import MAX_INTEGER
from natgrad_service.storage.database import Database
from natgrad_service.storage.schema import learners, records, requests, tokens


class Row(NamedTuple):
    """A row of `learners`."""

    id: str
    owner: str | None
    epoch: int
    first_record: int
    last_record: int
    kind: str
    incarnation: int
    position: int
    status: str
    writer: str | None
    streaming: bool
    amended_at: int | None


@dataclass(frozen=True, slots=True)
class Write:
    """A learner's row as it shall be, and the body of its last record if that is new."""

    row: Row
    body: bytes | None


_ITS_RECORDS = records.c.learner == bindparam("key")
_SET_ROW = update(learners).where(learners.c.id == bindparam("key"))
_DROP_LATER = delete(records).where(_ITS_RECORDS, records.c.number > bindparam("edge"))
_DROP_EARLIER = delete(records).where(_ITS_RECORDS, records.c.number < bindparam("edge"))


def new_number() -> int:
    """For an epoch or an incarnation. Random, so that none comes again after a learner is deleted."""
    return 1 + secrets.randbelow(MAX_INTEGER)


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    def find(self, learner_id: str) -> Row | None:
        with self.database.transaction() as connection:
            return _find(connection, learner_id)

    def page(self, after: str, limit: int) -> list[Row]:
        query = select(learners).where(learners.c.id > after).order_by(learners.c.id).limit(limit)
        with self.database.transaction() as connection:
            return [Row(*row) for row in connection.execute(query)]

    def read(self, row: Row) -> list[bytes]:
        """The bodies of a learner's records, in order."""
        query = select(records.c.body).where(_ITS_RECORDS).order_by(records.c.number)
        query = query.where(records.c.number.between(row.first_record, row.last_record))
        with self.database.transaction() as connection:
            return list(connection.scalars(query, {"key": row.id}))

    def add(self, write: Write) -> bool:
        """Store a new learner, unless another server has just done so."""
        with self.database.transaction() as connection:
            try:
                connection.execute(insert(learners), write.row._asdict())
            except IntegrityError:
                connection.rollback()
                return False
            connection.execute(insert(records), _record(write))
        return True

    def write(self, writes: Sequence[Write]) -> set[str]:
        """The ids of those that were written. The others name an epoch that is over."""
        held = select(learners.c.id, learners.c.epoch).order_by(learners.c.id).with_for_update()
        with self.database.transaction() as connection:
            found = connection.execute(held.where(learners.c.id.in_([write.row.id for write in writes])))
            epochs = dict(found.all())
            writes = [write for write in writes if epochs.get(write.row.id) == write.row.epoch]
            with_body = [write for write in writes if write.body is not None]
            checkpoints = [write for write in with_body if write.row.first_record == write.row.last_record]
            steps: list[tuple[Any, list[dict[str, Any]]]] = [
                # An earlier try that was reported as failed may have been committed all the same.
                (_DROP_LATER, [_edge(w.row, w.row.last_record - (w.body is not None)) for w in writes]),
                (insert(records), [_record(write) for write in with_body]),
                (_DROP_EARLIER, [_edge(write.row, write.row.first_record) for write in checkpoints]),
                (_SET_ROW, [_changes(write.row) for write in writes]),
            ]
            for statement, parameters in steps:
                if parameters:
                    connection.execute(statement, parameters)
        return {write.row.id for write in writes}

    def remove(self, learner_id: str, epoch: int) -> bool:
        with self.database.transaction() as connection:
            statement = delete(learners).where(learners.c.id == learner_id, learners.c.epoch == epoch)
            if not connection.execute(statement).rowcount:
                return False
            for table in (records, requests):
                connection.execute(delete(table).where(table.c.learner == learner_id))
        return True

    def request(self, row: Row) -> None:
        """Ask a learner's owner to let go of it."""
        with self.database.transaction() as connection:
            connection.execute(insert(requests), {"learner": row.id, "epoch": row.epoch})

    def claim(self, row: Row) -> Row | None:
        """Begin a new epoch as the owner, unless another server has been quicker."""
        claim = update(learners).where(learners.c.id == row.id, learners.c.epoch == row.epoch)
        with self.database.transaction() as connection:
            if row.owner not in (None, self.database.server):
                self.database.disconnect(connection, row.owner)
            if not connection.execute(claim.values(owner=self.database.server, epoch=new_number())).rowcount:
                return None
            connection.execute(delete(requests).where(requests.c.learner == row.id))
            return _find(connection, row.id)

    def unchallenged(self) -> set[int]:
        """The epochs that this server holds, and that nobody has asked it to end."""
        asked = exists().where(requests.c.learner == learners.c.id, requests.c.epoch == learners.c.epoch)
        query = select(learners.c.epoch).where(learners.c.owner == self.database.server, ~asked)
        with self.database.transaction() as connection:
            return set(connection.scalars(query))

    def token(self, role: str) -> str:
        """Made on the first call, and the same from then on."""
        with self.database.transaction() as connection:
            try:
                with connection.begin_nested():
                    connection.execute(insert(tokens), {"role": role, "token": secrets.token_hex(24)})
            except IntegrityError:
                pass
            token: str = connection.execute(select(tokens.c.token).where(tokens.c.role == role)).scalar_one()
            return token


def _find(connection: Connection, learner_id: str) -> Row | None:
    row = connection.execute(select(learners).where(learners.c.id == learner_id)).first()
    return Row(*row) if row else None


def _record(write: Write) -> dict[str, Any]:
    return {"learner": write.row.id, "number": write.row.last_record, "body": write.body}


def _edge(row: Row, number: int) -> dict[str, Any]:
    return {"key": row.id, "edge": number}


def _changes(row: Row) -> dict[str, Any]:
    changes = row._asdict()
    changes["key"] = changes.pop("id")  # Setting the id, even to itself, would rewrite its index.
    return changes
