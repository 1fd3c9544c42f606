"""Reading where sequences stand, and which columns they fill."""

from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.sequences import Range
from smrt_diag.model import Name
from smrt_diag_postgres.checks.probes import Probe, Prober
from smrt_diag_postgres.checks.relations import Relation, Relations
from smrt_diag_postgres.syntax.names import qualified, quote

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession


class Sequence(NamedTuple):
    oid: int
    sql: str
    step: int
    range: Range
    can_select: bool
    can_use: bool


class Use(NamedTuple):
    """A sequence with an integer column that it fills."""

    sequence: Sequence
    table: Relation
    column: str
    range: Range  # the column's
    is_subscribed: bool  # logical replication writes the table, and does not move its sequences

    @property
    def label(self) -> str:
        return f"{self.table.sql}.{quote(self.column)}"


class Sequences:
    """The sequences that do not cycle. Read them with `checkup.shared`."""

    def __init__(self, checkup: "Checkup[PostgresSession]") -> None:
        relations = checkup.shared(Relations)
        self.prober = Prober(checkup)
        self.uses: list[Use] = []
        self.unused: list[Sequence] = []  # by any integer column
        for row in checkup.session.fetch(_USES):
            oid, schema, name, step, lowest, highest, can_select, can_use = row[:8]
            table, column, size, is_subscribed = row[8:]
            sql = qualified(Name(schema, name))
            sequence = Sequence(oid, sql, step, Range(lowest, highest), can_select, can_use)
            if table in relations.selected:
                holds = Range.of_integer(8 * size)
                self.uses.append(Use(sequence, relations[table], column, holds, is_subscribed))
            elif table is None and checkup.selects(Name(schema, name)):
                self.unused.append(sequence)
        self.by_column = {(use.table.oid, use.column): use.sequence for use in self.uses}
        self.next_values = self.read_next_values([*self.by_column.values(), *self.unused])

    def read_next_values(self, sequences: list[Sequence]) -> dict[Sequence, int]:
        """Return what each sequence that can be read would hand out next."""
        probes: dict[Probe, Sequence] = {}
        for sequence in dict.fromkeys(sequences):
            if sequence.oid in self.prober.locks:
                self.prober.skip(sequence.sql, self.prober.locks[sequence.oid])
            elif sequence.can_select or (sequence.can_use and len(probes) < _MOST_KEPT_LOCKS):
                probes[Probe(sequence.sql, _select_next(sequence))] = sequence
            else:
                self.prober.skip(sequence.sql, _NO_GRANT)
        values = {}
        for probe, value in self.prober.values(list(probes)).items():
            if value is None:
                self.prober.skip(probe.subject, _NO_GRANT)
            else:
                values[probes[probe]] = value
        return values


def _select_next(sequence: Sequence) -> str:
    if sequence.can_select:
        return f"SELECT last_value + is_called::int::numeric * {sequence.step} FROM {sequence.sql}"
    # This gives NULL until the sequence is used, or after a restart.
    return f"SELECT pg_sequence_last_value({sequence.oid})::numeric + {sequence.step}"


_MOST_KEPT_LOCKS = 500  # pg_sequence_last_value() keeps its lock until the transaction ends
_NO_GRANT = "this role cannot read them; grant it SELECT on them"

# pg_get_expr is given no table, so that it waits for no lock; it then fails on generated columns.
# A standby cannot read an unlogged sequence.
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
), columns AS MATERIALIZED (
    SELECT fills.sequence, c.oid AS relation, a.attname, a.attlen,
           c.oid IN (
               SELECT coalesce(pg_partition_root(srrelid), srrelid) FROM pg_subscription_rel
           ) AS subscribed
    FROM fills
    JOIN pg_class c ON c.oid = fills.relation AND c.relkind IN ('r', 'p') AND NOT c.relispartition
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = fills.number
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE coalesce(nullif(t.typbasetype, 0), t.oid)::regtype IN ('int2', 'int4', 'int8')
)
SELECT s.seqrelid, n.nspname, c.relname, s.seqincrement, s.seqmin, s.seqmax,
       has_schema_privilege(c.relnamespace, 'USAGE')
           AND has_sequence_privilege(s.seqrelid, 'SELECT'),
       has_sequence_privilege(s.seqrelid, 'SELECT, USAGE'),
       u.relation, u.attname, u.attlen, u.subscribed
FROM pg_sequence s
JOIN pg_class c ON c.oid = s.seqrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN columns u ON u.sequence = s.seqrelid
WHERE NOT s.seqcycle
  AND (c.relpersistence = 'p' OR c.relpersistence = 'u' AND NOT pg_is_in_recovery())
ORDER BY n.nspname, c.relname, u.relation, u.attname
"""
