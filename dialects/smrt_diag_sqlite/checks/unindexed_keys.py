"""Foreign keys of large tables that no index serves."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import ForeignKey, Table
from smrt_diag.text.sql_tokens import double_quoted, fold_ascii
from smrt_diag_sqlite.checks.scan import Scan
from smrt_diag_sqlite.syntax.lexer import quote_name

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


UNINDEXED_FOREIGN_KEY = Code(
    "sqlite_unindexed_foreign_key",
    "info",
    "A large table has no index on a foreign key, so deleting a parent row, or finding its "
    "children, reads the whole table.",
    "Create an index on the key's columns.",
)

LARGE_TABLE_ROWS = 20_000


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    names = [table.name.name for table in scan.schema.tables.values() if _unindexed(table)]
    return scan.each("size", names, _examine)


def _unindexed(table: Table) -> list[ForeignKey]:
    leading = {
        fold_ascii(index.keys[0].column or "")
        for index in table.indexes
        if not index.where or index.where.lower().endswith("not null")
    }
    return [key for key in table.foreign_keys if leading.isdisjoint(map(fold_ascii, key.columns))]


def _examine(scan: Scan, table: str) -> Results:
    if not scan.fetch(f"SELECT 1 FROM {quote_name(table)} LIMIT 1 OFFSET {LARGE_TABLE_ROWS}"):
        return
    for key in _unindexed(scan.table(table)):
        columns, parent = ", ".join(key.columns), key.target.name
        index = double_quoted("_".join([table, *key.columns, "idx"]))
        target = f"{double_quoted(table)} ({', '.join(map(double_quoted, key.columns))})"
        yield Finding(
            UNINDEXED_FOREIGN_KEY,
            f"{table} ({columns}) has no index, so deleting a row of {parent} reads all of {table}",
            {"table": table, "columns": list(key.columns), "parent": parent},
            next_step=f"`CREATE INDEX {index} ON {target};` It blocks writes while it runs.",
        )


CHECK = Check("indexes on foreign keys", (UNINDEXED_FOREIGN_KEY,), Harm.SLOWNESS, run)
