"""Sequences that are running out, or that lag behind the column they fill."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.codes import postgres as codes
from smrt_diag.dialect import EngineFinding
from smrt_diag.errors import ReadError
from smrt_diag.model import Name, Unchecked
from smrt_diag_postgres.syntax.names import split_name

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_NEAR_LIMIT = 0.8
_BATCH = 50
_NAMES_SHOWN = 3


class _Use(NamedTuple):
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
    is_quick: bool  # the table is small, or an index leads with the column


def sequence_limits(session: "PostgresSession") -> Iterator[EngineFinding | Unchecked]:
    uses = [_Use(*row) for row in session.fetch(_USES)]
    reader = _Reader(session)
    following = reader.next_values(uses)
    uses = [use for use in uses if use.sequence in following]
    for use in uses:
        if finding := _near_limit(use, following[use.sequence]):
            yield finding
    for use, extreme in reader.extremes([use for use in uses if use.column]):
        distance = (extreme - following[use.sequence]) * (1 if use.increment > 0 else -1)
        if distance >= 0:
            yield EngineFinding(
                codes.SEQUENCE_BEHIND,
                f"The sequence {use.sequence} is behind the values in {use.table}.{use.column}.",
                {**_names(use), "behindBy": distance + 1},
            )
    for reason, names in reader.skipped.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        yield Unchecked(f"sequences: {', '.join(sorted(names)[:_NAMES_SHOWN])}{more}", reason)


def _names(use: _Use) -> dict[str, str | None]:
    return {"sequence": use.sequence, "table": use.table, "column": use.column}


def _near_limit(use: _Use, following: int) -> EngineFinding | None:
    column_limit = 2 ** (8 * (use.column_bytes or 8) - 1)
    lowest, highest = max(use.minimum, -column_limit), min(use.maximum, column_limit - 1)
    last, own_last = (highest, use.maximum) if use.increment > 0 else (lowest, use.minimum)
    left = max((last - following) // use.increment + 1, 0)
    capacity = max((highest - lowest) // abs(use.increment) + 1, 1)
    used = 1 - left / capacity
    if used < _NEAR_LIMIT:
        return None
    bound = "its range" if last == own_last else f"what {use.table}.{use.column} can hold"
    return EngineFinding(
        codes.SEQUENCE_NEAR_LIMIT if left else codes.SEQUENCE_EXHAUSTED,
        f"The sequence {use.sequence} has used {100 * (capacity - left) // capacity}% of {bound}; "
        f"values left: {left:,}.",
        {**_names(use), "limit": last, "valuesLeft": left},
    )


class _Reader:
    """Reads sequences and columns, all within one time limit, and notes what it could not."""

    def __init__(self, session: "PostgresSession") -> None:
        self._session = session
        self._deadline = time.monotonic() + session.limits.statement
        self.skipped: dict[str, set[str]] = defaultdict(set)

    def next_values(self, uses: list[_Use]) -> dict[str, int]:
        selects = {}
        for use in {use.sequence: use for use in uses}.values():
            if use.can_select:
                selects[use] = (
                    f"last_value + is_called::int::numeric * {use.increment} FROM {use.sequence}"
                )
            elif use.can_use:  # this gives NULL until the sequence is used, or after a restart
                selects[use] = f"pg_sequence_last_value({use.oid})::numeric + {use.increment}"
        read = dict(self._values(selects, _BATCH))
        values = {use.sequence: value for use, value in read.items() if value is not None}
        failed = {use.sequence for use in selects.keys() - read.keys()}
        if hidden := {use.sequence for use in uses} - values.keys() - failed:
            self.skipped["this role cannot read them; grant it SELECT on them"] = hidden
        return values

    def extremes(self, uses: list[_Use]) -> Iterator[tuple[_Use, int]]:
        """Yield each column's furthest value within its sequence's range."""
        quick: dict[_Use, str] = {}
        slow: dict[_Use, str] = {}
        for use in uses:
            if not use.can_read_column:
                reason = (
                    "this role cannot read the columns that they fill; grant it SELECT on those"
                )
                self.skipped[reason].add(use.sequence)
            elif use.is_filtered:
                reason = "row-level security hides rows of their tables; use a role with BYPASSRLS"
                self.skipped[reason].add(use.sequence)
            elif refusal := self._session.scan_refusal(Name(*split_name(use.table or ""))):
                self.skipped[refusal].add(use.sequence)
            else:
                (quick if use.is_quick else slow)[use] = (
                    f"{'max' if use.increment > 0 else 'min'}({use.column}) FROM {use.table} "
                    f"WHERE {use.column} BETWEEN {use.minimum} AND {use.maximum}"
                )
        for use, value in (*self._values(quick, _BATCH), *self._values(slow, 1)):
            if value is not None:
                yield use, value

    def _values(self, selects: dict[_Use, str], batch: int) -> Iterator[tuple[_Use, int | None]]:
        uses = list(selects)
        for start in range(0, len(uses), batch):
            some = uses[start : start + batch]
            try:
                row = self._fetch(", ".join(f"(SELECT {selects[use]})" for use in some))
            except ReadError as error:
                if len(some) > 1:
                    yield from self._values({use: selects[use] for use in some}, 1)
                else:
                    self.skipped[str(error)].add(some[0].sequence)
                continue
            yield from zip(some, (None if v is None else int(v) for v in row), strict=True)

    def _fetch(self, select_list: str) -> tuple[int | None, ...]:
        if (seconds := self._deadline - time.monotonic()) > 0:
            try:
                return self._session.fetch(f"SELECT {select_list}", seconds=seconds)[0]
            except ReadError as error:
                if error.reason != "timeout":
                    raise
        raise ReadError("the time limit was reached; raise --timeout", "timeout")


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
           c.relkind = 'r' AND c.relpages BETWEEN 1 AND 100 OR EXISTS (
               SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indkey[0] = a.attnum
           ) AS quick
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
