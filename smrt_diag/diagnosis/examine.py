"""Running every check: first on one snapshot of the rows, then the diff."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from smrt_diag.codes import Severity, calls, findings, migrations, readers
from smrt_diag.codes import schema as schema_codes
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.diagnosis import history
from smrt_diag.diagnosis.causes import Suspects, tie_failures_to_drift
from smrt_diag.diagnosis.checkup import SEVERITIES, Checkup
from smrt_diag.diagnosis.complaints import complaint_in
from smrt_diag.diagnosis.results import Activity, Drift, Queue, Verdict
from smrt_diag.dialect import EngineFinding
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.report import Report
from smrt_diag.diff.run import diff_schema
from smrt_diag.errors import DiagError, ReadError
from smrt_diag.rows.listing import Pager
from smrt_diag.rows.reader import AbsentError, Reader
from smrt_diag.rows.values import iso_time
from smrt_diag.smrt.checks import failures, work
from smrt_diag.smrt.checks.activity import job_activity
from smrt_diag.smrt.checks.queues import check_queues
from smrt_diag.smrt.system_tables import tables
from smrt_diag.smrt.system_tables.changes import feed_bounds
from smrt_diag.smrt.system_tables.dispatches import survey_dispatches
from smrt_diag.smrt.system_tables.jobs import survey_jobs
from smrt_diag.text.wording import count, with_rest
from smrt_diag.tools.answer import Answer

_DRIFT_EXAMPLES = 5
_MOST_DIFFERENCES = 50
_MOST_GAPS = 20
# A least-privilege role, or a call from outside the project, has these without anything failing.
_EXPECTED_GAPS = (
    readers.NO_GRANT.name,
    readers.COLUMNS_NOT_GRANTED.name,
    migrations.ALEMBIC_FILES_NOT_FOUND.name,
)
_TOLD_ELSEWHERE = (schema_codes.DIFF_INCOMPLETE.name, calls.DATABASE_SNAPSHOT.name)
_NOTHING_TO_COMPARE = (schema_codes.NOTHING_DECLARED, schema_codes.IMPORT_NOT_ALLOWED)


def examine(context: Context, pager: Pager, activity: bool) -> Answer[Any]:
    with context.connect() as session:
        doctor = _Doctor(Reader(session), context.root)
        doctor.check_rows(activity)
        doctor.check_engine()
        header = context.header(session)
    doctor.check_drift(context)
    checkup = doctor.checkup
    ranked = checkup.ranked()
    counts = {level: sum(found["severity"] == level for found in ranked) for level in SEVERITIES}
    diagnosis = {
        **header,
        "generatedAt": iso_time(checkup.now),
        "verdict": doctor.verdict(counts),
        "counts": counts,
        "findings": pager.items("findings", ranked),
        "checked": checkup.checked,
        "notApplicable": checkup.not_applicable,
        "unchecked": checkup.gaps,
        "drift": doctor.drift,
        "queues": doctor.queues,
        "jobActivity": doctor.activity,
        **pager.footer(),
    }
    return Answer(ok=not checkup.has_failed, diagnostics=checkup.diagnostics, data=diagnosis)


class _Doctor:
    def __init__(self, reader: Reader, root: Path) -> None:
        self.reader, self.root = reader, root
        self.checkup = Checkup(reader.now)
        self.failures: list[failures.FailureGroup] = []
        self.unapplied: list[history.Unapplied] = []
        self.live_tables: set[str] = set()
        self.queues: list[Queue] | None = None
        self.activity: Activity | None = None
        self.drift: Drift | None = None

    def check_rows(self, activity: bool) -> None:
        checkup, reader = self.checkup, self.reader
        with self._check("s-m-r-t migrations"):
            self.unapplied += history.check_migrations(checkup, reader)
        with self._check("Alembic"):
            self.unapplied += history.check_alembic(checkup, reader, self.root)
        with self._check("jobs"):
            self._check_jobs(activity)
        with self._check("schedules"):
            work.check_schedules(checkup, reader)
        with self._check("dispatches"):
            work.report_dispatches(checkup, survey_dispatches(reader).dispatches)
            self._group_failures(tables.DISPATCHES, failures.DISPATCH_WORK)
        with self._check("change feed"):
            feed_bounds(reader.table(tables.CHANGES))
        with self._check("stored classes"):
            work.check_stored_classes(checkup, reader, self.root)
        if any(complaint_in(group.text) for group in self.failures):
            with suppress(ReadError):  # the diff reads the catalog too, and will say what is wrong
                catalog = reader.session.read_schema()
                self.live_tables = {table.name.lower() for table in catalog.tables}
        for behind in reader.schema_behind:
            message = f"{behind['tableName']} lacks {', '.join(behind['missingColumns'])}"
            checkup.find(readers.SCHEMA_BEHIND, message, [], dict(behind))

    def check_engine(self) -> None:
        session = self.reader.session
        with self.checkup.check(session.dialect.title):
            for result in session.run_checks():
                if isinstance(result, EngineFinding):
                    self.checkup.find(result.code, result.message, [], result.evidence)
                else:
                    self.checkup.gap(result.object, result.reason)

    def check_drift(self, context: Context) -> None:
        with self.checkup.check("schema drift"):
            try:
                report = diff_schema(context, DiffOptions())
            except DiagError as error:
                if error.code in _NOTHING_TO_COMPARE and not context.schema:
                    raise AbsentError(str(error)) from None
                raise
            self._report_drift(report)
        failures.report_failures(self.checkup, self.failures)

    def verdict(self, counts: dict[Severity, int]) -> Verdict:
        if counts["error"] or counts["warning"]:
            return "errors" if counts["error"] else "warnings"
        return "incomplete" if self.checkup.gaps else "healthy"

    @contextmanager
    def _check(self, name: str) -> Iterator[None]:
        """Run a check, and list as unchecked what the reader had to do without."""
        with self.checkup.check(name):
            try:
                yield
            finally:
                for note in self.reader.diagnostics:
                    if note["code"] in _EXPECTED_GAPS:
                        self.checkup.gap(None, note["message"])
                    elif note["code"] != readers.SCHEMA_BEHIND.name:
                        self.checkup.fail(None, note["message"])
                self.reader.diagnostics.clear()

    def _check_jobs(self, activity: bool) -> None:
        checkup, table = self.checkup, self.reader.table(tables.JOBS)
        jobs, workers = survey_jobs(self.reader)
        work.report_jobs(checkup, jobs, workers)
        self._group_failures(tables.JOBS, failures.JOB_WORK)
        with checkup.part("queues"):
            self.queues = check_queues(checkup, table, workers)
        if activity:
            with checkup.part("activity"):
                self.activity = job_activity(table)

    def _group_failures(self, spec: tables.TableSpec, kind: failures.Work) -> None:
        with self.checkup.part("failures"):
            self.failures += failures.group_failures(self.checkup, self.reader.table(spec), kind)

    def _report_drift(self, report: Report) -> None:
        checkup, provenance = self.checkup, f"{LIVE_DATABASE} and {report.source_provenance}"
        checkup.diagnostics += report.diagnostics
        for unchecked in report.unchecked[:_MOST_GAPS]:
            checkup.gap(unchecked.object, unchecked.reason)
        if more := len(report.unchecked[_MOST_GAPS:]):
            checkup.gap(count(more, "more object"), "`smrt-diag db:diff` lists them all")
        drift = report.drift
        with_sql = [pair for pair in report.changes_with_sql() if pair[0].drift]
        self.drift = {
            "source": report.source,
            "provenance": report.source_provenance,
            "count": len(drift),
            "differences": [
                {"description": change.headline, "sql": list(statements.values())}
                for change, statements in with_sql[:_MOST_DIFFERENCES]
            ],
            "uncheckedCount": len(report.unchecked),
            "caveats": [
                d["message"] for d in report.diagnostics if d["code"] not in _TOLD_ELSEWHERE
            ],
        }
        suspects = Suspects(drift, self.unapplied, self.live_tables, provenance)
        self.failures, rest = tie_failures_to_drift(checkup, self.failures, suspects)
        if rest:
            noun = "difference" if len(rest) == len(drift) else "other difference"
            examples = [change.headline for change in rest[:_DRIFT_EXAMPLES]]
            checkup.find(
                findings.SCHEMA_DRIFT,
                f"the database has {count(len(rest), noun)} from {report.source}",
                with_rest(examples, len(rest)),
                {"count": len(rest), "examples": examples},
                provenance=provenance,
            )
