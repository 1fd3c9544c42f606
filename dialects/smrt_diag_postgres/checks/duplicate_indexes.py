"""Indexes whose work another index does."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.index_reader import Index, read_indexes
from smrt_diag_postgres.checks.schema_checks import INDEXES

DUPLICATE = Code(
    "postgres_index_duplicated",
    "info",
    "An index equals another, or is a leading part of it. Each write pays for both.",
    "Drop it in a migration.",
)


def read_duplicates(checkup: Checkup) -> dict[Index, Index]:
    """Return each index that is not needed, with one that is and that does its work."""
    duplicates = {}
    for indexes in checkup.shared(read_indexes).values():
        kept: list[Index] = []
        for index in sorted(indexes, key=_claim_to_stay, reverse=True):
            other = next((other for other in kept if _covers(other, index)), None)
            if other and not index.is_needed and not index.parent:
                duplicates[index] = other
            else:
                kept.append(index)
    return duplicates


@one_finding_a_code({DUPLICATE: "{} indexes repeat the work of others."})
def run(checkup: Checkup) -> Results:
    duplicates = checkup.shared(read_duplicates)
    for index in sorted(duplicates, key=lambda index: -index.pages):
        other = duplicates[index]
        relation = "has the same keys as" if index.keys == other.keys else "is a leading part of"
        how = "" if index.table.is_partitioned else "CONCURRENTLY "
        yield Finding(
            DUPLICATE,
            f"The index {index.sql} ({index.size}) {relation} {other.sql}.",
            {"index": index.sql, "coveredBy": other.sql, "table": index.table.sql},
            next_step=f"Drop it in a migration: DROP INDEX {how}{index.sql}. Only a new build "
            "brings it back.",
        )


def _claim_to_stay(index: Index) -> tuple[int, ...]:
    is_fixed = index.is_needed or bool(index.parent)
    return len(index.keys), len(index.columns), bool(index.uniqueness), is_fixed, -index.oid


def _covers(other: Index, index: Index) -> bool:
    if (other.method, other.predicate) != (index.method, index.predicate):
        return False
    if index.expressions not in ("", other.expressions) or not index.columns <= other.columns:
        return False
    if index.uniqueness:
        return (other.keys, other.uniqueness) == (index.keys, index.uniqueness)
    leading = other.keys[: len(index.keys)] if index.method == "btree" else other.keys
    return leading == index.keys


CHECK = Check("duplicate indexes", (DUPLICATE,), Harm.SLOWNESS, run, INDEXES)
