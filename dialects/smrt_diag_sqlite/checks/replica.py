"""An empty database in memory with the file's definitions, in which statements are compiled.

Only compiling a write shows whether its triggers still work, and no write goes to the real file.
"""

import re
import sqlite3
import weakref
from contextlib import suppress
from typing import TYPE_CHECKING

from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.errors import ReadError
from smrt_diag.redact import scrub_error
from smrt_diag.text.sql_tokens import fold_ascii
from smrt_diag_sqlite.session.engine import run_limited
from smrt_diag_sqlite.session.large_schemas import STORED_ROWS, load_definitions, new_scratch
from smrt_diag_sqlite.session.newer_definitions import too_new

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession

_OF_THE_APP = re.compile(r"no such (function|collation sequence): (.+)")
# These would fail for the app too. Others may come from a module or function that only it has.
_FAULTS = re.compile(
    r"no such (table|column|index)|ambiguous column|cannot (modify|INSERT into|UPDATE gen)"
    r"|table .* has (no column named|\d+ columns)|\d+ values for|expected \d+ columns"
    r"|view .* is circularly|SELECTs to the left|ON CONFLICT clause does not|sub-select returns"
    r"|cannot join using"
)


class Replica:
    """Checks get it from `checkup.shared(Replica)`. It has everything but the triggers."""

    def __init__(self, checkup: "Checkup[SqliteSession]") -> None:
        self._seconds = checkup.session.limits.statement
        rows = checkup.session.fetch(f"{STORED_ROWS} WHERE type <> 'trigger'")
        self._texts = [entry.sql for entry in checkup.session.read_entries()]
        self._unknown = checkup.session.unknown_names
        rows = [row for row in rows if not self._unknown & {fold_ascii(str(n)) for n in row[1:3]}]
        self.connection = new_scratch()
        weakref.finalize(self, self.connection.close)
        for *_, sql in rows:
            if str(sql).startswith("CREATE VIRTUAL"):  # its module must fill its shadow tables
                with suppress(sqlite3.Error):
                    self.connection.execute(sql)
        made = {name for (name,) in self.connection.execute("SELECT name FROM sqlite_master")}
        rows = [row for row in rows if row[1] not in made]
        load_definitions(self.connection, rows, pages=2**32)
        self._stand_ins: set[str] = set()

    def _is_table_function(self, name: str) -> bool:
        """Say whether a missing table is one with arguments, which the app's SQLite may have."""
        call = re.compile(rf"(?i)(?:\bfrom|\bjoin|,)\s*{re.escape(name)}\s*\(")
        return any(map(call.search, self._texts))

    def fault(self, statement: str) -> str | None:
        """Say why a statement cannot be compiled, if so. Raises `ReadError` if that is unclear."""
        try:
            run_limited(self.connection, f"EXPLAIN QUERY PLAN {statement}", (), self._seconds)
        except sqlite3.Error as error:
            complaint = str(error)
        else:
            return None
        missing = _OF_THE_APP.fullmatch(complaint)
        if missing and complaint not in self._stand_ins:
            self._stand_ins.add(complaint)
            if missing[1] == "function":
                self.connection.create_function(missing[2], -1, lambda *_: None, deterministic=True)
            else:
                self.connection.create_collation(missing[2], lambda *_: 0)
            return self.fault(statement)
        name = complaint.removeprefix("no such table: ").removeprefix("main.")
        if fold_ascii(name) in self._unknown:
            raise ReadError(too_new(name))
        if _FAULTS.match(complaint) and not self._is_table_function(name):
            return scrub_error(complaint.replace("table: main.", "table: "))
        raise ReadError(scrub_error(complaint))
