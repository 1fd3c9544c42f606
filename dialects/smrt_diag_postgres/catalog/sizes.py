"""Estimating the rows and bytes of tables, with no grant and without waiting for a lock."""

from collections import defaultdict

from smrt_diag.dialect import Size
from smrt_diag.errors import ReadError
from smrt_diag.model import Name
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.catalog.server import Server


def read_sizes(session: Server, schema: PostgresSchema) -> dict[Name, Size]:
    """Return the size of each table and materialized view. A partitioned table has the sum."""
    try:
        rows = session.fetch(_SIZES, (True,))
    except ReadError as error:
        if error.reason not in ("locked", "timeout"):
            raise
        rows = session.fetch(_SIZES, (False,))
    sizes = {Name(home, name): Size(*size) for home, name, *size in rows}
    partitions = defaultdict(list)
    for table in schema.tables.values():
        if traits.PARTITION_BOUND in table.traits:
            partitions[table.parents[0]].append(table.name)

    def size_of(name: Name) -> Size:
        if traits.PARTITION_KEY not in schema.tables[name].traits:
            return sizes.get(name, Size())
        parts = [size_of(partition) for partition in partitions[name]]
        return Size(_total([part.rows for part in parts]), _total([part.bytes for part in parts]))

    return sizes | {name: size_of(name) for name in schema.tables}


def _total(numbers: list[int | None]) -> int | None:
    return None if None in numbers else sum(filter(None, numbers))


# Measuring a table opens it and its indexes. If one is locked, or the parameter is false, the pages
# that the last VACUUM or ANALYZE counted are used. The running count of rows is the fresher one,
# but after a reset of the statistics it starts from zero until one of those has run.
_SIZES = r"""
WITH locked AS MATERIALIZED (
    SELECT coalesce(i.indrelid, l.relation) AS oid
    FROM pg_locks l LEFT JOIN pg_index i ON i.indexrelid = l.relation
    WHERE l.locktype = 'relation' AND l.mode = 'AccessExclusiveLock'
        AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())),
tables AS MATERIALIZED (
    SELECT c.oid, n.nspname, c.relname, c.reltuples::int8 AS counted, c.relpages, c.reltoastrelid,
        pg_stat_get_live_tuples(c.oid) AS running,
        %s AND c.oid NOT IN (SELECT oid FROM locked)
            AND c.reltoastrelid NOT IN (SELECT oid FROM locked) AS is_free
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema')
SELECT nspname, relname,
    CASE WHEN running > 0 AND (counted <= 0
            OR pg_stat_get_analyze_count(oid) + pg_stat_get_autoanalyze_count(oid) > 0) THEN running
        WHEN is_free AND pg_relation_size(oid) = 0 THEN 0
        WHEN relpages > 0 AND counted >= 0 THEN counted END,
    CASE WHEN is_free THEN pg_total_relation_size(oid)
        WHEN relpages > 0 THEN current_setting('block_size')::int8 * (
            SELECT sum(part.relpages)::int8 FROM pg_class part
            WHERE part.oid = ANY (ARRAY[t.oid, t.reltoastrelid]
                || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = t.oid))) END
FROM tables t"""
