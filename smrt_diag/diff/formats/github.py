"""The report as annotations on the lines that declare what differs."""

from collections.abc import Iterator

from smrt_diag.diff.formats import phrases
from smrt_diag.diff.report import Report
from smrt_diag.speller import Manual
from smrt_diag.text.github import Annotation


def annotations(report: Report) -> Iterator[Annotation]:
    for sentence in report.position.sentences():
        yield Annotation(
            "error" if report.position.has_changes else "warning", "Migrations", sentence
        )
    for change, statements in report.changes_with_sql():
        if change.drift:
            lines = [change.headline, *phrases.sides(change)]
            lines += [f"fix: {statement};" for statement in statements.values()]
            if isinstance(change.fix, Manual):
                lines.append(change.fix.reason)
            yield Annotation("error", "Schema drift", "\n".join(lines), change.declared_at)
    for gap in report.unchecked:
        yield Annotation("warning", "Not checked", f"{gap.object}: {gap.reason}", gap.object)
    yield Annotation("notice", "smrt-diag db:diff", phrases.verdict(report))
