"""Sequences that are running out, or that lag behind the column they fill."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.sequences import Range, headroom
from smrt_diag.model import Unchecked
from smrt_diag.text.wording import listed
from smrt_diag_postgres.checks.sequence_reader import SequenceReader, Use

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession


NEAR_LIMIT = Code(
    "postgres_sequence_near_limit",
    "warning",
    "A sequence has used most of the values that it, or the column that it fills, can hold.",
    "Change the column and the sequence to bigint, or raise the sequence's MAXVALUE.",
)
EXHAUSTED = Code(
    "postgres_sequence_exhausted",
    "error",
    "A sequence has no value left that it or its column can hold, so inserts fail.",
    "Change the column and the sequence to bigint, or raise the sequence's MAXVALUE.",
)
BEHIND = Code(
    "postgres_sequence_behind",
    "error",
    "A column holds values that its sequence has yet to hand out, so inserts will collide.",
    "Move the sequence past the column's highest value with setval().",
)


def run(checkup: "Checkup[PostgresSession]") -> Results:
    reader = SequenceReader(checkup.session)
    uses = reader.uses()
    next_values = reader.next_values(uses)
    uses = [use for use in uses if use.sequence in next_values]
    for use in uses:
        yield from _near_limit(use, next_values[use.sequence])
    for use, extreme in reader.extremes([use for use in uses if use.column]):
        yield from _behind(use, next_values[use.sequence], extreme)
    for reason, names in reader.skipped.items():
        yield Unchecked(f"sequences: {listed(sorted(names), EXAMPLES)}", reason)


def _near_limit(use: Use, next_value: int) -> Results:
    own = Range(use.minimum, use.maximum)
    usable = own.within(Range.of_integer(8 * use.column_bytes)) if use.column_bytes else own
    room = headroom(next_value, use.increment, usable)
    if not room.is_nearly_spent:
        return
    limit = usable.end(use.increment)
    is_own_limit = limit == own.end(use.increment)
    bound = "its range" if is_own_limit else f"what {use.table}.{use.column} can hold"
    yield Finding(
        NEAR_LIMIT if room.left else EXHAUSTED,
        f"The sequence {use.sequence} has used {room.percent_used}% of {bound}; "
        f"values left: {room.left:,}.",
        {**_names(use), "limit": limit, "valuesLeft": room.left},
    )


def _behind(use: Use, next_value: int, extreme: int) -> Results:
    distance = extreme - next_value if use.increment > 0 else next_value - extreme
    if distance >= 0:
        message = f"The sequence {use.sequence} is behind the values in {use.table}.{use.column}."
        yield Finding(BEHIND, message, {**_names(use), "behindBy": distance + 1})


def _names(use: Use) -> dict[str, str | None]:
    return {"sequence": use.sequence, "table": use.table, "column": use.column}


CHECK = Check(
    "sequences",
    (NEAR_LIMIT, EXHAUSTED, BEHIND),
    Harm.FAILING_WRITES,
    run,
    grants=("SELECT on the sequences and on the columns that they fill",),
)
