"""From what a statement will do to a verdict on it."""

import re
from collections.abc import Callable, Iterable

from smrt_diag.deploy.results import WORST_FIRST, StatementRecord, Verdict
from smrt_diag.diff.repair.blocking import Blocking
from smrt_diag.effects import Effect
from smrt_diag.model import Name
from smrt_diag.speller import Blocks

_ALLOW = re.compile(r"(?:--|#)\s*smrt-diag:\s*allow\b(.*)", re.IGNORECASE)
_ALLOWABLE: tuple[Verdict, ...] = ("loses-data", "blocks")


class Judge:
    """Judges statements on one database. `display` gives a table's name for people."""

    def __init__(self, display: Callable[[Name], str], large_rows: int) -> None:
        self._display, self._blocking = display, Blocking(display, large_rows)

    def record(self, effect: Effect, lines: list[str]) -> StatementRecord:
        """Return the verdict on a statement. `lines` are its script's, for a comment above it."""
        reasons: dict[Verdict, str] = {
            "fails": effect.failure,
            "loses-data": effect.loss,
            "blocks": self._blocking.describe(effect),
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
                if lock.table and lock.blocks is not Blocks.NOTHING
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

    def _rows(self, effect: Effect, verdict: Verdict) -> int | None:
        work = self._blocking.long_work(effect)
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
