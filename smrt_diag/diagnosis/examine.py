"""Running every check on a project's database, and putting the outcomes into the answer."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from smrt_diag.codes import Severity
from smrt_diag.connection.context import Context
from smrt_diag.diagnosis.check import Finding
from smrt_diag.diagnosis.checkup import SEVERITIES, Checkup, Outcome
from smrt_diag.diagnosis.results import CheckRecord, FindingRecord, Gap, Verdict
from smrt_diag.diagnosis.table import checks_for
from smrt_diag.errors import CancelledError
from smrt_diag.rows.values import iso_time
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.kinds import choose_source
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.paging import Pager


def examine(context: Context, pager: Pager, wants_activity: bool) -> Answer[Any]:
    """Return the doctor's answer, or raise a `DiagError` if the database cannot be opened."""
    checks = checks_for(context.dialect)
    # Loaded before connecting: importing models can take long, and must hold no snapshot.
    with _declared_source(context) as source, context.connect() as session:
        checkup = Checkup(context, session, source, wants_activity=wants_activity)
        checkup.run(checks)
        header = context.header(session)
    findings = [_finding_record(finding) for finding in checkup.ranked()]
    counts = {level: sum(f["severity"] == level for f in findings) for level in SEVERITIES}
    groups = _by_group(checkup.outcomes)
    gaps = _gaps(checkup.outcomes)
    diagnosis = {
        **header,
        "generatedAt": iso_time(checkup.now),
        "verdict": _verdict(counts, gaps),
        "counts": counts,
        "findings": pager.items("findings", findings),
        "checks": [_check_record(outcome) for outcome in checkup.outcomes],
        "checked": [name for name, group in groups.items() if _was_checked(group)],
        "notApplicable": [name for name, group in groups.items() if not _applies(group)],
        "unchecked": gaps,
        **checkup.sections,
        **pager.footer(),
    }
    return Answer(ok=not checkup.has_failed, diagnostics=checkup.diagnostics, data=diagnosis)


@contextmanager
def _declared_source(context: Context) -> Iterator[DeclaredSource | Exception]:
    """Load the declared schema. A failure is handed on, since most checks do without it."""
    source: DeclaredSource | Exception
    try:
        source = choose_source(context).load(context)
    except CancelledError:
        raise
    except Exception as error:
        source = error
    if isinstance(source, Exception):
        yield source
    else:
        with closing(source):
            yield source


def _by_group(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.check.group, []).append(outcome)
    return groups


def _applies(group: list[Outcome]) -> bool:
    return any(outcome.applies for outcome in group)


def _was_checked(group: list[Outcome]) -> bool:
    """Say whether some check of a group ran to its end, and no gap covers the whole group."""
    has_run = any(outcome.applies and not outcome.was_cut_short for outcome in group)
    return has_run and all(gap["object"] is not None for gap in _gaps(group))


def _gaps(outcomes: list[Outcome]) -> list[Gap]:
    """Return the gaps, without a part's where its whole group has one for the same reason."""
    gaps = [gap for outcome in outcomes for gap in outcome.gaps]
    whole = {(gap["check"], gap["reason"]) for gap in gaps if gap["object"] is None}
    return [g for g in gaps if g["object"] is None or (g["check"], g["reason"]) not in whole]


def _verdict(counts: dict[Severity, int], gaps: list[Gap]) -> Verdict:
    if counts["error"]:
        return "errors"
    if counts["warning"]:
        return "warnings"
    return "incomplete" if gaps else "healthy"


def _finding_record(finding: Finding) -> FindingRecord:
    return {
        "code": finding.code.name,
        "severity": finding.code.severity,
        "message": finding.message,
        "details": list(finding.details),
        "evidence": finding.evidence,
        "provenance": finding.provenance,
        "nextStep": finding.next_step or finding.code.next_step,
    }


def _check_record(outcome: Outcome) -> CheckRecord:
    check = outcome.check
    record: CheckRecord = {"name": check.name, "group": check.group, "status": outcome.status}
    if outcome.gaps and check.grants:
        record["grants"] = list(check.grants)
    return record
