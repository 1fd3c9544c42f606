"""Large tables that are read whole again and again, and the columns that want an index."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.index_reader import index_creation, read_indexes
from smrt_diag_postgres.checks.relations import Relation, Relations, Usage
from smrt_diag_postgres.checks.schema_checks import INDEXES
from smrt_diag_postgres.checks.statement_reader import (
    FEWEST_CALLS,
    FEWEST_PAGES_A_CALL,
    Statement,
    Statements,
)
from smrt_diag_postgres.syntax.names import quote_all

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

WANTED = Code(
    "postgres_index_wanted",
    "info",
    "A frequent statement reads a large table to return a few rows, and no index has its filter.",
    "Create an index on the columns that it filters by.",
)
SCANNED = Code(
    "postgres_table_scanned_often",
    "info",
    "A large table is often read whole, so a query may lack an index.",
    "Find the query, for example with the extension pg_stat_statements, and index its filter.",
)

_FEWEST_SCANS = 100
_FEWEST_ROWS_A_SCAN = 50_000
_FEWEST_ROWS_WITH_A_STATEMENT = 10_000
_FEWEST_PAGES_A_ROW = 2  # an index would need about one
_MOST_COLUMNS = 3


@one_finding_a_code(
    {
        WANTED: "{} indexes would spare frequent scans.",
        SCANNED: "{} large tables are often read whole.",
    }
)
def run(checkup: "Checkup[PostgresSession]") -> Results:
    relations = checkup.shared(Relations)
    usages = {table: relations.usage(table) for table in relations.tables()}
    scanned = {
        table: usage
        for table, usage in usages.items()
        if usage.full_scans >= FEWEST_CALLS
        and usage.rows >= _FEWEST_ROWS_WITH_A_STATEMENT
        and usage.rows_scanned >= FEWEST_CALLS * _FEWEST_ROWS_WITH_A_STATEMENT
    }
    if not scanned:
        return
    wanted: dict[tuple[Relation, tuple[str, ...]], Statement] = {}
    for table, columns, statement in _wishes(checkup, list(scanned)):
        wanted.setdefault((table, tuple(columns)), statement)
    for (table, names), statement in wanted.items():
        yield _wanted(table, list(names), statement)
    explained = {table for table, _ in wanted}
    for table, usage in sorted(scanned.items(), key=lambda item: -item[1].rows_scanned):
        if table not in explained and _is_scanned_often(usage, len(relations.leaves(table))):
            yield Finding(
                SCANNED,
                f"{table.sql} has been scanned {usage.full_scans:,} times without an index, which "
                f"read {usage.rows_scanned:,} rows.",
                {"table": table.sql, "scans": usage.full_scans, "rowsRead": usage.rows_scanned},
            )


def _is_scanned_often(usage: Usage, leaves: int) -> bool:
    scans = usage.full_scans / leaves  # one query may scan each partition
    return scans >= _FEWEST_SCANS and usage.rows_scanned >= scans * _FEWEST_ROWS_A_SCAN


def _wishes(
    checkup: "Checkup[PostgresSession]", tables: list[Relation]
) -> Iterator[tuple[Relation, list[str], Statement]]:
    """Yield the columns of these tables that wasteful statements filter by, and no index has."""
    from smrt_diag_postgres.checks.filters import filters_by_query

    statements = checkup.shared(Statements)
    indexable = set(checkup.session.fetch(_INDEXABLE, [[table.oid for table in tables]]))
    for statement in filter(_is_wasteful, statements.costliest):
        for filters in filters_by_query(statement.tree):
            by_table: dict[Relation, dict[str, bool]] = defaultdict(dict)
            for found in filters:
                for table in filter(None, map(statements.table, found.tables)):
                    if (table.oid, found.column) in indexable:
                        by_table[table][found.column] = found.is_equality
            for table, is_equality in by_table.items():
                if _leading_columns(checkup, table).isdisjoint(is_equality):
                    equal = [name for name in is_equality if is_equality[name]]
                    ranged = [name for name in is_equality if not is_equality[name]]
                    yield table, (equal + ranged[:1])[:_MOST_COLUMNS], statement


def _is_wasteful(statement: Statement) -> bool:
    least = max(statement.calls * FEWEST_PAGES_A_CALL, statement.rows * _FEWEST_PAGES_A_ROW)
    return statement.calls >= FEWEST_CALLS and statement.pages >= least


def _leading_columns(checkup: "Checkup[PostgresSession]", table: Relation) -> set[str | None]:
    indexes = checkup.shared(read_indexes)
    leaves = checkup.shared(Relations).leaves(table)
    largest = max(leaves, key=lambda leaf: leaf.own_usage.rows)
    return {index.keys[0].column for index in indexes[largest.oid]}


def _wanted(table: Relation, columns: list[str], statement: Statement) -> Finding:
    next_step, sql = index_creation(table, columns)
    pages, rows = statement.pages // statement.calls, statement.rows // statement.calls
    return Finding(
        WANTED,
        f"{table.sql} wants an index on ({quote_all(columns)}): a statement that has run "
        f"{statement.calls:,} times reads {pages:,} pages for {rows:,} rows.",
        {
            "table": table.sql,
            "columns": columns,
            "queryId": statement.query_id,
            "statement": statement.text,
            "calls": statement.calls,
        },
        [statement.text],
        next_step=next_step,
        sql=sql,
    )


CHECK = Check("missing indexes", (WANTED, SCANNED), Harm.SLOWNESS, run, INDEXES)

# A flag has too few values to lead an index.
_INDEXABLE = """
SELECT attrelid, attname FROM pg_attribute
WHERE attrelid = ANY (%s::oid[]) AND attnum > 0 AND atttypid <> 'bool'::regtype
"""
