"""The report as a script to review and run."""

from collections.abc import Iterable
from itertools import groupby

from smrt_diag.diff.formats import phrases
from smrt_diag.diff.report import Report, Step
from smrt_diag.text.escaping import printable


def render_sql(report: Report) -> str:
    blocks = [_comment([phrases.title(report), phrases.verdict(report)])]
    for transaction, steps in groupby(report.steps, lambda step: step.repair.transaction):
        group = [_step(step) for step in steps if step.repair.statements]
        if transaction:
            body = "\n\n".join(group)
            group = [f"{transaction.begin};\n{body}\n{transaction.commit};"]
        blocks += group
    blocks += map(_comment, phrases.manual_items(report))
    return "\n\n".join(blocks) + "\n"


def _step(step: Step) -> str:
    statements = map(_terminated, step.repair.statements)
    return "\n".join([_comment(phrases.remarks(step.change)), *statements])


def _terminated(statement: str) -> str:
    ends_in_comment = "--" in statement.rpartition("\n")[2]
    return statement + ("\n;" if ends_in_comment else ";")


def _comment(lines: Iterable[str]) -> str:
    return "\n".join(f"-- {printable(part)}" for line in lines for part in line.split("\n"))
