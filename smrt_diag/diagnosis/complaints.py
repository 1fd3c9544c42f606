"""Reading from an engine's error text which table or column it misses."""

import re
from typing import NamedTuple

_HINT = re.compile("no such|no column|not exist|not have|not found")
_NAME = r"""(?:\\?["'`][^"'`\n]{1,200}["'`]|[\w$]+)(?:\.(?:"[^"\n]{1,200}"|[\w$]+)){0,2}"""
_TABLE, _COLUMN = f"(?P<table>{_NAME})", f"(?P<column>{_NAME})"
_COMPLAINTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # SQLite
        f"table {_TABLE} has no column named {_COLUMN}",
        f"no such column: {_COLUMN}",
        f"no such (?:table|view): {_TABLE}",
        # PostgreSQL
        f"column {_COLUMN}(?: of relation {_TABLE})? does not exist",
        # DuckDB
        f"table {_TABLE} does not have a column with name {_COLUMN}",
        f"does not have a column named {_COLUMN}",  # after an alias, not a table
        f"referenced (?:update )?column {_COLUMN} not found",
        # PostgreSQL and DuckDB
        f"(?:relation|table(?: with name)?) {_TABLE} does not exist",
    )
]


class Complaint(NamedTuple):
    """Bare names in lower case. Without a column, it is the table that is missing."""

    table: str | None
    column: str | None
    qualifier: str | None  # before the column's dot: a table or an alias


def complaint_in(error: str) -> Complaint | None:
    for pattern in _COMPLAINTS if _HINT.search(error) else ():
        if found := pattern.search(error):
            table, column = (found.groupdict().get(part) for part in ("table", "column"))
            qualifier = (column or "").rpartition(".")[0] or None
            return Complaint(*(name and bare_name(name) for name in (table, column, qualifier)))
    return None


def bare_name(name: str) -> str:
    return name.rpartition(".")[2].strip("\\\"'`").lower()
