"""The ways to read a database file, none of which creates or changes anything beside it.

| View          | How                                  | For                                       |
|---------------|--------------------------------------|-------------------------------------------|
| `InPlace`     | `immutable=1`, while it stands still | an idle file                              |
| `Shared`      | `mode=ro`, briefly locked            | in use: the catalog, or short reads       |
| `PrivateCopy` | a copy, in which SQLite may recover  | in use: scans, and a small file's rows    |

Any lock is felt. Without WAL it refuses a commit, and with WAL it keeps an app that closes the file
from checkpointing.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from smrt_diag.dialect import Limits
from smrt_diag.errors import ConnectError
from smrt_diag.system import file_process
from smrt_diag.system.database_files import (
    START_SECONDS,
    file_state,
    in_child,
    private_copy,
    sidecar,
)
from smrt_diag_sqlite.session.condition import LOGS, SHARED_BYTES, SHARED_LENGTH, Condition
from smrt_diag_sqlite.session.engine import Rows, connect, run_limited
from smrt_diag_sqlite.session.large_schemas import (
    COUNT_OBJECTS,
    COUNT_PAGES,
    STORED_ROWS,
    count_without_parsing,
    load_in_pieces,
    skip_definitions,
)

# SQLite loads a schema in quadratic time. Past this many objects it loads the catalog in pieces,
# and the whole only when a table is read.
PARSE_LIMIT = 20_000
LOCK_SECONDS = 0.04  # stopping the statement takes a little more, and 50 ms is the promise
_PAUSE_FACTOR = 4  # writers get this many times as long as we have held the lock


class ChangedError(Exception):
    """The app has changed the file or its sidecars, so that this view of it no longer holds."""


class View:
    """An open file. The path is resolved, and `close` releases everything."""

    is_snapshot = False  # a copy of which the user is told
    recovered = False  # an interrupted transaction was rolled back in the copy
    connection: sqlite3.Connection

    def __init__(
        self,
        path: Path,
        limits: Limits,
        condition: Condition,
        *,
        catalog_suffices: bool,
        is_lenient: bool,
    ) -> None:
        self._path, self._limits, self._condition = path, limits, condition
        self._is_lenient = is_lenient  # if so, SQLite passes over definitions that it cannot parse
        # If so, only `sqlite_master` can be read.
        self.catalog_only = catalog_suffices and not is_lenient
        self.has_newer_writer = condition.has_newer_writer
        with ExitStack() as self._resources:
            self._open()
            self.close = self._resources.pop_all().close

    def run(self, select: str, parameters: Sequence[object], seconds: float) -> Rows:
        return run_limited(self.connection, select, parameters, seconds)

    def _open(self) -> None:
        raise NotImplementedError

    def _load(self, path: Path, options: str) -> None:
        """Connect with these URI options, and load the schema, so that damage shows now."""
        self.connection = self._connect(path, options)
        self._resources.callback(self.connection.close)
        seconds = max(self._limits)
        if not self.catalog_only:
            # Nothing is read, and so nothing fails, before a statement needs the schema.
            run_limited(self.connection, COUNT_OBJECTS, (), seconds)
        elif count_without_parsing(self.connection, seconds) <= PARSE_LIMIT:
            self.catalog_only = False
            self.connection.close()
            self._load(path, options)
        else:
            [(pages,)] = self.connection.execute(COUNT_PAGES)
            load_in_pieces(run_limited(self.connection, STORED_ROWS, (), seconds), pages)

    def _connect(self, path: Path, options: str) -> sqlite3.Connection:
        connection = connect(f"{path.as_uri()}?{options}", self._limits.lock)
        # SQLite heeds CHECKs only where it could write. So make a copy read like the file.
        connection.executescript("PRAGMA query_only = ON; PRAGMA ignore_check_constraints = ON")
        if self._is_lenient:  # nothing becomes writable, since `query_only` holds
            connection.execute("PRAGMA writable_schema = ON")
        return connection


class InPlace(View):
    """SQLite is told that the file cannot change, so a read counts only if it has not."""

    def run(self, select: str, parameters: Sequence[object], seconds: float) -> Rows:
        with self._unchanged():
            return run_limited(self.connection, select, parameters, seconds, self._verify)

    def _open(self) -> None:
        with self._unchanged():
            self._load(self._path, "mode=ro&immutable=1")

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        self._verify()
        try:
            yield
        except (sqlite3.Error, UnicodeError):
            self._verify()  # a page that the app was writing looks like damage
            raise
        self._verify()

    def _verify(self) -> None:
        if file_state(self._path) != self._condition.state:
            raise ChangedError


class PrivateCopy(View):
    def _open(self) -> None:
        condition = self._condition
        self.recovered = condition.has_hot_journal
        self.is_snapshot = condition.needs_recovery or not condition.is_small
        copying = private_copy(self._path, LOGS, self._limits.lock, writing_byte=SHARED_BYTES)
        self._load(self._resources.enter_context(copying).path, "mode=rw")


class Shared(View):
    """Each statement has a connection and a lock of its own, and is stopped at `LOCK_SECONDS`."""

    _pause_end = 0.0  # on the monotonic clock

    def run(self, select: str, parameters: Sequence[object], seconds: float) -> Rows:
        time.sleep(max(0, self._pause_end - time.monotonic()))
        with self._sidecars_kept(), closing(self._lock()) as connection:
            locked_at = time.monotonic()
            try:
                if self.catalog_only:
                    skip_definitions(connection)
                return run_limited(connection, select, parameters, min(seconds, LOCK_SECONDS))
            finally:
                now = time.monotonic()
                self._pause_end = now + _PAUSE_FACTOR * (now - locked_at)

    def _open(self) -> None:
        bytes_ = map(str, (SHARED_BYTES, SHARED_LENGTH))
        self._toggle_lock = self._resources.enter_context(
            in_child(file_process.share, self._path, *bytes_)
        )

    def _lock(self) -> sqlite3.Connection:
        """Return a connection that has waited for its turn, and is now a reader."""
        with ExitStack() as stack:
            connection = self._connect(self._path, "mode=ro")
            stack.callback(connection.close)
            connection.executescript("BEGIN; PRAGMA schema_version")
            stack.pop_all()
        return connection

    @contextmanager
    def _sidecars_kept(self) -> Iterator[None]:
        """Keep an app that closes from removing the sidecars, which we would then make anew."""
        if not self._condition.is_wal:
            yield
            return
        [is_held] = self._toggle_lock(START_SECONDS)
        try:
            if not (is_held and sidecar(self._path, "-shm").exists()):
                raise ChangedError
            yield
        finally:
            self._toggle_lock(START_SECONDS)


def open_view(
    path: Path,
    limits: Limits,
    *,
    catalog_suffices: bool,
    is_busy: bool,
    may_lock: bool,
    is_lenient: bool,
) -> View:
    """Open the gentlest view that the file allows. `is_busy`: it has changed under an earlier one.

    Raises `ChangedError` if it changes meanwhile.
    """
    condition = Condition(path, limits.lock)
    can_share = may_lock and condition.can_be_shared
    is_copy_cheap = condition.is_small and not (catalog_suffices and can_share)

    def opened(kind: type[View]) -> View:
        return kind(
            path, limits, condition, catalog_suffices=catalog_suffices, is_lenient=is_lenient
        )

    is_in_place_best = not is_busy or (may_lock and not can_share and not is_copy_cheap)
    if condition.is_whole and is_in_place_best:
        return opened(InPlace)
    if is_copy_cheap or not can_share:
        try:
            return opened(PrivateCopy)
        except ConnectError:
            if not can_share:
                raise
    return opened(Shared)
