"""Tables with so many partitions that one query of them could fill the server's lock table.

A query locks every partition and every index of each. The table of locks is shared, so once it is
full the app's statements fail too.
"""

from smrt_diag.model import Name
from smrt_diag_postgres.catalog.server import Server

REASON = (
    "one query of all its partitions would take over a quarter of the server's lock table; "
    "raise max_locks_per_transaction"
)


def tables_with_too_many_locks(session: Server) -> set[Name]:
    return {Name(*row) for row in session.fetch(_TABLES)}


# pg_partition_tree() would itself lock each partition.
_TABLES = """
WITH RECURSIVE tree (root, relation) AS (
    SELECT oid, oid FROM pg_class WHERE relhassubclass AND relkind IN ('r', 'p')
    UNION SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = relation
), locks (root) AS (
    SELECT root FROM tree UNION ALL SELECT root FROM tree JOIN pg_index ON indrelid = relation
)
SELECT n.nspname, c.relname
FROM (SELECT root, count(*) AS needed FROM locks GROUP BY root) counted
JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE needed > current_setting('max_locks_per_transaction')::int8
               * current_setting('max_connections')::int8 / 4
"""
