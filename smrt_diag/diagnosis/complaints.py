"""Reading from an engine's error text which table or column it misses."""

import re
from typing import NamedTuple

_HINT = re.compile("no such|no column|not exist|not have|not found")
_NAME = r"""(?:\\?["'`][^"'`\n]{1,200}["'`]|[\w$]+)(?:\.(?:"[^"\n]{1,200}"|[\w$]+)){0,2}"""
_TABLE, _COLUMN = f"(?P<table>{_NAME})", f"(?P<column>{_NAME})"
_COMPLAINTS = (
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


class Complaint(NamedTuple):
    """Bare names in lower case. Without a column, it is the table that is missing."""

    table: str | None
    column: str | None
    qualifier: str | None  # before the column's dot: a table or an alias


def complaint_in(error: str) -> Complaint | None:
    """Return what an error says is missing, or None if it is about something else."""
    if not _HINT.search(error):
        return None
    for pattern in _COMPLAINTS:
        if found := re.search(pattern, error, re.IGNORECASE):
            table = found.groupdict().get("table")
            column = found.groupdict().get("column")
            qualifier = column.rpartition(".")[0] if column else None
            return Complaint(_bare_or_none(table), _bare_or_none(column), _bare_or_none(qualifier))
    return None


def bare_name(name: str) -> str:
    """Return the last part of a dotted name, without quotes and in lower case."""
    return name.rpartition(".")[2].strip("\\\"'`").lower()


def _bare_or_none(name: str | None) -> str | None:
    return bare_name(name) if name else None
