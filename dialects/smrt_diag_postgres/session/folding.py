"""Tables on which even a plain SELECT could run a function of the user's.

To plan a query, the server simplifies the table's index expressions and predicates, partition key
and extended statistics. It inlines SQL functions, and runs each IMMUTABLE call whose arguments
come out constant. That cannot be told from outside, so any call of a function not in C counts.
"""

from smrt_diag.model import Name
from smrt_diag_postgres.catalog.server import Server
from smrt_diag_postgres.syntax.names import FIRST_USER_OID

REASON = (
    "planning any query of the table could run a function of yours, which one of its indexes, "
    "statistics or partition keys calls"
)


def tables_that_fold_calls(session: Server) -> set[Name]:
    """Return the tables that must not be queried, since planning could call a user's function."""
    statistics = "stxexprs" if session.version >= (14,) else "NULL"
    select = _TABLES.format(statistics=statistics, first_user_oid=FIRST_USER_OID)
    return {Name(*row) for row in session.fetch(select)}


# Stored node trees, unlike their SQL, can be read without a lock. A query of a table is planned
# for its descendants too, and that of a partitioned partition with its ancestors' keys.
_TABLES = r"""
WITH RECURSIVE callers (relation) AS (
    SELECT relation FROM (
        SELECT indrelid, concat(indexprs, indpred) FROM pg_index
        UNION ALL SELECT partrelid, partexprs::text FROM pg_partitioned_table
        UNION ALL SELECT stxrelid, {statistics}::text FROM pg_statistic_ext
    ) own (relation, tree), regexp_matches(tree, 'funcid (\d+)', 'g') called
    JOIN pg_proc p ON p.oid = called[1]::oid JOIN pg_language l ON l.oid = p.prolang
    WHERE p.oid >= {first_user_oid} AND l.lanname NOT IN ('c', 'internal')
    UNION SELECT relative FROM callers JOIN (
        SELECT inhrelid, inhparent FROM pg_inherits
        UNION ALL SELECT inhparent, inhrelid FROM pg_inherits
        JOIN pg_partitioned_table ON partrelid = inhrelid
    ) links (relation, relative) USING (relation)
)
SELECT n.nspname, c.relname
FROM callers JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = c.relnamespace
"""
