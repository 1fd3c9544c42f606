"""The report as a script to review and run."""

from itertools import groupby

from smrt_diag.diff.formats import phrases
from smrt_diag.diff.report import Report, Step
from smrt_diag.text.escaping import sql_comment, terminated


def render_sql(report: Report) -> str:
    heading = [phrases.title(report), phrases.verdict(report)]
    if any(step.repair.is_solitary for step in report.steps):
        heading.append("Run this outside a transaction, and stop at the first error.")
    blocks = [sql_comment(heading)]
    for transaction, steps in groupby(report.steps, lambda step: step.repair.transaction):
        group = [_step(step) for step in steps if _is_printed(step)]
        if transaction:
            opening = ";\n".join([transaction.begin, *transaction.settings])
            body = "\n\n".join(group)
            group = [f"{opening};\n{body}\n{transaction.commit};"]
        blocks += group
    blocks += map(sql_comment, phrases.manual_items(report))
    return "\n\n".join(blocks) + "\n"


def _is_printed(step: Step) -> bool:
    # A script that failed is not run again: the next diff proposes the rest.
    return bool(step.repair.statements) and not step.repair.is_for_rerun


def _step(step: Step) -> str:
    statements = map(terminated, step.repair.statements)
    return "\n".join(filter(None, [sql_comment(phrases.remarks(step)), *statements]))
