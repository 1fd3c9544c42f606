"""What SQLite makes of a value that is put into a column, as SQL."""

from collections.abc import Callable

from smrt_diag.model import Column, Table
from smrt_diag.text.sql_tokens import compile_pattern
from smrt_diag_sqlite.catalog.tables import STRICT, affinity
from smrt_diag_sqlite.syntax.clauses import BINARY

# The defaults that ADD COLUMN can work out without running anything.
_CONSTANT = compile_pattern(
    r"(?i)(?:[-+( ]|cast ?\()*(?:x?(?:'[^']*')+|[\d.][\w.]*(?:e[-+]\d+)?|true|false|null)"
    r"(?:[) ]|as [\w ]+(?:\([\d, ]+\))?)*"
)


def affinity_of(table: Table, column: Column) -> str:
    found = affinity(column.type, strict=STRICT in table.traits)
    return "NUMERIC" if found == "INTEGER" else found  # the two differ only in a CAST


def stored(value: str, table: Table, column: Column, holds_for_all: Callable[[str], bool]) -> str:
    """Return a value as the column keeps it.

    Only a CAST gives a query's column an affinity, but it also converts what a column would not.
    """
    kind = affinity_of(table, column)
    converts = f"typeof({value}) <> 'blob'" if kind == "TEXT" else _is_number(value)
    converted = f"CAST({value} AS {kind})"
    if kind == "NUMERIC":
        converted = (
            f"CAST(iif({_is_whole(value)}, CAST({converted} AS INTEGER), {value}) AS {kind})"
        )
    if kind == "BLOB":
        sql = f"+{value}"
    elif holds_for_all(converts):
        sql = converted
    else:
        # A subquery has the value of its first row, and the affinity of its last SELECT.
        sql = f"(SELECT {value} WHERE NOT ({converts}) UNION ALL SELECT {converted})"
    return f"{sql} COLLATE {column.collation or BINARY}"


def misfit(value: str, table: Table, column: Column) -> str | None:
    """Return the condition under which a rowid, or a column of a STRICT table, refuses a value."""
    if not column.numbering and (STRICT not in table.traits or column.type == "ANY"):
        return None
    fits = {
        "TEXT": f"typeof({value}) <> 'blob'",
        "BLOB": f"typeof({value}) = 'blob'",
        "REAL": _is_number(value),
    }
    return f"{value} IS NOT NULL AND NOT ({fits.get(column.type, _is_whole(value))})"


def comparable(value: str) -> str:
    """Return a number for a text that spells one, unless it has a "0" or "+" in front."""
    is_plain = f"{_is_number(value)} AND {value} NOT GLOB '0[0-9]*' AND {value} NOT GLOB '+*'"
    return f"CASE WHEN {is_plain} THEN CAST({value} AS NUMERIC) ELSE {value} COLLATE {BINARY} END"


def refusal_of_column(column: Column, *, must_be_null: bool) -> str:
    """Say why ADD COLUMN refuses this on a table that has rows, if it does."""
    if column.generated:
        return "is a STORED column, which needs an empty table" if column.stored else ""
    if column.default is None:
        return "is NOT NULL without a default" if column.not_null else ""
    if must_be_null:
        return "has both a foreign key and a default, which needs an empty table"
    if not _CONSTANT.fullmatch(column.default):
        return "has a default that is not constant, which needs an empty table"
    return ""


def _is_number(value: str) -> str:
    # The comparison converts a text only if all of it is a number.
    return f"CAST({value} AS NUMERIC) = {value}"


def _is_whole(value: str) -> str:
    return f"CAST(CAST({value} AS NUMERIC) AS INTEGER) = {value}"
