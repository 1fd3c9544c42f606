"""Triggers that no longer compile, so that the writes which fire them fail."""

import sqlite3
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.errors import ReadError
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag.text.wording import listed
from smrt_diag_sqlite.checks.replica import Replica
from smrt_diag_sqlite.checks.scan import Scan
from smrt_diag_sqlite.syntax.lexer import Cursor, Entry, quote_name
from smrt_diag_sqlite.syntax.newer import in_older_syntax

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


BROKEN_TRIGGER = Code(
    "sqlite_broken_trigger",
    "error",
    "A trigger uses a table or column that does not exist, so every write that fires it fails.",
    "Restore what it needs, or recreate the trigger.",
)

_EVENTS = ("insert", "update", "delete")


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    triggers = {entry.name: entry for entry in scan.entries if entry.kind == "trigger"}
    if not triggers:
        return
    replica = checkup.shared(Replica)
    _make_views_writable(replica, list(triggers.values()))
    by_fault: dict[str, list[Entry]] = defaultdict(list)

    def compile_trigger(scan: Scan, name: str) -> Results:
        if fault := _fault(replica, triggers[name]):
            by_fault[fault].append(triggers[name])
        return ()

    yield from scan.each("definition", list(triggers), compile_trigger)
    for fault, broken in by_fault.items():
        names = [trigger.name for trigger in broken]
        writes = sorted({f"{_event(trigger).upper()} on {trigger.table}" for trigger in broken})
        yield Finding(
            BROKEN_TRIGGER,
            f"{listed(writes, EXAMPLES)} will fail in {listed(names, EXAMPLES)}: {fault}",
            {"triggers": names, "tables": sorted({trigger.table for trigger in broken})},
            next_step="Restore what is missing, or recreate the trigger from its text: "
            f"`SELECT sql FROM sqlite_master WHERE name = {quote_string(names[0])};`",
        )


def _event(trigger: Entry) -> str:
    return next(word for word in Cursor(trigger.body).words if word in _EVENTS)


def _make_views_writable(replica: Replica, triggers: list[Entry]) -> None:
    """Put an idle trigger in place of each INSTEAD OF one, since other triggers may rely on it."""
    for number, trigger in enumerate(triggers):
        if Cursor(trigger.body).take("instead"):
            with suppress(sqlite3.Error):  # the real one will fail in the same way
                replica.connection.execute(
                    f"CREATE TRIGGER smrt_diag_{number} INSTEAD OF {_event(trigger)} "
                    f"ON {quote_name(trigger.table)} BEGIN SELECT 1; END"
                )


def _fault(replica: Replica, trigger: Entry) -> str | None:
    """Compile a write with this trigger alone, so that the fault is its own."""
    table = quote_name(trigger.table)
    if replica.fault(f"SELECT * FROM {table}"):
        return None  # a broken view, which has its own finding
    connection = replica.connection
    try:
        columns = connection.execute("SELECT name FROM pragma_table_info(?)", [trigger.table])
        assignments = ", ".join(f"{quote_name(column)} = NULL" for (column,) in columns)
        connection.execute(in_older_syntax(trigger.sql))
    except sqlite3.Error as error:
        raise ReadError(str(error)) from None
    writes = {
        "insert": f"INSERT INTO {table} DEFAULT VALUES",
        "update": f"UPDATE {table} SET {assignments}",
        "delete": f"DELETE FROM {table}",
    }
    try:
        # The name keeps the driver from using the write as it was compiled for another trigger.
        return replica.fault(f"{writes[_event(trigger)]} -- {trigger.name!r}")
    finally:
        connection.execute(f"DROP TRIGGER {quote_name(trigger.name)}")


CHECK = Check("triggers", (BROKEN_TRIGGER,), Harm.FAILING_WRITES, run)
