"""Large tables that are read whole each time a row that they refer to is deleted."""

import re

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.index_reader import (
    Index,
    index_creation,
    read_foreign_keys,
    read_indexes,
)
from smrt_diag_postgres.checks.relations import PAGES_A_MEGABYTE, Relations, Usage
from smrt_diag_postgres.checks.schema_checks import INDEXES
from smrt_diag_postgres.syntax.names import quote_all

SLOWS_DELETES = Code(
    "postgres_foreign_key_slows_deletes",
    "warning",
    "Rows are deleted from a table, and each delete scans a large table that refers to it.",
    "Create an index on the foreign key's columns.",
)
UNINDEXED = Code(
    "postgres_foreign_key_unindexed",
    "info",
    "A large table has no index for a foreign key, so a delete from its parent would scan it.",
    "Create an index on the foreign key's columns, if the parent's rows are ever deleted.",
)

_MANY_ROWS = 20_000  # stands in for the size of a table that has not been measured yet


@one_finding_a_code(
    {
        SLOWS_DELETES: "{} foreign keys of large tables lack an index, and slow down deletes.",
        UNINDEXED: "{} foreign keys of large tables lack an index.",
    }
)
def run(checkup: Checkup) -> Results:
    relations, indexes = checkup.shared(Relations), checkup.shared(read_indexes)
    keys = checkup.shared(read_foreign_keys)
    for key in sorted(keys, key=lambda key: -relations.usage(key.table).rows):
        lacking = [
            leaf
            for leaf in relations.leaves(key.table)
            if not any(_serves(index, key.columns) for index in indexes[leaf.oid])
        ]
        if not _is_large([leaf.own_usage for leaf in lacking]) or key.parent not in relations:
            continue
        parent = relations[key.parent]
        deletes = relations.usage(parent).deletes
        has_some_help = any(
            not index.columns.isdisjoint(key.columns) for index in indexes[lacking[0].oid]
        )
        rows = sum(leaf.own_usage.rows for leaf in lacking)
        next_step, sql = index_creation(key.table, key.columns)
        yield Finding(
            SLOWS_DELETES if deletes and not has_some_help else UNINDEXED,
            f"No index leads with {key.table.sql} ({quote_all(key.columns)}), so a delete from "
            f"{parent.sql} reads up to {rows:,} rows.",
            {
                "table": key.table.sql,
                "constraint": key.name,
                "columns": key.columns,
                "parent": parent.sql,
                "parentDeletes": deletes,
            },
            next_step=next_step,
            sql=sql,
        )


def _is_large(usages: list[Usage]) -> bool:
    pages, rows = sum(usage.pages for usage in usages), sum(usage.rows for usage in usages)
    return pages >= PAGES_A_MEGABYTE or rows >= _MANY_ROWS


def _serves(index: Index, columns: list[str]) -> bool:
    """Tell whether an index finds the rows of one parent, or few more."""
    # The server's own query implies IS NOT NULL, and no other predicate.
    if index.predicate and not re.fullmatch(_IS_NOT_NULL, index.predicate):
        return False
    leading = [key.column for key in index.keys[: len(columns)]]
    # A key's last column is the one that tells rows apart, as in (tenant_id, order_id).
    is_selective = leading[0] == columns[-1] or bool(
        index.uniqueness and index.columns <= {*columns}
    )
    return is_selective or set(leading) == set(columns)


_IS_NOT_NULL = r"\{NULLTEST :arg \{VAR [^{}]*\} :nulltesttype 1 [^{}]*\}"

CHECK = Check("foreign key indexes", (SLOWS_DELETES, UNINDEXED), Harm.SLOWNESS, run, INDEXES)
