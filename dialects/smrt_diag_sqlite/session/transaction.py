"""A read-only session on one SQLite file."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from smrt_diag.dialect import Dialect, Limits, Session, StoredTable
from smrt_diag.errors import ConnectError, ReadError
from smrt_diag.model import Name, Question, Schema, Table, Verdict
from smrt_diag.system.database_files import file_state, require_file
from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_sqlite.session.engine import Rows, read_error, run_limited
from smrt_diag_sqlite.session.opening import Handle
from smrt_diag_sqlite.syntax.lexer import ENTRIES, MAIN, Cursor, Entry, quote_name

_ATTEMPTS = 3
_NOT_IN_EXPRESSIONS = frozenset({"select", ";", "load_extension"})
_COLUMNS = """
    SELECT m.name, c.name, c.type
    FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c
    WHERE m.type IN ('table', 'view') AND m.name = ? COLLATE NOCASE
"""


class SqliteSession(Session):
    """Reads share one transaction, except where keeping it would hold up the app.

    Without WAL a reader blocks every commit. There the transaction ends after the catalog has
    been read or once it is older than the lock limit, and a long read gives way to a writer.
    """

    version = sqlite3.sqlite_version_info

    def __init__(self, dialect: Dialect, path: Path, limits: Limits) -> None:
        self.dialect = dialect
        self.limits = limits
        require_file(path)
        self.path = path.resolve()  # sidecars lie beside a link's target
        self.handle = Handle(self.path, limits, catalog_suffices=True)
        self.is_snapshot = self.handle.is_copy
        self._began = 0.0

    def close(self) -> None:
        self.handle.close()

    def read_schema(self) -> Schema:
        from smrt_diag_sqlite.catalog.schema import build_schema

        return build_schema(self.read_entries())

    def read_entries(self) -> list[Entry]:
        """Return the catalog's rows, without those of SQLite's own objects."""
        try:
            return [Entry(*row) for row in self.fetch_within(max(self.limits), ENTRIES)]
        finally:
            self.let_writers_in()

    def settle(
        self, questions: Sequence[Question], declared: Schema, live: Schema
    ) -> list[Verdict]:
        from smrt_diag_sqlite.settle.questions import settle

        return settle(questions, declared, live, self.limits)

    def find_tables(self, names: Sequence[str]) -> dict[str, StoredTable]:
        found = {}
        for name in names:
            if rows := self.fetch(_COLUMNS, [name]):
                columns = {fold_ascii(column): type_name for _, column, type_name in rows}
                found[name] = StoredTable(Name(MAIN, rows[0][0]), columns)
        return found

    def fetch(self, select: str, parameters: Sequence[object] = ()) -> Rows:
        return self.fetch_within(self.limits.statement, select, parameters)

    def fetch_within(self, seconds: float, select: str, parameters: Sequence[object] = ()) -> Rows:
        """As `fetch`, with a time limit of its own. It starts over if the file changes under it."""
        if self.handle.catalog_only and select != ENTRIES:
            self._reopen(catalog_suffices=False)
        for _ in range(_ATTEMPTS):
            outcome: Rows | ReadError
            try:
                outcome = self._run(select, parameters, seconds)
            except (sqlite3.Error, UnicodeError) as error:
                outcome = read_error(error, self.path.name)
            if self._can_trust_read():
                if isinstance(outcome, ReadError):
                    raise outcome
                return outcome
            self._reopen(catalog_suffices=self.handle.catalog_only)
        raise ReadError(f"{self.path.name} kept changing while it was being read; try again")

    def safe_expression(self, expression: str, table: Table) -> str | None:
        # This connection has none of the app's functions, so what compiles runs no user code.
        sql = _unqualified(expression)
        if sql is None:
            return None
        try:
            self.fetch(f"EXPLAIN SELECT 1 FROM {quote_name(table.name.name)} WHERE ({sql})")
        except ReadError:
            return None
        return sql

    def let_writers_in(self) -> None:
        """End the transaction if it keeps the app from committing. The next read starts another."""
        if self.handle.blocks_writers:
            self.handle.connection.rollback()

    def _can_trust_read(self) -> bool:
        """A file that is read as immutable takes no locks, so it must not have changed."""
        return self.handle.frozen is None or self.handle.frozen == file_state(self.path)

    def _reopen(self, *, catalog_suffices: bool) -> None:
        stale = self.handle
        try:
            self.handle = Handle(self.path, self.limits, catalog_suffices=catalog_suffices)
        except ConnectError as error:
            raise ReadError(str(error), "connection-lost") from None
        if self.handle.is_copy:
            self.is_snapshot = True
        stale.close()

    def _run(self, select: str, parameters: Sequence[object], seconds: float) -> Rows:
        connection = self.handle.connection
        if not connection.in_transaction:
            connection.execute("BEGIN")
            self._began = time.monotonic()
        try:
            return run_limited(connection, select, parameters, seconds, self._give_way)
        finally:
            if self._has_held_too_long():
                self.let_writers_in()

    def _has_held_too_long(self) -> bool:
        return self.handle.blocks_writers and time.monotonic() - self._began > self.limits.lock

    def _give_way(self) -> None:
        """Stop the running statement if it has kept a writer waiting past the lock limit."""
        if self._has_held_too_long() and self.handle.has_waiting_writer():
            raise ReadError(
                "stopped a long read so that a waiting writer could commit; "
                "read a backup, or switch the database to WAL mode",
                "locked",
            )


def _unqualified(expression: str) -> str | None:
    """Return an expression without table names, or None if it could be more than an expression.

    Names in double quotes get backticks, so that a missing column is not taken for a string.
    """
    cursor = Cursor(expression)
    outside_strings = {unquote(word) for word in cursor.words if not word.startswith("'")}
    if outside_strings & _NOT_IN_EXPRESSIONS:
        return None
    tokens = []
    while token := cursor.token():
        if not cursor.take("."):
            tokens.append(quote_name(unquote(token)) if token[0] == '"' else token)
    return " ".join(tokens)
