"""What each reader answers, on every engine."""

import itertools
from contextlib import closing

import pytest

import smrt_diag
from smrt_diag.rows.live_table import LiveTable
from smrt_diag.smrt.system_tables.dispatches import signal_matches
from tests.support.databases import ENGINES
from tests.support.files import example_project
from tests.support.health import (
    HEADER_KEYS,
    READERS,
    TENANT,
    ago,
    ahead,
    ask,
    codes,
    dispatch,
    iso,
    job,
    problems,
    schedule,
    subscription,
    troubled_app,
    uid,
)

pytestmark = pytest.mark.usefixtures("empty_project_far_from_utc")


def test_one_set_of_rows_gives_the_same_answers_on_every_engine(make_app):
    databases = [make_app(engine, troubled_app()) for engine in ENGINES]
    for tool in (*READERS, smrt_diag.registry_drift):
        answers = [tool(db_url=database.url).model_dump() for database in databases]
        for answer in answers:
            for key in HEADER_KEYS:
                del answer["data"][key]
        assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_counts_and_lists_come_from_one_snapshot(make_app, engine, monkeypatch):
    database = make_app(engine, job(1), "PRAGMA journal_mode = WAL;" if engine == "sqlite" else "")
    numbers, fetch = itertools.count(2), LiveTable.fetch
    with closing(database.connect()) as app:
        app.execute("SELECT count(*) FROM _smrt_jobs").fetchall()

        def fetch_while_the_app_writes(table, select):
            app.execute(job(next(numbers)))
            return fetch(table, select)

        monkeypatch.setattr(LiveTable, "fetch", fetch_while_the_app_writes)
        data = ask(smrt_diag.job_health, database)
    assert data["summary"]["total"] == len(data["jobs"]) < next(numbers) - 1


def test_migrations(troubled):
    answer = smrt_diag.migration_status(db_url=troubled.url)
    data = answer.data
    assert (answer.diagnostics, data["schemaBehind"], data["alembic"]) == ([], [], None)
    assert data["summary"] == {
        "total": 5,
        "byStatus": {"completed": 2, "failed": 1, "rolled_back": 1, "running": 1},
        "completed": 2,
        "running": 1,
        "failed": 1,
        "rolledBack": 1,
    }
    names = {key: [row["name"] for row in data[key]] for key in ("latest", "failed", "unfinished")}
    assert names == {"latest": ["m2", "m1"], "failed": ["m3"], "unfinished": ["m4", "m5"]}
    assert data["latest"][1] == {
        "id": "m1",
        "name": "m1",
        "version": "1",
        "status": "completed",
        "appliedAt": iso(ago(days=3)),
        "executionTimeMs": 12,
        "attempts": 0,
        "errorMessage": None,
        "packageName": None,
        "sourceFile": None,
        "isReversible": False,
        "rolledBackAt": None,
        "appliedBy": None,
        "batch": None,
        "problem": None,
    }


def test_jobs(troubled):
    data = ask(smrt_diag.job_health, troubled)
    assert data["summary"] == {
        "total": 7,
        "byStatus": {"completed": 1, "failed": 1, "pending": 1, "running": 4},
        "failed": 1,
        "stuck": 2,
        "eventCount": 3,
        "liveWorkers": 1,
        "deadWorkers": 1,
    }
    assert problems(data["jobs"]) == [
        *((4, "stuck"), (5, "stuck"), (2, "failed")),
        *((1, None), (7, None), (3, None), (6, None)),
    ]
    assert problems(data["workers"]) == [(2, "dead"), (1, None)]
    assert data["jobs"][3] == {
        "id": uid(1),
        "tenantId": TENANT,
        "queue": "default",
        "objectType": "Order",
        "objectId": None,
        "method": "send",
        "status": "completed",
        "attempts": 0,
        "maxAttempts": 3,
        "runAt": iso(ago(minutes=1)),
        "startedAt": None,
        "completedAt": None,
        "lastError": None,
        "taskId": None,
        "taskOwnerId": None,
        "workerId": None,
        "workerHeartbeat": None,
        "problem": None,
    }
    assert (data["truncated"], data["nextCursor"]) == (False, None)


def test_jobs_of_an_app_without_workers_are_judged_by_their_heartbeat(troubled):
    troubled.run("DROP TABLE _smrt_workers; DROP TABLE _smrt_job_events")
    answer = smrt_diag.job_health(db_url=troubled.url, status="running")
    assert problems(answer.data["jobs"])[:3] == [(3, "stuck"), (5, "stuck"), (4, None)]
    assert (answer.data["summary"]["eventCount"], answer.data["workers"]) == (None, [])
    assert answer.diagnostics == []


def test_schedules(troubled):
    data = ask(smrt_diag.schedule_health, troubled)
    assert data["summary"] == {
        "total": 9,
        "enabled": 8,
        "active": 5,
        "errored": 2,
        "failed": 1,
        "overdue": 1,
        "neverFiring": 1,
        "invalid": 2,
    }
    assert problems(data["schedules"]) == [
        *((4, "invalid"), (5, "invalid"), (6, "errored"), (3, "never-firing")),
        *((2, "overdue"), (7, "failed"), (8, None), (1, None), (9, None)),
    ]
    assert data["schedules"][-2]["cron"] == "*/5 * * * *"
    assert [row["enabled"] for row in data["schedules"][-2:]] == [True, False]


def test_a_schedule_is_not_overdue_while_the_runner_may_still_poll(make_app):
    database = make_app("sqlite", schedule(1), schedule(2, timezone="europe/berlin"))
    database.run("UPDATE _smrt_agent_schedules SET next_run = datetime('now', '-50 seconds')")
    summary = ask(smrt_diag.schedule_health, database)["summary"]
    assert (summary["overdue"], summary["invalid"]) == (0, 0)


@pytest.mark.parametrize("cron", ["", "* * * *", "* * * * * *", "0 0 30 2 *", "5-1 * * * *", "@x"])
def test_a_cron_that_gives_no_next_run_is_invalid(make_app, cron):
    database = make_app("sqlite", schedule(1, cron=cron), schedule(2, cron=" 0 9 * 1 1-5"))
    assert problems(ask(smrt_diag.schedule_health, database)["schedules"]) == [
        (1, "invalid"),
        (2, None),
    ]


def test_dispatches(troubled):
    data = ask(smrt_diag.dispatch_health, troubled)
    assert data["summary"] == {
        "total": 6,
        "byStatus": {"completed": 1, "failed": 1, "pending": 2, "processing": 2},
        "pending": 2,
        "processing": 2,
        "failed": 1,
        "completed": 1,
        "subscriptions": 2,
        "stuck": 1,
        "noSubscriber": 1,
    }
    assert problems(data["dispatches"]) == [
        *((3, "stuck"), (2, "failed"), (6, "no-subscriber")),
        *((1, None), (4, None), (5, None)),
    ]
    assert [row["enabled"] for row in data["subscriptions"]] == [True, False]


def test_a_subscription_must_match_the_target_the_delivery_and_the_tenant(make_app, engine):
    database = make_app(
        engine,
        subscription(1, "a", delivery="fanout"),
        subscription(2, "b", tenant_id=TENANT),
        dispatch(1, "pending", type="a"),
        dispatch(2, "pending", type="a", target_subscriber="Gone"),
        dispatch(3, "pending", type="b", tenant_id=uid(9)),
        dispatch(4, "pending", type="a", target_subscriber="Ledger"),
        dispatch(5, "pending", type="b", tenant_id=TENANT),
    )
    assert problems(ask(smrt_diag.dispatch_health, database)["dispatches"]) == [
        *((1, "no-subscriber"), (2, "no-subscriber"), (3, "no-subscriber")),
        *((4, None), (5, None)),
    ]


@pytest.mark.parametrize(
    ("pattern", "signal", "matches"),
    [
        ("order.*", "order.paid", True),
        ("order.*", "order.paid.late", False),
        ("order.*", "order.", False),
        ("*.pa*", "order.paid", True),
        ("Order.paid", "order.paid", False),
        ("a[b]?", "a[b]?", True),
        ("a[b]?", "abc", False),
    ],
)
def test_signal_patterns(pattern, signal, matches):
    assert signal_matches(pattern, signal) is matches


def test_registry_drift_is_retired_without_a_manifest(troubled):
    answer = smrt_diag.registry_drift(db_url=troubled.url)
    assert (answer.ok, codes(answer)) == (True, ["category_unavailable_retired"])
    assert list(answer.data.items())[-4:] == [
        *(("available", False), ("reason", "retired")),
        *(("tableName", "_smrt_registry"), ("stillPresent", False)),
    ]


def test_registry_drift_lists_stored_classes_that_the_code_lacks(make_app, engine, tmp_path):
    database = make_app(
        engine,
        job(1, object_type="Order"),
        job(2, object_type="@example/shop:Customer"),
        job(3, object_type="Invoice"),
        job(4, object_type="Invoice"),
        schedule(1, agent_type="@old/pkg:Order", next_run=ahead(days=1)),
        "CREATE TABLE products (_meta_type TEXT);",
        "INSERT INTO products VALUES ('@example/shop:GiftCard'), ('@example/shop:Voucher');",
    )
    data = ask(smrt_diag.registry_drift, database, project=example_project(tmp_path / "app"))
    assert (data["available"], data["stillPresent"], data["unknownCount"]) == (True, False, 3)
    assert [tuple(entry.values()) for entry in data["unknownClasses"]] == [
        ("Invoice", "_smrt_jobs", "object_type", 2),
        ("@example/shop:Voucher", "products", "_meta_type", 1),
        ("@old/pkg:Order", "_smrt_agent_schedules", "agent_type", 1),
    ]


@pytest.mark.parametrize("tool", [*READERS, smrt_diag.registry_drift, smrt_diag.doctor])
def test_no_database_is_an_answer(tool):
    answer = tool()
    assert (answer.ok, codes(answer)) == (True, ["runtime_connection_unavailable"])
    assert answer.data == {"provenance": "static", "connected": False}
