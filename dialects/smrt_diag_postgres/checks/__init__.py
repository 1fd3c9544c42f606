"""Health checks. They report names and counts, and never read a query's text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from smrt_diag.dialect import EngineFinding
from smrt_diag.errors import ReadError
from smrt_diag.model import Unchecked
from smrt_diag_postgres.checks.activity import idle_transactions, invalid_indexes, lock_waits
from smrt_diag_postgres.checks.sequences import sequence_limits

if TYPE_CHECKING:
    from smrt_diag_postgres.session.transaction import PostgresSession

_CHECKS = {
    "lock waits": lock_waits,
    "idle transactions": idle_transactions,
    "invalid indexes": invalid_indexes,
    "sequences": sequence_limits,
}


def run_checks(session: "PostgresSession") -> Iterator[EngineFinding | Unchecked]:
    for subject, check in _CHECKS.items():
        try:
            yield from check(session)
        except ReadError as error:
            yield Unchecked(subject, str(error))
