"""From what a statement will do to a verdict on it."""

import re
from collections.abc import Callable, Iterable

from smrt_diag.deploy.results import WORST_FIRST, StatementRecord, Verdict
from smrt_diag.effects import Effect, TableSize
from smrt_diag.model import Name
from smrt_diag.speller import Blocks
from smrt_diag.text.wording import count, listed

_ALLOW = re.compile(r"(?:--|#)\s*smrt-diag:\s*allow\b(.*)", re.IGNORECASE)
_ALLOWABLE: tuple[Verdict, ...] = ("loses-data", "blocks")
_WHO_WAITS = {
    Blocks.READS_AND_WRITES: "reads and writes",
    Blocks.WRITES_AND_MOST_READS: "writes and most reads",
    Blocks.WRITES: "writes",
}
_TABLES_NAMED = 3


class Judge:
    """Judges statements on one database. `display` gives a table's name for people."""

    def __init__(self, display: Callable[[Name], str], large_rows: int) -> None:
        self._display, self._large_rows = display, large_rows

    def record(self, effect: Effect, lines: list[str]) -> StatementRecord:
        """Return the verdict on a statement. `lines` are its script's, for a comment above it."""
        reasons: dict[Verdict, str] = {
            "fails": effect.failure,
            "loses-data": effect.loss,
            "blocks": self._blocking(effect),
            "unknown": effect.doubt,
        }
        found = [verdict for verdict, reason in reasons.items() if reason]
        allowed = [verdict for verdict in _allowed_above(lines, effect.line) if verdict in found]
        standing = [verdict for verdict in found if verdict not in allowed]
        verdict = standing[0] if standing else "safe"
        record: StatementRecord = {
            "line": effect.line,
            "verdict": verdict,
            "reason": reasons.get(verdict),
            "locks": {
                self._display(lock.table): lock.mode
                for lock in effect.locks
                if lock.table and lock.blocks in _WHO_WAITS
            },
            "rewrites": list(map(self._display, effect.rewrites)),
            "scans": list(map(self._display, effect.scans)),
            "rows": self._rows(effect, verdict),
            "safer": effect.safer or None,
        }
        remarks = [f"It also {_VERBS[other]} {reasons[other]}" for other in standing[1:]]
        remarks += [f"As its comment allows, it {_VERBS[v]} {reasons[v]}" for v in allowed]
        if remarks or effect.remarks:
            record["remarks"] = [*remarks, *effect.remarks]
        if allowed:
            record["allowed"] = allowed
        return record

    def _blocking(self, effect: Effect) -> str:
        """Say who waits while a large table is worked on, or nothing if nobody does."""
        work = self._long_work(effect)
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

    def _long_work(self, effect: Effect) -> tuple[Name, str] | None:
        """Return the largest of the large tables that get the heaviest kind of work."""
        kinds = {"rewritten": effect.rewrites, "updated": effect.updates, "scanned": effect.scans}
        for done, tables in kinds.items():
            sizes = {table: effect.sizes[table].rows for table in tables if table in effect.sizes}
            if sizes and max(sizes.values()) >= self._large_rows:
                return max(sizes, key=sizes.__getitem__), done
        return None

    def _rows(self, effect: Effect, verdict: Verdict) -> int | None:
        work = self._long_work(effect)
        return effect.sizes[work[0]].rows if verdict == "blocks" and work else effect.rows


_VERBS: dict[Verdict, str] = {"loses-data": "loses", "blocks": "blocks", "unknown": "is in doubt:"}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=WORST_FIRST.index, default="safe")


def _allowed_above(lines: list[str], line: int) -> list[Verdict]:
    """Return what the comments directly above a line accept."""
    words: list[str] = []
    for place in range(min(line - 1, len(lines)) - 1, -1, -1):
        text = lines[place].strip()
        if text and not text.startswith(("--", "#")):
            break
        if found := _ALLOW.match(text):
            words += re.findall(r"[\w-]+", found[1].lower())
    return [verdict for verdict in _ALLOWABLE if verdict in words]


def _size_in_words(size: TableSize) -> str:
    rows = f"{size.rows / 1e6:.1f}M rows" if size.rows >= 1_000_000 else count(size.rows, "row")
    if size.bytes is None:
        return rows
    if size.bytes >= 1e9:
        return f"{rows}, {size.bytes / 1e9:.1f} GB"
    return f"{rows}, {max(1, round(size.bytes / 1e6))} MB"
