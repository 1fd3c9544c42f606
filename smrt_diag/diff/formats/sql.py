"""The report as a script to review and run."""

from itertools import groupby

from smrt_diag.diff.formats import phrases
from smrt_diag.diff.report import Report, Step
from smrt_diag.text.escaping import sql_comment, terminated


def render_sql(report: Report) -> str:
    blocks = [sql_comment([phrases.title(report), phrases.verdict(report)])]
    for transaction, steps in groupby(report.steps, lambda step: step.repair.transaction):
        group = [_step(step) for step in steps if step.repair.statements]
        if transaction:
            body = "\n\n".join(group)
            group = [f"{transaction.begin};\n{body}\n{transaction.commit};"]
        blocks += group
    blocks += map(sql_comment, phrases.manual_items(report))
    return "\n\n".join(blocks) + "\n"


def _step(step: Step) -> str:
    statements = map(terminated, step.repair.statements)
    return "\n".join([sql_comment(phrases.remarks(step.change)), *statements])
