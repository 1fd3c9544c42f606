"""What the doctor's checks collect, and the order in which it is told."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from smrt_diag.codes import Code, Diagnostic, Severity, findings, migrations
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.diagnosis.results import Finding, Gap
from smrt_diag.errors import CancelledError, as_diag_error
from smrt_diag.rows.census import Census
from smrt_diag.rows.reader import AbsentError, MissingTableError
from smrt_diag.rows.values import DAY, HOUR, MINUTE, SECOND
from smrt_diag.text.wording import count, with_rest

EXAMPLES = 3
_PACKAGE = re.compile(r"^@[\w.-]+/[\w.-]+:")
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")

# Within a severity the engine's findings lead, since they harm everything else; then causes come
# before their symptoms, and work that has stopped before work that is late.
_BY_HARM = (
    findings.DRIFT_BREAKS_WORK,
    migrations.MIGRATION_FAILED,
    migrations.ALEMBIC_UNKNOWN_REVISION,
    migrations.ALEMBIC_PENDING,
    findings.SCHEMA_DRIFT,
    findings.QUEUE_UNSERVED,
    findings.JOBS_STUCK,
    findings.JOBS_FAILING,
    findings.DISPATCHES_FAILING,
    findings.SCHEDULE_INVALID,
    findings.SCHEDULE_ERRORED,
    findings.SCHEDULE_NEVER_FIRING,
    migrations.MIGRATION_UNFINISHED,
    findings.WORKER_DEAD,
    findings.QUEUE_BACKLOG,
    findings.JOBS_RETRYING,
    findings.DISPATCHES_STUCK,
    findings.SCHEDULE_OVERDUE,
    findings.SCHEDULE_FAILING,
    findings.DISPATCHES_NO_SUBSCRIBER,
    findings.UNKNOWN_CLASS,
    migrations.ALEMBIC_MULTIPLE_HEADS,
    findings.JOBS_FAILED_EARLIER,
    findings.DISPATCHES_FAILED_EARLIER,
)
_RANKS = {code.name: rank for rank, code in enumerate(_BY_HARM, 1)}


class Checkup:
    def __init__(self, now: float) -> None:
        self.now = now
        self.findings: list[Finding] = []
        self.checked: list[str] = []
        self.not_applicable: list[str] = []
        self.gaps: list[Gap] = []
        self.diagnostics: list[Diagnostic] = []
        self.has_failed = False
        self._current = ""

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        """Run one check, so that its failure is listed and sinks no other."""
        self._current = name
        with self.part(None):
            try:
                yield
            except MissingTableError:
                self.not_applicable.append(name)
                return
        if not any(gap["check"] == name and gap["object"] is None for gap in self.gaps):
            self.checked.append(name)

    @contextmanager
    def part(self, name: str | None) -> Iterator[None]:
        """Run a part of a check that the rest can do without."""
        try:
            yield
        except AbsentError as absent:
            self.gap(name, str(absent))
        except CancelledError:
            raise
        except Exception as error:
            self.fail(name, str(as_diag_error(error)))

    def gap(self, subject: str | None, reason: str) -> None:
        self.gaps.append({"check": self._current, "object": subject, "reason": reason})

    def gaps_of(self, census: Census) -> None:
        """List the problems that could not be looked for, and rows whose status says nothing."""
        if (listing := census.listing) is None:
            return
        for problem, reason in listing.unknown.items():
            self.gap(problem, reason)
        known = listing.table.spec.statuses
        if strange := {s: n for s, n in (census.by_status or {}).items() if s not in known}:
            names = with_rest([f'"{status}"' for status in strange][:EXAMPLES], len(strange))
            reason = f"s-m-r-t never writes the status {', '.join(names)}"
            self.gap(count(sum(strange.values()), "row"), reason)

    def fail(self, subject: str | None, reason: str) -> None:
        self.has_failed = True
        self.gap(subject, reason)
        self.diagnostics.append(findings.CHECK_FAILED.diagnostic(f"{self._current}: {reason}"))

    def find(
        self,
        code: Code,
        message: str,
        details: Sequence[str],
        evidence: dict[str, Any],
        *,
        provenance: str = LIVE_DATABASE,
        next_step: str | None = None,
    ) -> Finding:
        finding: Finding = {
            "code": code.name,
            "severity": code.severity,
            "message": message,
            "details": list(details),
            "evidence": evidence,
            "provenance": provenance,
            "nextStep": next_step or code.next_step,
        }
        self.findings.append(finding)
        return finding

    def ranked(self) -> list[Finding]:
        return sorted(
            self.findings,
            key=lambda found: (SEVERITIES.index(found["severity"]), _RANKS.get(found["code"], 0)),
        )

    def ago(self, time: str | float | None) -> str:
        if time is None:
            return "at an unknown time"
        instant = (
            datetime.fromisoformat(time).timestamp() * SECOND if isinstance(time, str) else time
        )
        return f"{duration(self.now - instant)} ago"


def duration(milliseconds: float) -> str:
    for unit, noun in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if milliseconds >= 2 * unit:
            return count(int(milliseconds // unit), noun)
    return count(max(0, int(milliseconds // SECOND)), "second")


def short_name(*parts: str | None) -> str:
    """Join a class and its method, without the package of a name such as @acme/shop:Order."""
    return _PACKAGE.sub("", ".".join(filter(None, parts)))


def first_line(text: str | None) -> str:
    return next(iter((text or "").strip().splitlines()), "no error text was stored")
