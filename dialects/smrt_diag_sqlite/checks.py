"""SQLite's health checks. Together they get the time limit of one statement."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from smrt_diag.codes import sqlite as codes
from smrt_diag.dialect import EngineFinding
from smrt_diag.errors import ReadError
from smrt_diag.model import Unchecked
from smrt_diag.system.database_files import file_state, sidecar
from smrt_diag.system.textfiles import MIB
from smrt_diag.text.wording import count
from smrt_diag_sqlite.session.engine import Rows
from smrt_diag_sqlite.syntax.lexer import Entry, quote_name

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession

Results = Iterator[EngineFinding | Unchecked]

# Sixteen times the size at which SQLite checkpoints by default.
WAL_LIMIT = 64 * MIB
_SHOWN_PROBLEMS = 3
_NAMED_OBJECTS = 3
_CATALOG = "sqlite_master"  # checking it also checks the list of free pages
_INTEGRITY = "SELECT * FROM pragma_integrity_check(?)"
_ORPHANS = """
    SELECT v.parent, v.n,
           (SELECT group_concat("from", ', ') FROM pragma_foreign_key_list(?1) WHERE id = v.fkid)
    FROM (SELECT parent, fkid, count(*) AS n FROM pragma_foreign_key_check(?1) GROUP BY fkid) AS v
"""
_REMEDIES = {
    "no such collation": "only the app has it, so run the check there",
    "no such function": "only the app has it, so run the check there",
    "unknown function": "only the app has it, so run the check there",
    "no such module": "only the app has it, so run the check there",
    "foreign key mismatch": "the parent's columns need a unique index",
}


def run_checks(session: "SqliteSession") -> Results:
    yield from _interrupted_transaction(session)
    yield from _wal_size(session)
    yield from _Scan(session).run()


def _interrupted_transaction(session: "SqliteSession") -> Results:
    if session.handle.recovered:
        journal = sidecar(session.path, "-journal").name
        message = (
            f"{journal} holds an interrupted transaction; it was rolled back in a private copy"
        )
        yield EngineFinding(codes.SQLITE_INTERRUPTED_TRANSACTION, message, {"journal": journal})


def _wal_size(session: "SqliteSession") -> Results:
    wal, database = file_state(sidecar(session.path, "-wal")), file_state(session.path)
    if wal and database and wal[0] > WAL_LIMIT:
        message = f"the write-ahead log has grown to {wal[0] // MIB} MiB"
        evidence = {"walBytes": wal[0], "databaseBytes": database[0]}
        yield EngineFinding(codes.SQLITE_WAL_OVERSIZED, message, evidence)


class _Scan:
    """Checks object by object, so that one which cannot be read does not stop the rest."""

    def __init__(self, session: "SqliteSession") -> None:
        self._session = session
        self._deadline = time.monotonic() + session.limits.statement

    def run(self) -> Results:
        try:
            entries = self._session.read_entries()
        except ReadError as error:
            yield Unchecked("integrity and foreign keys", str(error))
            return
        tables = [entry for entry in entries if entry.kind == "table" and not entry.is_virtual]
        children = [table.name for table in tables if "references" in table.sql.lower()]
        yield from self._each("definition", list(_computed(entries)), self._definition)
        yield from self._each("integrity", [_CATALOG, *(t.name for t in tables)], self._integrity)
        yield from self._each("foreign keys", children, self._orphans)

    def _each(self, subject: str, names: list[str], check: Callable[[str], Results]) -> Results:
        for position, name in enumerate(names):
            try:
                yield from check(name)
            except ReadError as error:
                if error.reason in ("timeout", "locked", "connection-lost"):
                    remedy = "; raise --timeout" if error.reason == "timeout" else ""
                    yield Unchecked(f"{subject} of {_some(names[position:])}", f"{error}{remedy}")
                    return
                remedies = (f"; {text}" for cause, text in _REMEDIES.items() if cause in str(error))
                yield Unchecked(f"{subject} of {name}", f"{error}{next(remedies, '')}")

    def _fetch(self, select: str, *parameters: str) -> Rows:
        try:
            if (seconds := self._deadline - time.monotonic()) > 0:
                return self._session.fetch_within(seconds, select, parameters)
        except ReadError as error:
            if error.reason != "timeout":
                raise
        finally:
            self._session.let_writers_in()
        limit = self._session.limits.statement
        raise ReadError(f"the checks reached the time limit of {limit:g} s", "timeout")

    def _definition(self, name: str) -> Results:
        try:
            self._fetch(f"EXPLAIN QUERY PLAN SELECT * FROM {quote_name(name)}")
        except ReadError as error:
            if not str(error).startswith(("no such table", "no such column")):
                raise
            message = f"the view {name} cannot be queried: {error}"
            yield EngineFinding(codes.SQLITE_BROKEN_VIEW, message, {"view": name})

    def _integrity(self, table: str) -> Results:
        try:
            report = "\n".join(row[0] for row in self._fetch(_INTEGRITY, table))
        except ReadError as error:
            if error.reason != "corrupt":
                raise
            report = str(error)
        problems = [line for line in report.splitlines() if not line.startswith("***")]
        if problems != ["ok"]:
            subject = "the file's catalog or free space" if table == _CATALOG else f"table {table}"
            evidence = {"table": table, "problems": problems[:_SHOWN_PROBLEMS]}
            message = f"{subject} fails the integrity check: {problems[0]}"
            yield EngineFinding(codes.SQLITE_INTEGRITY, message, evidence)

    def _orphans(self, table: str) -> Results:
        for parent, rows, columns in self._fetch(_ORPHANS, table):
            message = f"{table} ({columns}) has {count(rows, 'row')} without a parent in {parent}"
            evidence = {"table": table, "columns": columns, "parent": parent, "rows": rows}
            yield EngineFinding(codes.SQLITE_FOREIGN_KEY_VIOLATION, message, evidence)


def _computed(entries: list[Entry]) -> Iterator[str]:
    return (entry.name for entry in entries if entry.kind == "view" or entry.is_virtual)


def _some(names: list[str]) -> str:
    more = len(names) - _NAMED_OBJECTS
    return ", ".join(names[:_NAMED_OBJECTS]) + (f" and {more} more" if more > 0 else "")
