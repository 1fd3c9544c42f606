"""How far a migration tool has taken a database."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import Any, NamedTuple

from smrt_diag.migrations.standing import Standing
from smrt_diag.tools.paging import Pager


class State(Enum):
    """Why the database does not have a migration's changes."""

    FAILED = "failed"
    RUNNING = "running"  # or interrupted
    PENDING = "pending"
    ROLLED_BACK = "rolled-back"


class Unapplied(NamedTuple):
    """A migration whose changes the database does not have."""

    name: str
    state: State
    story: str  # such as "migration 0003 failed 2 hours ago: ..."
    remedy: str  # a sentence without its full stop
    evidence: dict[str, Any]
    source: str = ""  # its file's text, which names every table that it changes
    clues: str = ""  # without a file: its title and error, which may name only a column


class Sample(NamedTuple):
    total: int
    migrations: list[Unapplied]  # all of them, or the first few


class Progress(ABC):
    """A tool's history table, held against its files. Each tool's reader returns a subclass."""

    @property
    @abstractmethod
    def applied(self) -> int | None:
        """How many migrations are applied, or None if that cannot be told."""

    @abstractmethod
    def unapplied(self, state: State) -> Sample:
        """Return the migrations that are known to be in a state."""

    @abstractmethod
    def status(self, pager: Pager, only_status: str | None) -> dict[str, Any]:
        """Return the tool's keys in the answer of `migration-status`."""

    def standing(self) -> Standing | None:
        """Return what `history` says in that answer, if the tool has files to hold it against."""
        return None
