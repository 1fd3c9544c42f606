"""Values that are not of their column's type, which SQLite stores without complaint."""

import re
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Column, Table
from smrt_diag.text.sql_tokens import double_quoted
from smrt_diag.text.wording import count, listed
from smrt_diag_sqlite.checks.scan import Scan
from smrt_diag_sqlite.syntax.lexer import quote_name

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


WRONG_TYPE = Code(
    "sqlite_wrong_type",
    "warning",
    "A column holds values of another type than it declares. Comparisons and sums go wrong, "
    "and typed drivers fail to read them.",
    "Correct the values. A STRICT table refuses such ones.",
)


class _Kind(NamedTuple):
    """Some declared types, and the storage classes that do not belong in them."""

    types: str  # a pattern. Affinity is no guide: POINT has that of an integer, DATE of a number
    strays: str  # SQL
    may_all_stray: bool  # used throughout, they are the app's convention: 't' and 'f', say


_KINDS = (
    _Kind(
        r"(UNSIGNED )?(TINY|SMALL|MEDIUM|BIG ?)?INT(EGER|\d+)?"
        r"|REAL|FLOAT\d*|DOUBLE|NUMERIC|DECIMAL",
        "'text', 'blob'",
        may_all_stray=False,
    ),
    _Kind(r"BOOL(EAN)?", "'text', 'blob'", may_all_stray=True),
    _Kind(r"TEXT|N?(VAR)?CHAR(ACTER)?|CLOB", "'blob'", may_all_stray=True),
)


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    names = [table.name.name for table in scan.schema.tables.values() if _typed_columns(table)]
    return scan.each("value types", names, _examine)


def _typed_columns(table: Table) -> list[tuple[Column, _Kind]]:
    return [
        (column, kind)
        for column in table.columns.values()
        if not column.numbering and not column.generated
        for kind in _KINDS
        if re.match(rf"({kind.types})\b", column.type)
    ]


def _examine(scan: Scan, table: str) -> Results:
    columns = _typed_columns(scan.table(table))
    counts = ", ".join(
        f"count(*) FILTER (WHERE typeof({quote_name(column.name)}) IN ({kind.strays}))"
        for column, kind in columns
    )
    [strays] = scan.fetch(f"SELECT {counts} FROM {quote_name(table)}")
    wrong = [
        (column, kind, rows)
        for (column, kind), rows in zip(columns, strays, strict=True)
        if rows and not (kind.may_all_stray and rows == _filled(scan, table, column))
    ]
    if not wrong:
        return
    parts = [
        f"{count(rows, 'value')} in {column.name} ({column.type})" for column, _, rows in wrong
    ]
    tests = " OR ".join(f"typeof({double_quoted(c.name)}) IN ({k.strays})" for c, k, _ in wrong)
    yield Finding(
        WRONG_TYPE,
        f"{table} has values of the wrong type: {listed(parts, EXAMPLES)}",
        {"table": table, "columns": [{"name": c.name, "rows": rows} for c, _, rows in wrong]},
        next_step=f"Correct the values; `SELECT * FROM {double_quoted(table)} WHERE {tests};` "
        "lists them.",
    )


def _filled(scan: Scan, table: str, column: Column) -> int:
    return int(
        scan.fetch(f"SELECT count({quote_name(column.name)}) FROM {quote_name(table)}")[0][0]
    )


CHECK = Check("value types", (WRONG_TYPE,), Harm.BROKEN_CODE, run)
