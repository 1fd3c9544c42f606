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
    if report.drift:
        blocks.append(_table(report.drift))
    if report.steps:
        blocks += ["#### Proposed SQL", markdown_block(render_sql(report).rstrip(), "sql")]
    if report.notes:
        blocks += ["#### Notes (not drift)", _table(report.notes)]
    for heading, entries in (
        ("Not checked", [f"{gap.object}: {gap.reason}" for gap in report.unchecked]),
        ("Be aware", report.cautions),
    ):
        if entries:
            blocks += [f"#### {heading}", "\n".join(f"- {markdown_text(e)}" for e in entries)]
    return "\n\n".join(blocks) + "\n"


def _table(changes: list[Change]) -> str:
    rows = [("Table", "Difference", "Expected", "Actual", "What to do"), ("---",) * 5]
    for change in sorted(changes, key=lambda change: change.table):
        rows.append(
            (
                _cell(change.table),
                _cell(f"{change.kind} {change.name} {change.complaint}"),
                _cell(change.expected or "(not declared)"),
                _cell(change.actual or "(missing)"),
                "<br>".join(map(_cell, _advice(change))),
            )
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _advice(change: Change) -> list[str]:
    lines = []
    if change.drift:
        lines.append(change.fix.reason if isinstance(change.fix, Manual) else "Run the SQL below.")
    if change.note:
        lines.append(change.note)
    return lines + phrases.preflight_lines(change)


def _cell(text: str) -> str:
    line = " ".join(part.strip() for part in text.split("\n"))
    return markdown_text(line if len(line) <= _LONGEST_CELL else line[:_LONGEST_CELL] + "…")
