"""The report as a script to review and run."""

from collections.abc import Iterable

from smrt_diag.diff.formats import phrases
from smrt_diag.diff.report import Report
from smrt_diag.text.escaping import printable


def render_sql(report: Report) -> str:
    blocks = [_comment([phrases.title(report), phrases.verdict(report)])]
    for change, repair in report.steps:
        if repair.statements:
            statements = "".join(f"\n{_terminated(statement)}" for statement in repair.statements)
            blocks.append(_comment(phrases.remarks(change)) + statements)
    blocks += map(_comment, phrases.manual_items(report))
    return "\n\n".join(blocks) + "\n"


def _terminated(statement: str) -> str:
    ends_in_comment = "--" in statement.rpartition("\n")[2]
    return statement + ("\n;" if ends_in_comment else ";")


def _comment(lines: Iterable[str]) -> str:
    return "\n".join(f"-- {printable(part)}" for line in lines for part in line.split("\n"))
