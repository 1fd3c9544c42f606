"""Reading from an engine's error text which table or column it misses."""

import re
from functools import cache
from importlib import import_module
from typing import NamedTuple

from smrt_diag.dialect import working_dialects

# Every wording has one of these, and looking for them first spares most errors the patterns.
_HINT = re.compile("no such|no column|not exist|not have|not found|unknown", re.IGNORECASE)
_NAME = r"""(?:\\?["'`][^"'`\n]{1,200}["'`]|[\w$]+)(?:\.(?:"[^"\n]{1,200}"|[\w$]+)){0,2}"""


class Complaint(NamedTuple):
    """Bare names in lower case. Without a column, it is the table that is missing."""

    table: str | None
    column: str | None
    qualifier: str | None  # before the column's dot: a table or an alias


def complaint_in(error: str) -> Complaint | None:
    """Return what an error says is missing, or None if it is about something else."""
    if not _HINT.search(error):
        return None
    for pattern in _patterns():
        if found := pattern.search(error):
            table = found.groupdict().get("table")
            column = found.groupdict().get("column")
            qualifier = column.rpartition(".")[0] if column else None
            return Complaint(_bare_or_none(table), _bare_or_none(column), _bare_or_none(qualifier))
    return None


@cache
def _patterns() -> list[re.Pattern[str]]:
    """Return the wordings of all engines, since an app's rows may have moved between them."""
    wordings: list[str] = []
    for dialect in working_dialects():
        if dialect.checks_module:
            wordings += getattr(import_module(dialect.checks_module), "MISSING_NAME_ERRORS", ())
    groups = {"table": f"(?P<table>{_NAME})", "column": f"(?P<column>{_NAME})"}
    # A column's error may quote its table's: column "a" of relation "t" does not exist.
    wordings.sort(key=lambda wording: "{column}" not in wording)
    return [re.compile(wording.format(**groups), re.IGNORECASE) for wording in wordings]


def bare_name(name: str) -> str:
    """Return the last part of a dotted name, without quotes and in lower case."""
    return name.rpartition(".")[2].strip("\\\"'`").lower()


def _bare_or_none(name: str | None) -> str | None:
    return bare_name(name) if name else None
