"""The demo's rows: a day in a shop whose last migration failed, and whose worker then died."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from smrt_diag.text.sql_tokens import quote_string

Row = dict[str, str | int | datetime]

MISSING_TABLE, MISSING_COLUMN = "orders", "gift_note"
_WORKER = "worker-1"
# Minutes before now.
_OPENED, _MIGRATED, _WORKER_DIED = 24 * 60, 5 * 60, 40
_ERRORS = {
    "sqlite": (
        "SQLITE_BUSY: database is locked",
        f"SQLITE_ERROR: no such column: {MISSING_COLUMN}",
    ),
    "postgres": (
        "canceling statement due to lock timeout",
        f'column "{MISSING_COLUMN}" does not exist',
    ),
}


def story_statements(engine: str, now: datetime) -> Iterator[str]:
    for table, row in _Story(engine, now).rows():
        values = ", ".join(map(_literal, row.values()))
        yield f"INSERT INTO {table} ({', '.join(row)}) VALUES ({values})"


def _literal(value: str | int | datetime) -> str:
    if isinstance(value, datetime):
        value = value.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    return quote_string(value) if isinstance(value, str) else str(value)


class _Story:
    def __init__(self, engine: str, now: datetime) -> None:
        self.now = now
        self.migration_error, self.job_error = _ERRORS[engine]

    def ago(self, minutes: float) -> datetime:
        return self.now - timedelta(minutes=minutes)

    def rows(self) -> Iterator[tuple[str, Row]]:
        yield from (("_smrt_schema_migrations", row) for row in self._migrations())
        yield "_smrt_workers", self._worker()
        yield "_smrt_agent_schedules", self._schedule()
        yield "_smrt_dispatch_subscriptions", self._subscription()
        for number, minutes in enumerate(self._sales(), 1):
            yield from self._sale(number, minutes)

    def _migrations(self) -> Iterator[Row]:
        for number, table in enumerate(("customers", "orders"), 1):
            done: Row = {"status": "completed", "applied_at": self.ago((9 - number) * _OPENED)}
            yield {"id": f"m-{number}", "name": f"{number:04}_create_{table}", **done}
        yield {
            "id": "m-3",
            "name": f"0003_add_{MISSING_COLUMN}",
            "status": "failed",
            "applied_at": self.ago(_MIGRATED),
            "error_message": self.migration_error,
        }

    def _worker(self) -> Row:
        return {
            "id": "w-1",
            "worker_id": _WORKER,
            "pid": 4242,
            "hostname": "app-1",
            "queues": '["default"]',
            "started_at": self.ago(_MIGRATED),
            "heartbeat_at": self.ago(_WORKER_DIED),
            "lease_expires_at": self.ago(_WORKER_DIED - 0.5),
        }

    def _schedule(self) -> Row:
        due = self.ago(20)
        return {
            "id": "s-1",
            "agent_type": "SalesReport",
            "cron": f"{due.minute} * * * *",
            "last_run": self.ago(80),
            "next_run": due,
            "last_status": "success",
        }

    def _subscription(self) -> Row:
        return {"id": "u-1", "signal_type": "order.*", "subscriber": "SalesReport"}

    def _sales(self) -> Iterator[int]:
        """Yield how many minutes ago each order came in; trade picks up through the day."""
        minutes = _OPENED
        while minutes > 2:
            yield minutes
            minutes -= 4 + minutes // 150 + minutes % 5

    def _sale(self, number: int, minutes: int) -> Iterator[tuple[str, Row]]:
        order, at = f"00000000-0000-4000-8000-{number:012}", self.ago(minutes)
        yield "orders", {"id": order, "slug": f"order-{number}", "total_cents": 900 + 35 * number}
        change: Row = {"table_name": "orders", "row_id": order, "operation": "create"}
        yield "_smrt_changes", {"seq": number, **change, "created_at": at}
        signal: Row = {"type": "order.paid", "source": "Order", "status": "completed"}
        yield "_smrt_dispatch", {"id": f"d-{number}", **signal, "created_at": at, "updated_at": at}
        job: Row = {"object_type": "Order", "object_id": order, "method": "sendReceipt"}
        yield "_smrt_jobs", {"id": f"j-{number}", **job, "run_at": at, **self._outcome(minutes)}

    def _outcome(self, minutes: int) -> Row:
        if minutes < _WORKER_DIED:
            return {"status": "pending"}
        at = self.ago(minutes)
        ran: Row = {"started_at": at, "completed_at": at, "worker_id": _WORKER}
        if minutes > _MIGRATED:
            return {"status": "completed", "attempts": 1, **ran}
        return {"status": "failed", "attempts": 3, "last_error": self.job_error, **ran}
