"""Running SQL from a schema file where it can reach no file, and only so much time and memory."""

import time
from contextlib import ExitStack, closing
from typing import Any

from smrt_diag.system.child_process import BARE_PYTHON, MARK, Child
from smrt_diag_sqlite.boot import sandbox_process
from smrt_diag_sqlite.syntax.newer import in_older_syntax

Outcome = list[list[Any]] | str  # a statement's rows, or the engine's message

# Added to the time limit, so that a long script does not fail for being long.
_SECONDS_PER_STATEMENT = 0.01
_SECONDS_PER_CHARACTER = 1e-6


class Sandbox(ExitStack):
    """A child process, started on first use and ended with the block."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds_left = seconds
        self._child: Child | None = None

    def run(self, jobs: list[list[str]]) -> list[list[Outcome]]:
        """Run each job's statements, all of them, in an empty database of its own.

        Newer syntax is run in its older form.
        Raises `ChildTimeoutError` when the sandbox has used up its time.
        """
        if not jobs:
            return []
        jobs = [list(map(in_older_syntax, job)) for job in jobs]
        if self._child is None:
            command = [*BARE_PYTHON, sandbox_process.__file__, MARK]
            self._child = self.enter_context(closing(Child(command)))
        seconds = max(self._seconds_left, 0) + sum(
            _SECONDS_PER_STATEMENT + _SECONDS_PER_CHARACTER * len(sql)
            for job in jobs
            for sql in job
        )
        started = time.monotonic()
        outcomes: list[list[Outcome]] = self._child.ask([seconds, jobs], seconds)
        self._seconds_left = seconds - (time.monotonic() - started)
        return outcomes
