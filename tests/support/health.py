"""System tables with rows, on any engine. Times are datetimes, stored as the app stores them."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from itertools import count

import smrt_diag
from smrt_diag.connection.context import Context
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.table import dialect_checks
from tests.support.files import FIXTURES

NOW = datetime.now(UTC).replace(microsecond=0)
TENANT, OTHER_TENANT = (
    "aaaaaaaa-0000-4000-8000-00000000000a",
    "bbbbbbbb-0000-4000-8000-00000000000b",
)
HEADER_KEYS = ("databaseType", "displayUrl")
TOOLS = {
    "_smrt_schema_migrations": smrt_diag.migration_status,
    "_smrt_jobs": smrt_diag.job_health,
    "_smrt_workers": smrt_diag.job_health,
    "_smrt_job_events": smrt_diag.job_health,
    "_smrt_agent_schedules": smrt_diag.schedule_health,
    "_smrt_dispatch": smrt_diag.dispatch_health,
    "_smrt_dispatch_subscriptions": smrt_diag.dispatch_health,
    "_smrt_changes": smrt_diag.recent_changes,
}
READERS = tuple(dict.fromkeys(TOOLS.values()))
_slugs = count()


def ago(**span):
    """A time before the suite began. What must still be recent uses `ahead`."""
    return NOW - timedelta(**span)


def ahead(**span):
    return NOW + timedelta(**span)


def iso(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def uid(number):
    return str(uuid.UUID(int=number))


def system_tables(engine):
    script = (FIXTURES / "system-tables" / f"{engine}.sql").read_text()
    return script.replace(" NULLS NOT DISTINCT", "")  # PostgreSQL 13 lacks it; no reader needs it


def literal(value):
    if value is None or isinstance(value, bool | int | float):
        return "NULL" if value is None else str(value)
    if isinstance(value, datetime):
        value = iso(value)
    elif not isinstance(value, str):
        value = json.dumps(value)
    return "'" + value.replace("'", "''") + "'"


def insert(table, **row):
    values = ", ".join(map(literal, row.values()))
    return f"INSERT INTO {table} ({', '.join(row)}) VALUES ({values});\n"


def _model(table, number, **row):
    return insert(table, id=uid(number), slug=f"s{next(_slugs)}", **row)


def job(number, status="completed", **row):
    usual = {"object_type": "Order", "method": "send", "run_at": ago(hours=1)}
    return _model("_smrt_jobs", number, status=status, **usual | row)


def worker(number, name, lease, **row):
    usual = {"heartbeat_at": lease - timedelta(seconds=30), "lease_expires_at": lease}
    return _model("_smrt_workers", number, worker_id=name, **usual | row)


def event(number, **row):
    return _model("_smrt_job_events", number, job_id=uid(1), **row)


def schedule(number, **row):
    usual = {"agent_type": "Mailer", "cron": "*/5 * * * *", "next_run": ahead(hours=2)}
    return _model("_smrt_agent_schedules", number, **usual | row)


def dispatch(number, status="completed", **row):
    usual = {"type": "order.paid", "source": "Till"}
    times = {"created_at": ago(hours=1), "updated_at": ago(hours=1)}
    return insert("_smrt_dispatch", id=f"d{number}", status=status, **usual | times | row)


def subscription(number, signal_type, **row):
    usual = {"subscriber": "Ledger", "created_at": ago(days=number), "updated_at": ago(days=1)}
    return insert(
        "_smrt_dispatch_subscriptions", id=f"u{number}", signal_type=signal_type, **usual | row
    )


def migration(name, status="completed", **row):
    usual = {"version": "1", "checksum": "c", "applied_at": ago(days=1)}
    return insert("_smrt_schema_migrations", id=name, name=name, status=status, **usual | row)


def change(seq, table="orders", **row):
    usual = {"row_id": f"r{seq}", "operation": "update", "created_at": ago(minutes=1000 - seq)}
    return insert("_smrt_changes", seq=seq, table_name=table, **usual | row)


def troubled_app():
    """One of everything that the readers tell apart."""
    return "".join(
        [
            migration("m1", applied_at=ago(days=3), is_reversible=0, execution_time_ms=12),
            migration("m2", applied_at=ago(days=2)),
            migration("m3", "failed", error_message="lock timeout"),
            migration("m4", "running"),
            migration("m5", "rolled_back", rolled_back_at=ago(hours=5)),
            worker(1, "alive", ahead(hours=1), queues=["default"], pid=7, hostname="app-1"),
            worker(2, "crashed", ago(minutes=1)),
            job(1, run_at=ago(minutes=1), tenant_id=TENANT),
            job(2, "failed", run_at=ago(hours=3), last_error="boom", tenant_id=OTHER_TENANT),
            job(3, "running", worker_id="alive", worker_heartbeat=ago(hours=1)),
            job(4, "running", worker_id="crashed", worker_heartbeat=ahead(hours=1)),
            job(5, "running", run_at=ago(hours=2), tenant_id=TENANT),
            job(6, "running", worker_id="unlisted", worker_heartbeat=ahead(hours=1)),
            job(7, "pending", run_at=ago(minutes=30), queue="mail"),
            event(1, tenant_id=TENANT),
            event(2, tenant_id=OTHER_TENANT),
            event(3),
            schedule(1, tenant_id=TENANT),
            schedule(2, next_run=ago(hours=1), tenant_id=OTHER_TENANT),
            schedule(3, next_run=None),
            schedule(4, cron="61 * * * *"),
            schedule(5, timezone="Mars/Olympus", status="error", next_run=None),
            schedule(6, status="error", last_error="no such agent"),
            schedule(7, last_status="failed", last_error="relay refused"),
            schedule(8, status="paused", next_run=ago(days=1)),
            schedule(9, enabled=False, status="disabled", next_run=None, cron=""),
            subscription(1, "order.*"),
            subscription(2, "refund.made", enabled=0, tenant_id=OTHER_TENANT),
            dispatch(1, created_at=ago(minutes=1), tenant_id=TENANT),
            dispatch(2, "failed", last_error="handler threw", tenant_id=OTHER_TENANT),
            dispatch(3, "processing"),
            dispatch(4, "processing", updated_at=ahead(hours=1)),
            dispatch(5, "pending"),
            dispatch(6, "pending", type="refund.made"),
            change(11),
            change(12, "sessions"),
            change(13, "customers", tenant_id=TENANT),
            change(14, tenant_id=OTHER_TENANT),
            change(15, row_id=None),
        ]
    )


def ask(tool, database, **arguments):
    """Call a tool as the database's owner, and require an answer."""
    answer = tool(db_url=database.url, **arguments)
    assert answer.ok, answer.diagnostics
    return answer.data


def codes(answer):
    return [diagnostic["code"] for diagnostic in answer.diagnostics]


def problems(rows):
    """Each row's number, with what is wrong with it."""
    return [(int(row["id"].lstrip("du").replace("-", ""), 16), row["problem"]) for row in rows]


def revision(name, down=None, body="", **links):
    """The text of an Alembic revision, which fails if it is ever run."""
    lines = [f'"""make {name}\n\nRevision ID: {name}\n"""', "raise SystemExit('it ran')"]
    lines += [f"revision: str = {name!r}", f"down_revision = {down!r}"]
    return "\n".join([*lines, *(f"{key} = {value!r}" for key, value in links.items()), body])


def alembic_project(**revisions):
    files = {f"db/versions/{name}.py": text for name, text in revisions.items()}
    ini = "[alembic]\nscript_location = %(here)s/db\nsqlalchemy.url = postgres://u:p%40@h/x\n"
    return {"alembic.ini": ini, "db/env.py": "raise SystemExit('it ran')", **files}


def stamps(*names, table="alembic_version"):
    rows = "".join(insert(table, version_num=name) for name in names)
    return f"CREATE TABLE {table} (version_num VARCHAR(32) PRIMARY KEY);{rows}"


def found(diagnosis, code):
    return [finding for finding in diagnosis["findings"] if finding["code"] == code]


def engine_checks(session):
    """Run the dialect's own checks. Return their findings, and the reasons by unchecked object."""
    checkup = Checkup(Context(), session)
    checkup.run(dialect_checks(session.dialect))
    assert not checkup.has_failed, checkup.diagnostics
    findings = [finding for outcome in checkup.outcomes for finding in outcome.findings]
    for outcome in checkup.outcomes:
        assert {finding.code for finding in outcome.findings} <= set(outcome.check.codes)
    gaps = [gap for outcome in checkup.outcomes for gap in outcome.gaps]
    return findings, {gap["object"]: gap["reason"] for gap in gaps}
