"""The one database that a sandbox process keeps from request to request."""

from typing import Any, NamedTuple

from smrt_diag.errors import SourceError
from smrt_diag.system.child_process import BARE_PYTHON, MARK, Child, ChildError
from smrt_diag_sqlite.boot import sandbox_process
from smrt_diag_sqlite.syntax.newer import in_older_syntax

_SECONDS_PER_STATEMENT = 0.01


class Report(NamedTuple):
    """What a statement did."""

    outcome: Any  # its rows, or the engine's message
    in_transaction: bool
    actions: list[tuple[int, str | None, str]]  # of triggers and views: code, table, their name
    stand_ins: list[str]  # SQLite's messages about functions and collations that it lacked


class Copy:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._child = Child([*BARE_PYTHON, sandbox_process.__file__, MARK])

    def close(self) -> None:
        self._child.close()

    def run(self, *statements: str) -> list[Report]:
        seconds = self._seconds + _SECONDS_PER_STATEMENT * len(statements)
        job = list(map(in_older_syntax, statements))
        try:
            [reports] = self._child.ask([seconds, [job], "kept"], seconds)
        except ChildError as error:
            raise SourceError(f"the process that tries the statements {error}") from None
        return [Report(*report) for report in reports]
