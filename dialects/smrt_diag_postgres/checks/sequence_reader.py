"""Reading where sequences stand, and how far the columns that they fill have got."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.errors import ReadError
from smrt_diag.model import Name
from smrt_diag_postgres.session import lock_table

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_BATCH = 50


class Use(NamedTuple):
    """A sequence with an integer column that it fills, or with none. Names are SQL."""

    sequence: str
    oid: int
    increment: int
    minimum: int
    maximum: int
    can_select: bool
    can_use: bool
    table: str | None
    column: str | None
    column_bytes: int | None
    can_read_column: bool
    is_filtered: bool  # by row-level security
    is_quick: bool  # the table has no partitions, and is small or has an index on the column


class SequenceReader:
    """Reads sequences and columns, all within one time limit, and notes what it could not."""

    def __init__(self, session: "PostgresSession") -> None:
        self._session = session
        self._deadline = time.monotonic() + session.limits.statement
        self.skipped: dict[str, set[str]] = defaultdict(set)  # sequences, by the reason

    def uses(self) -> list[Use]:
        """Return each sequence that does not cycle, once for each column that it fills."""
        return [Use(*row) for row in self._session.fetch(_USES)]

    def next_values(self, uses: list[Use]) -> dict[str, int]:
        """Return what each sequence that can be read would hand out next, by its name."""
        one_use_each = {use.sequence: use for use in uses}
        selects = {}
        for use in one_use_each.values():
            if use.can_select:
                selects[use] = (
                    f"last_value + is_called::int::numeric * {use.increment} FROM {use.sequence}"
                )
            elif use.can_use:  # this gives NULL until the sequence is used, or after a restart
                selects[use] = f"pg_sequence_last_value({use.oid})::numeric + {use.increment}"
        read = dict(self._values(selects, _BATCH))
        values = {use.sequence: value for use, value in read.items() if value is not None}
        failed = {use.sequence for use in selects.keys() - read.keys()}
        if hidden := one_use_each.keys() - values.keys() - failed:
            self.skipped["this role cannot read them; grant it SELECT on them"] = hidden
        return values

    def extremes(self, uses: list[Use]) -> Iterator[tuple[Use, int]]:
        """Yield each column's furthest value within its sequence's range."""
        quick: dict[Use, str] = {}
        slow: dict[Use, str] = {}
        by_partition: list[Use] = []
        for use in uses:
            reason = self._why_not_read(use)
            if reason == lock_table.REASON:
                by_partition.append(use)
            elif reason:
                self.skipped[reason].add(use.sequence)
            else:
                selects = quick if use.is_quick else slow
                selects[use] = _select_furthest(use)
        # The slow ones go last and alone, so that the time limit costs as few as it can.
        for use, value in [*self._values(quick, _BATCH), *self._values(slow, 1)]:
            if value is not None:
                yield use, value
        for use in by_partition:
            if values := self._extremes_of_partitions(use):
                yield use, max(values) if use.increment > 0 else min(values)

    def _extremes_of_partitions(self, use: Use) -> list[int]:
        """Read a table's partitions a few at a time, so that few of them are locked at once."""
        selects = {}
        for table, can_read in self._session.fetch(_PARTITIONS, [use.table]):
            if can_read:
                partition = use._replace(table=f"ONLY {table}")
                selects[partition] = _select_furthest(partition)
            else:
                reason = "their tables are read by partition; grant this role SELECT on those"
                self.skipped[reason].add(use.sequence)
        return [value for _, value in self._values(selects, _BATCH) if value is not None]

    def _why_not_read(self, use: Use) -> str | None:
        from smrt_diag_postgres.syntax.names import split_name

        if not use.can_read_column:
            return "this role cannot read the columns that they fill; grant it SELECT on those"
        if use.is_filtered:
            return "row-level security hides rows of their tables; use a role with BYPASSRLS"
        return self._session.scan_refusal(Name(*split_name(use.table or "")))

    def _values(self, selects: dict[Use, str], batch_size: int) -> Iterator[tuple[Use, int | None]]:
        """Run selects of one value each, in batches. A batch that fails is tried one by one."""
        uses = list(selects)
        for start in range(0, len(uses), batch_size):
            batch = uses[start : start + batch_size]
            try:
                row = self._fetch(", ".join(f"(SELECT {selects[use]})" for use in batch))
            except ReadError as error:
                if error.reason == "connection-lost":
                    raise
                if len(batch) > 1:
                    yield from self._values({use: selects[use] for use in batch}, 1)
                else:
                    self.skipped[str(error)].add(batch[0].sequence)
                continue
            for use, value in zip(batch, row, strict=True):
                yield use, None if value is None else int(value)

    def _fetch(self, select_list: str) -> tuple[int | None, ...]:
        if (seconds := self._deadline - time.monotonic()) > 0:
            try:
                return self._session.fetch(f"SELECT {select_list}", seconds=seconds)[0]
            except ReadError as error:
                if error.reason != "timeout":
                    raise
        raise ReadError("the time limit was reached; raise --timeout", "timeout")


def _select_furthest(use: Use) -> str:
    furthest = "max" if use.increment > 0 else "min"
    return (
        f"{furthest}({use.column}) FROM {use.table} "
        f"WHERE {use.column} BETWEEN {use.minimum} AND {use.maximum}"
    )


_PARTITIONS = """
WITH RECURSIVE tree (relation) AS (
    SELECT %s::regclass::oid
    UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = relation
)
SELECT c.oid::regclass::text,
       has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
FROM tree JOIN pg_class c ON c.oid = relation AND c.relkind = 'r'
"""

# pg_get_expr is given no table, so that it waits for no lock; it then fails on generated columns.
_USES = r"""
WITH fills AS (
    SELECT d.objid AS sequence, d.refobjid AS relation, d.refobjsubid::int2 AS number
    FROM pg_depend d
    WHERE d.classid = 'pg_class'::regclass AND d.deptype = 'i' AND d.refobjsubid > 0
    UNION ALL
    SELECT d.refobjid, f.adrelid, f.adnum
    FROM pg_depend d
    JOIN pg_sequence s ON s.seqrelid = d.refobjid
    JOIN pg_attrdef f ON f.oid = d.objid
    JOIN pg_attribute a ON a.attrelid = f.adrelid AND a.attnum = f.adnum
    WHERE d.classid = 'pg_attrdef'::regclass AND d.refclassid = 'pg_class'::regclass
      AND CASE WHEN a.attgenerated = ''
               THEN pg_get_expr(f.adbin, 0) ~ '^nextval\(.*::regclass\)$' END
), columns AS (
    SELECT fills.sequence, c.oid::regclass::text AS relation,
           quote_ident(a.attname) AS name, a.attlen,
           has_schema_privilege(c.relnamespace, 'USAGE')
               AND has_column_privilege(c.oid, a.attnum, 'SELECT') AS readable,
           row_security_active(c.oid) AS filtered,
           NOT c.relhassubclass AND (c.relpages BETWEEN 1 AND 100 OR EXISTS (
               SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indkey[0] = a.attnum
           )) AS quick
    FROM fills
    JOIN pg_class c ON c.oid = fills.relation AND c.relkind IN ('r', 'p') AND NOT c.relispartition
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = fills.number
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE coalesce(nullif(t.typbasetype, 0), t.oid)::regtype IN ('int2', 'int4', 'int8')
)
SELECT s.seqrelid::regclass::text, s.seqrelid, s.seqincrement, s.seqmin, s.seqmax,
       has_schema_privilege(c.relnamespace, 'USAGE')
           AND has_sequence_privilege(s.seqrelid, 'SELECT'),
       has_sequence_privilege(s.seqrelid, 'SELECT, USAGE'),
       u.relation, u.name, u.attlen, u.readable, u.filtered, u.quick
FROM pg_sequence s
JOIN pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
LEFT JOIN columns u ON u.sequence = s.seqrelid
WHERE NOT s.seqcycle
ORDER BY 1, u.relation, u.name
"""
