"""What no tool checks, so that silence about it is not taken for health."""

from typing import NamedTuple


class Gap(NamedTuple):
    subject: str
    detail: str
    instead: str


GAPS = (
    Gap(
        "Row data",
        "Rows are never compared, and payloads, arguments and results are never read.",
        "Query them in your own client. --preflight counts the rows that would block a change.",
    ),
    Gap(
        "Roles and their members",
        "Privileges and owners are compared, but not roles' attributes or memberships.",
        "Compare the output of pg_dumpall --roles-only.",
    ),
    Gap(
        "Column order",
        "It is not part of the compared schema. Each diff names all that it never compares.",
        "Compare two dumps from `inspect-schema --format sql`.",
    ),
    Gap(
        "Query plans",
        "The costliest statements are named from pg_stat_statements, but none is planned or run.",
        "Use EXPLAIN.",
    ),
    Gap(
        "Backups and disk space",
        "Only the one database is read, and nothing about the machine that it runs on.",
        "Use your host's monitoring.",
    ),
    Gap(
        "Drops and table rebuilds",
        "A difference that needs a drop, a relaxation or a rebuild is reported without SQL.",
        "Follow the change's advisory, and write that migration yourself.",
    ),
    Gap(
        "Values known only by running code",
        "Config scripts, model sources and Alembic revisions are parsed, never run.",
        "Pass --db-url, or build the project so that it has a manifest.",
    ),
    Gap(
        "Other engines",
        "MySQL, SQL Server, remote libSQL and s-m-r-t's JSON adapter are not supported.",
        "Add a dialect through the entry-point group smrt_diag.dialects.",
    ),
    Gap(
        "In-memory databases",
        "Another connection cannot see them, so they count as not configured.",
        "Point the app at a file while you diagnose it.",
    ),
)
