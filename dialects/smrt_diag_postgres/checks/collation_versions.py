"""Collations whose library has changed under the indexes that were sorted by it."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import count, listed
from smrt_diag_postgres.checks.activity import THIS_DATABASE
from smrt_diag_postgres.checks.relations import Relations
from smrt_diag_postgres.checks.schema_checks import INDEXES

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

CHANGED = Code(
    "postgres_collation_changed",
    "warning",
    "A collation's library has changed since indexes were sorted by it. They may miss rows, or "
    "admit duplicates.",
    "Rebuild the indexes, and only then record the new version. A unique one fails to build if it "
    "has let duplicates in.",
)
CHANGED_UNDER_NO_INDEX = Code(
    "postgres_collation_version_stale",
    "info",
    "A collation's library has changed, but no index is sorted by it.",
    "Record the new version, unless a partition key or a CHECK depends on its order.",
)

_MOST_STATEMENTS = 50


def run(checkup: "Checkup[PostgresSession]") -> Results:
    selected = checkup.shared(Relations).selected
    select = _CHANGED.format(default=_DEFAULT if checkup.session.version >= (15,) else "")
    for kind, name, recorded, actual, tables, indexes, excludes in checkup.session.fetch(select):
        subject = f"The collation {name}" if kind == "COLLATION" else f"The collation of {name}"
        message = f"{subject} was version {recorded} and is now {actual}"
        evidence = {kind.lower(): name, "recorded": recorded, "actual": actual}
        refresh = f"ALTER {kind} {name} REFRESH {'COLLATION ' if kind == 'DATABASE' else ''}VERSION"
        if not indexes:
            yield Finding(CHANGED_UNDER_NO_INDEX, f"{message}.", evidence, sql=[refresh])
        elif any(table in selected for table in tables):
            # The index of an exclusion constraint cannot be rebuilt concurrently.
            rebuilding = [
                f"REINDEX INDEX {'' if is_exclusion else 'CONCURRENTLY '}{index}"
                for index, is_exclusion in zip(indexes, excludes, strict=True)
            ]
            if len(rebuilding) > _MOST_STATEMENTS:
                database = checkup.session.fetch("SELECT quote_ident(current_database())")[0][0]
                blocking = [sql for sql, flag in zip(rebuilding, excludes, strict=True) if flag]
                rebuilding = [f"REINDEX DATABASE CONCURRENTLY {database}", *blocking]
            yield Finding(
                CHANGED,
                f"{message}, under {count(len(indexes), 'index')}: {listed(indexes, EXAMPLES)}.",
                {**evidence, "count": len(indexes), "indexes": indexes[:_MOST_STATEMENTS]},
                sql=[*rebuilding, refresh],
            )


CHECK = Check(
    "collation versions", (CHANGED, CHANGED_UNDER_NO_INDEX), Harm.FAILING_WRITES, run, INDEXES
)

_DEFAULT = f"""
UNION ALL SELECT to_regcollation('"default"'), 'DATABASE', quote_ident(datname), datcollversion,
       pg_database_collation_actual_version(oid)
FROM pg_database WHERE oid = {THIS_DATABASE} AND datcollversion IS NOT NULL
"""
# Asking for a version loads the locale, so the hundreds that nothing uses are not asked about.
# The pattern classes compare bytes, and a hash has no order.
_CHANGED = """
WITH sorted AS MATERIALIZED (
    SELECT DISTINCT k.collation_, i.indrelid, i.indexrelid, i.indisunique, i.indisexclusion
    FROM pg_index i
    JOIN pg_class x ON x.oid = i.indexrelid AND x.relkind = 'i' AND x.relpersistence <> 't'
    CROSS JOIN unnest(i.indcollation::oid[], i.indclass::oid[]) AS k (collation_, class)
    WHERE k.collation_ <> 0 AND k.class NOT IN (
        SELECT o.oid FROM pg_opclass o JOIN pg_am m ON m.oid = o.opcmethod
        WHERE m.amname = 'hash' OR o.opcname ~ '_(pattern|trgm)_ops$'
    )
), versions (collation_, kind, name, recorded, actual) AS MATERIALIZED (
    SELECT oid, 'COLLATION', collnamespace::regnamespace || '.' || quote_ident(collname),
           collversion, pg_collation_actual_version(oid)
    FROM pg_collation
    WHERE collversion IS NOT NULL AND (
        collnamespace <> 'pg_catalog'::regnamespace
        OR oid IN (SELECT unnest(indcollation::oid[]) FROM pg_index)
    )
    {default}
)
SELECT kind, name, recorded, actual, users.*
FROM versions v, LATERAL (
    SELECT array_agg(indrelid), array_agg(indexrelid::regclass::text), array_agg(indisexclusion)
    FROM (
        SELECT * FROM sorted WHERE collation_ = v.collation_ ORDER BY indisunique DESC, indexrelid
    ) ordered
) users
WHERE recorded <> actual
ORDER BY 1, 2
"""
