"""From what is stored of a learner back to the learner, or to a clear refusal. It blocks."""

import logging
from itertools import chain
from time import thread_time

from natgrad_service.journal import Journal
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.run import Run
from natgrad_service.storage import records
from natgrad_service.storage.store import Row, Store

log = logging.getLogger("natgrad")


def recover(store: Store, row: Row) -> tuple[Run, Journal]:
    bodies = store.read(row)
    began = thread_time()
    try:
        if len(bodies) != row.last_record - row.first_record + 1:
            raise ValueError("a record is missing")
        run = Run.restored(row.incarnation, chain.from_iterable(map(records.unpack, bodies)))
        if run.learner.position != row.position:
            raise ValueError(f"its records end at row {run.learner.position}, not {row.position}")
    except MemoryError:
        raise
    except Exception as error:
        log.error("What is stored cannot be read: %s", error, extra={"learner": row.id})
        raise Refusal(
            Code.DAMAGED,
            f"what is stored of learner {row.id!r} cannot be read ({error}), and has been left as it is; "
            "restore the database from a backup, import a snapshot under this id, or delete it",
        ) from None
    return run, Journal(run.nbytes, sum(map(len, bodies[1:])), thread_time() - began)
