"""Sentences that the formats share."""

from smrt_diag.change import BlockingRows, Change, PartKind
from smrt_diag.diff.report import Report, Step
from smrt_diag.speller import Blocks, Manual, Repair
from smrt_diag.text.wording import count

_PROBLEMS = {
    "rows": "would need a value",
    "nulls": "with NULL",
    "duplicates": "with a duplicate key",
    "orphans": "without a parent",
    "violations": "failing the check",
}
_BLOCKED = {
    Blocks.NOTHING: "neither reads nor writes",
    Blocks.WRITES: "writes",
    Blocks.WRITES_AND_MOST_READS: "writes, and most reads",
    Blocks.READS_AND_WRITES: "reads and writes",
}
_KINDS_NAMED = 2  # in the verdict; the rest are "other objects"


def title(report: Report) -> str:
    header = report.header
    snapshot = ", snapshot" if header.get("snapshot") else ""
    return f"{header['displayUrl']} ({report.engine_title}{snapshot}) against {report.source}"


def verdict(report: Report) -> str:
    """Sum the report up: the migrations, if something is wrong with them, and then the drift."""
    migrations = report.position.summary()
    return f"Migrations: {migrations}. {_drift(report)}" if migrations else _drift(report)


def _drift(report: Report) -> str:
    drift, unchecked = report.drift, count(len(report.unchecked), "object")
    if drift:
        manual = sum(isinstance(change.fix, Manual) for change in drift)
        shares = [(len(drift) - manual, "with SQL"), (manual, "to fix by hand")]
        summary = ", ".join(f"{number:,} {how}" for number, how in shares if number)
        rest = f"; {unchecked} not checked" if report.unchecked else ""
        return f"Drift: {count(len(drift), 'difference')} ({summary}){rest}."
    compared = list(report.compared.items())
    kinds = [count(number, kind) for kind, number in compared[:_KINDS_NAMED]]
    if others := sum(number for _, number in compared[_KINDS_NAMED:]):
        kinds.append(count(others, "other object"))
    extent = f"compared {', '.join(kinds) or 'nothing'}"
    if report.unchecked:
        return f"Incomplete: no drift found, but {unchecked} could not be checked; {extent}."
    return f"No drift: {extent}."


def sides(change: Change) -> list[str]:
    """Return what is expected and what is there, for each side that has the thing."""
    texts = {"expected": change.expected, "actual": change.actual}
    return [f"{side}: {text}" for side, text in texts.items() if text]


def like_changes(changes: list[Change]) -> dict[str, list[Change]]:
    """Group changes under headings such as "index is missing (120)", the largest first."""
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(f"{change.kind} {change.complaint}", []).append(change)
    by_size = sorted(groups.items(), key=lambda group: -len(group[1]))
    return {f"{heading} ({len(alike):,})": alike for heading, alike in by_size}


def short_name(change: Change) -> str:
    return change.name if change.stands_alone else f"{change.table}.{change.name}"


def describe_locks(change: Change) -> str:
    """Name the strongest lock that a change's repair takes, and what that blocks."""
    if not change.locks:
        return "none on existing tables"
    lock = change.locks[0]
    if lock.table is None and lock.blocks is Blocks.WRITES:
        return f"{lock.mode}, which blocks other writers"
    if lock.table is None and lock.blocks is Blocks.READS_AND_WRITES:
        return f"{lock.mode}, so the app must run it or be stopped"
    alike = [other for other in change.locks if other.mode == lock.mode]
    locks_target = change.kind is PartKind.FOREIGN_KEY and len(alike) > 1
    reach = ", on both tables" if locks_target else ""
    return f"{lock.mode}: blocks {_BLOCKED[lock.blocks]}{reach}"


def preflight_lines(change: Change) -> list[str]:
    """Return what the preflight found for a change, or nothing if there was none."""
    if change.blocking_rows is None:
        return []
    lines = [_blocking(found) for found in change.blocking_rows]
    if isinstance(change.fix, Repair):
        rewrite = "rewrites the table" if change.rewrites else "no table rewrite"
        lines.append(f"lock: {describe_locks(change)}; {rewrite}")
    return lines


def _blocking(found: BlockingRows) -> str:
    problem = _PROBLEMS[found.problem]
    if found.rows is None:
        return f"rows {problem} not counted: {found.reason}"
    return f"{'WOULD FAIL: ' if found.rows else ''}{count(found.rows, 'row')} {problem}"


def remarks(step: Step) -> list[str]:
    """Return what a migration's reader should know about a step, unless an earlier stage has."""
    if step.stage > 1:
        return []
    return [step.change.headline, *_asides(step.change), *step.cautions]


def _asides(change: Change) -> list[str]:
    notes = [change.note] if change.note else []
    return notes + preflight_lines(change)


def manual_items(report: Report) -> list[list[str]]:
    """Return the lines of each thing that a migration leaves to its reader."""
    items = []
    for change in report.changes:
        if isinstance(change.fix, Manual):
            details = []
            if change.expected:
                details.append(f"expected: {change.expected}")
            if change.actual:
                details.append(f"actual:   {change.actual}")
            details += [change.fix.reason, *_asides(change)]
            items.append([f"By hand: {change.headline}", *(f"  {line}" for line in details)])
    return items + [[f"Not checked: {gap.object}: {gap.reason}"] for gap in report.unchecked]
