"""A database with its tables up to date, and the little in which SQLite and PostgreSQL differ."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.storage.schema import REVISION

FILE_NAME = "natgrad.db"
_MIGRATIONS = Path(__file__).with_name("migrations")
# Pages that one transaction of an erasure moves. Between two, other learners get their turn to be saved.
_ERASED_PAGES = 4096


class Database:
    # Whether other servers may use it at the same time.
    shared: bool

    def __init__(self, engine: Engine, name: str, server: str) -> None:
        self._engine = engine
        # For messages. It holds no password.
        self.name = name
        # This server's name as an owner of learners.
        self.server = server

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Synced to disk when the block ends."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            raise Refusal(Code.STORAGE_FAILED, f"the database failed: {cause}") from None

    def migrate(self) -> None:
        with self.transaction() as connection:
            self._exclude_other_migrations(connection)
            known = inspect(connection).has_table("alembic_version")
            found = connection.scalar(text("SELECT version_num FROM alembic_version")) if known else None
            if found != REVISION:
                _upgrade(connection, found)

    def erase_deleted(self) -> None:
        """Leave no trace of deleted rows, as far as the database allows."""

    def disconnect(self, connection: Connection, server: str) -> None:
        """End another server's transactions, which may hold locks."""

    def close(self) -> None:
        self._engine.dispose()

    def _exclude_other_migrations(self, connection: Connection) -> None:
        pass


class SQLite(Database):
    shared = False

    def __init__(self, path: Path) -> None:
        # It holds raw samples, so it is for this user alone.
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        self._lock = FileLock(f"{path}.lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise Refusal(
                Code.STORAGE_FAILED,
                f"another natgrad server uses {path}; give each its own --data-dir, or share PostgreSQL",
            ) from None
        engine = create_engine(
            URL.create("sqlite", database=str(path)), pool_size=1, max_overflow=0, hide_parameters=True
        )
        event.listen(engine, "connect", _set_up_sqlite)
        # The driver would begin no transaction before a read or a change of the schema.
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        super().__init__(engine, str(path), secrets.token_hex(16))

    def erase_deleted(self) -> None:
        """Each free page is overwritten by one from the end of the file, or cut off with that end."""
        while True:
            with self.transaction() as connection:
                free = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
                for _ in range(min(free, _ERASED_PAGES)):  # The driver takes one step, which is one page.
                    connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
            if free <= _ERASED_PAGES:
                return

    def close(self) -> None:
        super().close()
        self._lock.release()


class PostgreSQL(Database):
    shared = True

    def __init__(self, url: URL) -> None:
        server = secrets.token_hex(16)
        # A host that vanishes is noticed within seconds. The URL may say otherwise.
        patience = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=patience | dict(url.query)),
            connect_args={"application_name": f"natgrad {server}"},
            pool_size=4,
            max_overflow=6,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        event.listen(engine, "connect", _set_up_postgresql)
        super().__init__(engine, url.set(query={}).render_as_string(hide_password=True), server)

    def disconnect(self, connection: Connection, server: str) -> None:
        # No time-out covers a client that froze in the middle of a message.
        connection.execute(
            text(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE application_name = :name AND xact_start IS NOT NULL"
            ),
            {"name": f"natgrad {server}"},
        )

    def _exclude_other_migrations(self, connection: Connection) -> None:
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('natgrad'))"))


def open_database(data_dir: Path, url: str | None = None) -> Database:
    """The database at `url`, or else SQLite in the folder."""
    try:
        database = _named(make_url(url)) if url else SQLite(data_dir / FILE_NAME)
    except (ArgumentError, ValueError) as error:
        if isinstance(error, Refusal):
            raise
        raise _bad_url() from None
    except OSError as error:
        raise Refusal(Code.STORAGE_FAILED, f"{error}; choose another folder with --data-dir") from None
    try:
        database.migrate()
    except Refusal as refusal:
        database.close()
        raise Refusal(Code.STORAGE_FAILED, f"{database.name}: {refusal}") from None
    return database


def _named(url: URL) -> Database:
    if url.get_backend_name() in ("postgresql", "postgres"):
        return PostgreSQL(url)
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return SQLite(Path(url.database))
    raise _bad_url()


def _bad_url() -> Refusal:
    # The URL itself is not shown: it may hold a password.
    forms = "postgresql://user:password@host/database or sqlite:///path/to/file"
    return Refusal(Code.STORAGE_FAILED, f"the database URL must have the form {forms}")


def _upgrade(connection: Connection, found: str | None) -> None:
    # Imported late: most starts have nothing to migrate, and Alembic takes a while to load.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(config, REVISION)
    except CommandError:
        message = f"its tables are of version {found!r}, from a later natgrad or another program"
        raise Refusal(Code.STORAGE_FAILED, f"{message}; this natgrad knows up to {REVISION}") from None


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    # A rollback journal writes new data once, where a write-ahead log would write it twice. Freed pages are
    # likewise not zeroed as they go, but erased when a learner is deleted.
    for setting in (
        "auto_vacuum=INCREMENTAL",
        "journal_mode=TRUNCATE",
        "synchronous=FULL",
        "fullfsync=ON",
        "secure_delete=FAST",
    ):
        connection.execute(f"PRAGMA {setting}")


def _set_up_postgresql(connection: Any, _: object) -> None:
    for setting in (
        "idle_in_transaction_session_timeout='10s'",
        "lock_timeout='10s'",
        "statement_timeout='60s'",
    ):
        connection.execute(f"SET {setting}")
    # With this off, a commit returns before it is on disk. Any stricter value stays.
    if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
        connection.execute("SET synchronous_commit=on")
    connection.commit()
