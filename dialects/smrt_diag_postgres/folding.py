"""Tables on which even a plain SELECT would run a function of the user's.

To plan a query, the server simplifies the table's index expressions and predicates, partition key
and extended statistics. It thereby runs each IMMUTABLE call in them that names no column.
"""

import re
from typing import TYPE_CHECKING

from smrt_diag.model import Name
from smrt_diag_postgres.names import FIRST_USER_OID

if TYPE_CHECKING:
    from smrt_diag_postgres.session import PostgresSession

REASON = (
    "planning any query of the table would run a function of yours, which one of its indexes, "
    "statistics or partition keys calls with constants"
)

_TOKEN = re.compile(r"\{VAR |[{}]|:(?:op)?funcid (\d+)")


def tables_that_fold_calls(session: "PostgresSession") -> set[Name]:
    statistics = "stxexprs" if session.version >= (14,) else "NULL"
    rows = session.fetch(_TREES.format(statistics=statistics))
    return {Name(schema, table) for schema, table, tree in rows if _has_constant_call(tree)}


def _has_constant_call(tree: str) -> bool:
    """Scan a stored node tree, which unlike its SQL can be read without a lock."""
    awaits_column: list[bool] = []  # for each open node
    for token in _TOKEN.finditer(tree):
        if token[1]:
            awaits_column[-1] = int(token[1]) >= FIRST_USER_OID
        elif token[0] == "{":
            awaits_column.append(False)
        elif token[0] != "}":
            awaits_column = [False] * (len(awaits_column) + 1)
        elif awaits_column.pop():
            return True
    return False


# A query of a table is planned for its descendants too.
_TREES = r"""
WITH RECURSIVE trees (relation, tree) AS (
    SELECT * FROM (
        SELECT indrelid, concat(indexprs, indpred) FROM pg_index
        UNION ALL SELECT partrelid, partexprs::text FROM pg_partitioned_table
        UNION ALL SELECT stxrelid, {statistics}::text FROM pg_statistic_ext
    ) own (relation, tree) WHERE tree ~ 'funcid \d\d\d\d\d'
    UNION SELECT inhparent, tree FROM trees JOIN pg_inherits ON inhrelid = relation
)
SELECT n.nspname, c.relname, tree
FROM trees JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = c.relnamespace
"""
