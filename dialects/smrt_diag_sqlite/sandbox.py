"""Running SQL from a schema file where it can reach no file, and only so much time and memory."""

import marshal
import time
from contextlib import ExitStack, suppress
from subprocess import Popen

from smrt_diag.cancel import interruptible
from smrt_diag.database_files import bare_python
from smrt_diag_sqlite import sandbox_process
from smrt_diag_sqlite.engine import Rows

Outcome = Rows | str  # a statement's rows, or the engine's message

# Added to the time limit, so that a long script does not fail for being long.
_SECONDS_PER_STATEMENT = 0.01
_SECONDS_PER_CHARACTER = 1e-6


class OutOfTimeError(Exception):
    """The sandbox has used up its time."""


class Sandbox(ExitStack):
    """A child process, started on first use and ended with the block."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds_left = seconds
        self._child: Popen[bytes] | None = None

    def run(self, jobs: list[list[str]]) -> list[list[Outcome]]:
        """Run each job's statements, all of them, in an empty database of its own."""
        if not jobs:
            return []
        child = self._child or self.enter_context(bare_python(sandbox_process.__file__))
        self._child = child
        assert child.stdin and child.stdout
        seconds = max(self._seconds_left, 0) + sum(
            _SECONDS_PER_STATEMENT + _SECONDS_PER_CHARACTER * len(sql)
            for job in jobs
            for sql in job
        )
        started = time.monotonic()
        with interruptible(child.kill), suppress(BrokenPipeError, EOFError, ValueError):
            child.stdin.write(sandbox_process.framed((seconds, jobs)))
            child.stdin.flush()
            size = int(child.stdout.readline())
            outcomes: list[list[Outcome]] = marshal.loads(child.stdout.read(size))
            self._seconds_left = seconds - (time.monotonic() - started)
            return outcomes
        raise OutOfTimeError
