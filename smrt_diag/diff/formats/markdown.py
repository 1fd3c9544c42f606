"""The report for a pull request."""

from smrt_diag.change import Change
from smrt_diag.diff.formats import phrases
from smrt_diag.diff.formats.sql import render_sql
from smrt_diag.diff.report import Report
from smrt_diag.speller import Manual
from smrt_diag.text.escaping import markdown_block, markdown_text

_LONGEST_CELL = 400


def render_markdown(report: Report) -> str:
    blocks = [f"### {markdown_text(phrases.verdict(report))}", markdown_text(phrases.title(report))]
    would_fail = any(_has_rows_in_the_way(step.change) for step in report.steps)
    has_blocked_change = any(map(_has_rows_in_the_way, report.drift))
    with_sql = "Its SQL is below." if has_blocked_change else "Run the SQL below."
    if report.drift:
        blocks.append(_table(report.drift, with_sql))
    if report.steps:
        blocks.append("#### Proposed SQL")
        if would_fail:
            blocks.append("**This would fail on today's rows.** Correct those first.")
        blocks += [markdown_block(render_sql(report).rstrip(), "sql")]
    if report.notes:
        blocks += ["#### Notes (not drift)", _table(report.notes, with_sql)]
    for heading, entries in (
        ("Not checked", [f"{gap.object}: {gap.reason}" for gap in report.unchecked]),
        ("Be aware", report.cautions),
    ):
        if entries:
            blocks += [f"#### {heading}", "\n".join(f"- {markdown_text(e)}" for e in entries)]
    return "\n\n".join(blocks) + "\n"


def _has_rows_in_the_way(change: Change) -> bool:
    return any(found.rows for found in change.blocking_rows or ())


def _table(changes: list[Change], with_sql: str) -> str:
    rows = [("Table", "Difference", "Expected", "Actual", "What to do"), ("---",) * 5]
    for change in sorted(changes, key=lambda change: change.table):
        rows.append(
            (
                _cell(change.table),
                _cell(f"{change.kind} {change.name} {change.complaint}"),
                _cell(change.expected or "(not declared)"),
                _cell(change.actual or "(missing)"),
                "<br>".join(map(_cell, _advice(change, with_sql))),
            )
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _advice(change: Change, with_sql: str) -> list[str]:
    lines = []
    if isinstance(change.fix, Manual):
        lines.append(change.fix.reason)
    elif _has_rows_in_the_way(change):
        lines.append("Correct the rows that are in the way first.")
    elif change.drift:
        lines.append(with_sql)
    if change.note:
        lines.append(change.note)
    return lines + phrases.preflight_lines(change)


def _cell(text: str) -> str:
    line = " ".join(part.strip() for part in text.split("\n"))
    return markdown_text(line if len(line) <= _LONGEST_CELL else line[:_LONGEST_CELL] + "…")
