"""Unlogged tables that hold rows."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import count
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.schema_checks import RULES

UNLOGGED = Code(
    "postgres_unlogged_table",
    "info",
    "An unlogged table holds rows. A crash empties it, and standbys and their backups lack them.",
    "Unless its rows can be made again, run ALTER TABLE ... SET LOGGED.",
)


@one_finding_a_code({UNLOGGED: "{} unlogged tables hold rows, which a crash would remove."})
def run(checkup: Checkup) -> Results:
    for table, _ in rows_by_relation(checkup, _UNLOGGED):
        if (rows := table.own_usage.rows) > 0:
            yield Finding(
                UNLOGGED,
                f"{table.sql} is unlogged, so a crash would remove its {count(rows, 'row')}.",
                {"table": table.sql, "rows": rows},
                next_step=f"Unless its rows can be made again, run ALTER TABLE {table.sql} SET "
                "LOGGED. That rewrites it under an exclusive lock.",
            )


CHECK = Check("unlogged tables", (UNLOGGED,), Harm.LEFTOVER, run, RULES)

_UNLOGGED = """
SELECT oid FROM pg_class WHERE relkind = 'r' AND relpersistence = 'u' ORDER BY reltuples DESC, oid
"""
