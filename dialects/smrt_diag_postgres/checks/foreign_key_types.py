"""Foreign keys whose columns cannot hold all that their parents' columns do."""

from typing import TYPE_CHECKING, NamedTuple

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.sequences import Headroom
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.probes import ColumnProbe, Prober
from smrt_diag_postgres.checks.relations import Relation, Relations, rows_by_relation
from smrt_diag_postgres.checks.schema_checks import KEYS
from smrt_diag_postgres.checks.sequence_reader import Sequences
from smrt_diag_postgres.syntax.names import quote

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_WIDEN = "Give the column its parent's type."
OVERFLOWED = Code(
    "postgres_foreign_key_overflowed",
    "error",
    "A parent's keys no longer fit the column that refers to them, so inserts into it fail.",
    _WIDEN,
)
NEAR_LIMIT = Code(
    "postgres_foreign_key_near_limit",
    "warning",
    "A parent's keys will soon not fit the column that refers to them.",
    _WIDEN,
)
MISMATCH = Code(
    "postgres_foreign_key_type_differs",
    "info",
    "A foreign key's column is narrower than its parent's, or of a type that joins must cast.",
    _WIDEN,
)

_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
_NUMBERS = (*_INTEGER_BITS, "numeric")
_STRINGS = ("text", "character varying", "character")
_HEADER = 4  # which a type modifier counts in


class _Type(NamedTuple):
    sql: str
    base: str  # under a domain, and without a modifier
    modifier: int

    @property
    def most(self) -> float:
        """The largest whole number that it holds, or the longest string."""
        if self.base in _INTEGER_BITS:
            return (1 << (_INTEGER_BITS[self.base] - 1)) - 1
        if self.modifier < 0:
            return float("inf")
        if self.base == "numeric":
            precision, scale = divmod(self.modifier - _HEADER, 1 << 16)
            return int(10 ** (precision - scale)) - 1 if scale <= precision else float("inf")
        return self.modifier - _HEADER

    def is_narrower_than(self, other: "_Type") -> bool:
        is_alike = any(self.base in kind and other.base in kind for kind in (_NUMBERS, _STRINGS))
        return is_alike and self.most < other.most

    def needs_cast_to(self, other: "_Type") -> bool:
        bases = {self.base, other.base}
        return len(bases) > 1 and not (bases <= _INTEGER_BITS.keys() or bases <= set(_STRINGS[:2]))


class _Link(NamedTuple):
    table: Relation
    column: str
    type: _Type
    parent: Relation
    parent_column: str
    parent_type: _Type

    @property
    def label(self) -> str:
        return f"{self.table.sql}.{quote(self.column)}"


@one_finding_a_code(
    {
        OVERFLOWED: "{} foreign keys are too narrow for keys that their parents have.",
        NEAR_LIMIT: "{} foreign keys will soon be too narrow for their parents' keys.",
        MISMATCH: "{} foreign keys differ in type from their parents.",
    }
)
def run(checkup: "Checkup[PostgresSession]") -> Results:
    relations = checkup.shared(Relations)
    links = [
        _Link(table, row[0], _Type(*row[1:4]), relations[row[4]], row[5], _Type(*row[6:]))
        for table, row in rows_by_relation(checkup, _DIFFERING)
        if row[4] in relations
    ]
    narrow = [link for link in links if link.type.is_narrower_than(link.parent_type)]
    prober = Prober(checkup)
    for link, values in zip(narrow, prober.column_values([*map(_largest, narrow)]), strict=True):
        yield _judge(checkup, link, max(values, default=0))
    for link in links:
        if link.type.needs_cast_to(link.parent_type) and link not in narrow:
            yield _finding(MISMATCH, link, "so joins cast one of them and cannot use its index")
    yield from prober.gaps("foreign keys")


def _largest(link: _Link) -> ColumnProbe:
    def select(column: str, table: str) -> str:
        if link.type.base in _STRINGS:  # no index knows the longest, so some rows must do
            sample = f"(SELECT {column} FROM {table} LIMIT 1000) AS sample (key)"
            return f"SELECT max(length(rtrim(key))) FROM {sample}"
        return f"SELECT nullif(max({column})::numeric, 'NaN') FROM {table}"

    return ColumnProbe(link.label, link.parent, link.parent_column, select)


def _judge(checkup: "Checkup[PostgresSession]", link: _Link, largest: int) -> Finding:
    most = int(link.type.most)
    sequences = checkup.shared(Sequences)
    sequence = sequences.by_column.get((link.parent.oid, link.parent_column))
    next_value = sequences.next_values.get(sequence, 0) if sequence else 0
    # New keys come from the sequence if it is in use, whatever a hand-made row may have.
    newest = next_value if next_value > 1 else largest
    if newest > most:
        return _finding(OVERFLOWED, link, "whose keys no longer fit")
    if largest > most:
        return _finding(MISMATCH, link, "which has a key that does not fit")
    if link.type.base in _NUMBERS:
        used = max(newest, 0)
        room = Headroom(most - used, max(most, 1))
        if room.percent_used > 0:
            checkup.gauges.append({"label": f"keys of {link.label}", "used": used, "limit": most})
        if room.is_nearly_spent:
            return _finding(NEAR_LIMIT, link, f"whose keys have used {room.percent_used}% of that")
    return _finding(MISMATCH, link, "whose keys could outgrow it")


def _finding(code: Code, link: _Link, consequence: str) -> Finding:
    parent = f"{link.parent.sql}.{quote(link.parent_column)}"
    return Finding(
        code,
        f"{link.label} is {link.type.sql} and refers to {parent} ({link.parent_type.sql}), "
        f"{consequence}.",
        {
            "table": link.table.sql,
            "column": quote(link.column),
            "type": link.type.sql,
            "parent": parent,
            "parentType": link.parent_type.sql,
        },
        next_step=f"Run ALTER TABLE {link.table.sql} ALTER {quote(link.column)} TYPE "
        f"{link.parent_type.sql}. It takes an exclusive lock and may rewrite the table, so fill a "
        "new column instead if the table is large.",
    )


CHECK = Check(
    "foreign key types",
    (OVERFLOWED, NEAR_LIMIT, MISMATCH),
    Harm.FAILING_WRITES,
    run,
    KEYS,
    grants=("pg_read_all_data",),
)

_TYPE = """
format_type({column}.atttypid, {column}.atttypmod),
format_type(coalesce(nullif({type}.typbasetype, 0), {type}.oid), NULL),
greatest({column}.atttypmod, {type}.typtypmod)
"""
_DIFFERING = f"""
SELECT DISTINCT k.conrelid, a.attname, {_TYPE.format(column="a", type="t")},
       k.confrelid, p.attname, {_TYPE.format(column="p", type="u")}
FROM (
    SELECT conrelid, confrelid, unnest(conkey) AS own, unnest(confkey) AS parents
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
) k
JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = k.own AND a.attnum > 0
JOIN pg_attribute p ON p.attrelid = k.confrelid AND p.attnum = k.parents AND p.attnum > 0
JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_type u ON u.oid = p.atttypid
WHERE a.atttypid <> p.atttypid OR a.atttypmod <> p.atttypmod
ORDER BY 1, 2
"""
