"""Sentences that the formats share."""

from smrt_diag.change import BlockingRows, Change
from smrt_diag.diff.report import Report
from smrt_diag.speller import Manual, Repair
from smrt_diag.text.wording import count

_PROBLEMS = {
    "rows": "would need a value",
    "nulls": "with NULL",
    "duplicates": "with a duplicate key",
    "orphans": "without a parent",
    "violations": "failing the check",
}


def title(report: Report) -> str:
    header = report.header
    snapshot = ", snapshot" if header.get("snapshot") else ""
    return f"{header['displayUrl']} ({report.engine_title}{snapshot}) against {report.source}"


def verdict(report: Report) -> str:
    drift, unchecked = report.drift, count(len(report.unchecked), "object")
    if drift:
        manual = sum(isinstance(change.fix, Manual) for change in drift)
        shares = [(len(drift) - manual, "with SQL"), (manual, "to fix by hand")]
        summary = ", ".join(f"{number:,} {how}" for number, how in shares if number)
        rest = f"; {unchecked} not checked" if report.unchecked else ""
        return f"Drift: {count(len(drift), 'difference')} ({summary}){rest}."
    if report.unchecked:
        return f"Incomplete: no drift found, but {unchecked} could not be checked."
    kinds = [count(number, kind) for kind, number in list(report.compared.items())[:2]]
    others = report.compared.total() - sum(list(report.compared.values())[:2])
    kinds += [count(others, "other object")] if others else []
    return f"No drift: compared {', '.join(kinds)}."


def preflight_lines(change: Change) -> list[str]:
    if change.blocking_rows is None:
        return []
    lines = [_blocking(found) for found in change.blocking_rows]
    if isinstance(change.fix, Repair):
        rewrite = "rewrites the table" if change.fix.rewrites else "no table rewrite"
        lines.append(f"lock: {change.fix.lock}; {rewrite}")
    return lines


def _blocking(found: BlockingRows) -> str:
    problem = _PROBLEMS[found.problem]
    if found.rows is None:
        return f"rows {problem} not counted: {found.reason}"
    return f"{'WOULD FAIL: ' if found.rows else ''}{count(found.rows, 'row')} {problem}"


def remarks(change: Change) -> list[str]:
    """Return what a migration's reader should know about a change that has SQL."""
    return [change.headline, *filter(None, [change.note]), *preflight_lines(change)]


def manual_items(report: Report) -> list[list[str]]:
    """Return the lines of each thing that a migration leaves to its reader."""
    items = [
        [
            f"By hand: {change.headline}",
            *([f"  expected: {change.expected}"] if change.expected else []),
            *([f"  actual:   {change.actual}"] if change.actual else []),
            *(f"  {line}" for line in (change.fix.reason, *remarks(change)[1:])),
        ]
        for change in report.changes
        if isinstance(change.fix, Manual)
    ]
    return items + [[f"Not checked: {gap.object}: {gap.reason}"] for gap in report.unchecked]
