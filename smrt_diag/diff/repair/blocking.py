"""Whether a statement keeps the app waiting for long, for migrations and proposed SQL alike."""

from collections.abc import Callable

from smrt_diag.effects import Effect, TableSize
from smrt_diag.model import Name
from smrt_diag.speller import Blocks
from smrt_diag.text.wording import count, listed

_WHO_WAITS = {
    Blocks.READS_AND_WRITES: "reads and writes",
    Blocks.WRITES_AND_MOST_READS: "writes and most reads",
    Blocks.WRITES: "writes",
}
_TABLES_NAMED = 3


class Blocking:
    """Answers for one database. `display` gives a table's name for people."""

    def __init__(self, display: Callable[[Name], str], large_rows: int) -> None:
        self._display, self._large_rows = display, large_rows

    def describe(self, effect: Effect) -> str:
        """Say who waits while a large table is worked on, or nothing if nobody does."""
        work = self.long_work(effect)
        locks = [lock for lock in (*effect.locks, *effect.held) if lock.blocks in _WHO_WAITS]
        if not (work and locks):
            return ""
        table, done = work
        blocks = next(kind for kind in _WHO_WAITS if any(lock.blocks is kind for lock in locks))
        strongest = [lock for lock in locks if lock.blocks is blocks]
        size = _size_in_words(effect.sizes[table])
        if {lock.table for lock in strongest} == {table}:
            what = f"{self._display(table)} ({size}) while it is {done}"
        else:
            names = [
                self._display(lock.table) if lock.table else "the database" for lock in strongest
            ]
            waiting = listed(list(dict.fromkeys(names)), _TABLES_NAMED)
            what = f"{waiting} while {self._display(table)} ({size}) is {done}"
        if not any(lock in effect.locks for lock in strongest):
            what += ", under a lock from earlier in the transaction"
        return f"{_WHO_WAITS[blocks]} of {what}"

    def long_work(self, effect: Effect) -> tuple[Name, str] | None:
        """Return the largest of the large tables that get the heaviest kind of work."""
        kinds = {"rewritten": effect.rewrites, "updated": effect.updates, "scanned": effect.scans}
        for done, tables in kinds.items():
            sizes = {table: effect.sizes[table].rows for table in tables if table in effect.sizes}
            if sizes and max(sizes.values()) >= self._large_rows:
                return max(sizes, key=sizes.__getitem__), done
        return None


def _size_in_words(size: TableSize) -> str:
    rows = f"{size.rows / 1e6:.1f}M rows" if size.rows >= 1_000_000 else count(size.rows, "row")
    if size.bytes is None:
        return rows
    if size.bytes >= 1e9:
        return f"{rows}, {size.bytes / 1e9:.1f} GB"
    return f"{rows}, {max(1, round(size.bytes / 1e6))} MB"
