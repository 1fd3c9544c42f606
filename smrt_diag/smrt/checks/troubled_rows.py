"""Findings about the rows that a reader marks with a problem."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Finding, Results
from smrt_diag.rows.reader import Row
from smrt_diag.smrt.system_tables.rows import short_name
from smrt_diag.text.wording import counted, with_rest

if TYPE_CHECKING:
    from smrt_diag.rows.counts import StatusCounts
    from smrt_diag.rows.live_table import Expression


class TroubledRows:
    """The rows of one table. `noun` is what one of them is called."""

    def __init__(self, counts: "StatusCounts", noun: str) -> None:
        self._counts = counts
        self._noun = noun

    def report(
        self,
        problem: str,
        code: Code,
        state: str,
        describe: Callable[[Row], str],
        *only: "Expression",
    ) -> Results:
        """Yield a finding such as "2 jobs are STATE", with examples, if a row has the problem."""
        total, rows = self._counts.cases(problem, EXAMPLES, *only)
        if total:
            message = f"{counted(total, self._noun, 'is', 'are')} {state}"
            details = with_rest([describe(row) for row in rows], total)
            yield Finding(code, message, {"count": total, "examples": rows}, details)


def row_name(row: Row, *keys: str) -> str:
    """Name a row by the values under some keys, or else by its id."""
    return short_name(*(row[key] for key in keys)) or row["id"] or "one"
