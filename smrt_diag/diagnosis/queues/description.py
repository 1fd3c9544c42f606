"""What the queue check needs to know about a queue."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.failures import Work
from smrt_diag.diagnosis.queues import codes
from smrt_diag.diagnosis.queues.failures import Failures
from smrt_diag.dialect import StoredTable
from smrt_diag.model import Unchecked
from smrt_diag.rows.live_table import Expression, LiveTable
from smrt_diag.rows.spec import TableSpec
from smrt_diag.rows.values import DAY


class Stuck(NamedTuple):
    condition: Expression
    since: Expression  # in epoch milliseconds, as all times here
    next_step: str | None = None


class JobQueue(ABC):
    """One table of jobs. No statement can name a column that is not among `columns`."""

    columns: tuple[str, ...] = ()  # never one that holds a job's arguments
    work: Work

    def __init__(self, checkup: Checkup, stored: StoredTable) -> None:
        self.checkup = checkup
        self.now = checkup.now
        self.name = stored.name
        self.jobs = self.open(stored, self.columns)

    def open(self, stored: StoredTable, columns: tuple[str, ...]) -> LiveTable:
        spec = TableSpec(".".join(filter(None, stored.name)), consulted=columns)
        return LiveTable(self.checkup.reader, spec, stored)

    def is_one_of(self, column: str, *labels: str) -> Expression:
        """Compare with literals, which fit an enum too, and let a partial index serve."""
        return self.jobs.raw(column).in_([sa.literal_column(f"'{label}'") for label in labels])

    def is_recent(self, time: Expression) -> Expression:
        return time > self.now - DAY

    @abstractmethod
    def queue(self) -> Expression:
        """The name of a job's queue."""

    @abstractmethod
    def is_waiting(self) -> Expression:
        """Whether a worker would take the job once it is due."""

    @abstractmethod
    def due_at(self) -> Expression: ...

    @abstractmethod
    def failures(self) -> Failures: ...

    def stuck(self) -> Stuck | None:
        """Which running jobs nobody is running, or None if another check tells."""
        return None

    def served_queues(self) -> list[list[object]] | None:
        """Return each live worker's queues, with none for any. None if workers leave no trace."""
        return None

    def gaps(self) -> Iterable[Unchecked]:
        return ()


def work_of(system: str) -> Work:
    return Work(f"{system} job", codes.FAILING, codes.FAILED_EARLIER, codes.RETRYING)
