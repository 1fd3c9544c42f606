"""Order, paging and filters."""

import random
from datetime import timedelta, timezone

import pytest

import smrt_diag
from smrt_diag.rows import listing
from tests.support.health import (
    NOW,
    OTHER_TENANT,
    TENANT,
    ago,
    ask,
    codes,
    iso,
    job,
    problems,
    system_tables,
    uid,
    worker,
)

pytestmark = pytest.mark.usefixtures("empty_project_far_from_utc")

NOON = "2026-03-01T12:00:00.000Z"
SQLITE_FORMS = (
    *[iso] * 6,
    lambda moment: f"{moment:%Y-%m-%d %H:%M:%S}",
    lambda moment: moment.astimezone(timezone(timedelta(hours=-12))).isoformat(),
    lambda moment: moment.astimezone(timezone(timedelta(hours=14))).isoformat(" "),
    lambda moment: int(moment.timestamp()),
)


def pages(tool, database, name, **arguments):
    cursor = None
    while True:
        data = ask(tool, database, cursor=cursor, **arguments)
        yield data[name]
        assert data["truncated"] is (data["nextCursor"] is not None)
        if not (cursor := data["nextCursor"]):
            return


@pytest.mark.parametrize("sorted_whole", [2000, 0], ids=["sorted", "through the index"])
def test_pages_hold_each_row_once_and_in_order(make_app, engine, monkeypatch, sorted_whole):
    monkeypatch.setattr(listing, "_SORTED_WHOLE", sorted_whole)
    choose = random.Random(7).choice
    rows = [
        (number, choose(["failed", "completed", "pending"]), ago(hours=choose(range(0, 50, 5))))
        for number in range(1, 61)
    ]
    spell = SQLITE_FORMS if engine == "sqlite" else [iso]
    database = make_app(engine, *(job(n, s, run_at=choose(spell)(at)) for n, s, at in rows))
    rows.sort(key=lambda row: (row[1] != "failed", NOW - row[2], row[0]))
    listed = list(pages(smrt_diag.job_health, database, "jobs", limit=13))
    assert [len(page) for page in listed] == [13, 13, 13, 13, 8]
    assert [row["id"] for page in listed for row in page] == [uid(row[0]) for row in rows]


def test_rows_that_arrive_between_pages_do_not_shift_them(make_app):
    database = make_app("sqlite", *(job(n, run_at=ago(hours=n)) for n in range(1, 5)))
    first = ask(smrt_diag.job_health, database, limit=2)
    database.run(job(9, run_at=NOW) + job(10, "failed"))
    second = ask(smrt_diag.job_health, database, limit=2, cursor=first["nextCursor"])
    assert problems(first["jobs"] + second["jobs"]) == [(n, None) for n in range(1, 5)]


def test_a_list_that_has_ended_is_empty_on_later_pages(make_app):
    database = make_app("sqlite", job(1), job(2), worker(1, "w", NOW))
    assert ask(smrt_diag.job_health, database, limit=1)["truncatedLists"] == ["jobs"]
    assert [len(p) for p in pages(smrt_diag.job_health, database, "workers", limit=1)] == [1, 0]


def test_rows_without_a_time_page_too(troubled):
    whole = ask(smrt_diag.schedule_health, troubled)["schedules"]
    paged = pages(smrt_diag.schedule_health, troubled, "schedules", limit=2)
    assert [row for page in paged for row in page] == whole


@pytest.mark.parametrize("cursor", ["nonsense", "e30=", "é", "eyJqb2JzIjpbMCwwLC0xXX0="])
def test_a_bad_cursor_is_an_argument_error(cursor):
    answer = smrt_diag.job_health(cursor=cursor)
    assert (answer.ok, codes(answer)) == (False, ["invalid_argument"])


def test_another_tools_cursor_is_refused(make_app):
    database = make_app("sqlite", job(1), job(2))
    cursor = ask(smrt_diag.job_health, database, limit=1)["nextCursor"]
    assert not smrt_diag.schedule_health(db_url=database.url, cursor=cursor).ok


def test_status_narrows_the_list_and_not_the_counts(troubled):
    data = ask(smrt_diag.job_health, troubled, status="running")
    assert problems(data["jobs"]) == [(4, "stuck"), (5, "stuck"), (3, None), (6, None)]
    assert data["summary"]["total"] == 7
    assert ask(smrt_diag.job_health, troubled, status="x' OR '1'='1")["jobs"] == []


def test_a_tenant_narrows_rows_and_counts(troubled):
    data = ask(smrt_diag.job_health, troubled, tenant_id=TENANT.upper())
    assert problems(data["jobs"]) == [(5, "stuck"), (1, None)]
    assert data["summary"]["byStatus"] == {"completed": 1, "running": 1}
    assert (data["summary"]["eventCount"], len(data["workers"])) == (1, 2)
    assert ask(smrt_diag.job_health, troubled, tenant_id="not-a-uuid")["summary"]["total"] == 0


def test_a_pinned_call_does_not_depend_on_other_tenants_rows(troubled):
    tools = (smrt_diag.job_health, smrt_diag.schedule_health, smrt_diag.dispatch_health)

    def answers():
        pinned = {"db_url": troubled.url, "tenant_id": TENANT, "tenant_pinned": True}
        return [tool(**pinned) for tool in (*tools, smrt_diag.recent_changes)]

    before = answers()
    tables = ("jobs", "job_events", "agent_schedules", "dispatch", "dispatch_subscriptions")
    for table in (*tables, "changes"):
        troubled.run(f"DELETE FROM _smrt_{table} WHERE tenant_id = '{OTHER_TENANT}'")
    troubled.run(worker(3, "another", NOW + timedelta(hours=1)))
    assert before == answers()
    jobs = before[0]
    assert (jobs.data["workers"], jobs.data["summary"]["liveWorkers"]) == ([], None)
    assert codes(jobs) == ["tenant_scope_unavailable"]


def test_a_table_without_tenants_shows_a_tenant_nothing(make_app):
    database = make_app("postgres", job(1), "ALTER TABLE _smrt_jobs DROP COLUMN tenant_id CASCADE;")
    answer = smrt_diag.job_health(db_url=database.url, tenant_id=TENANT, tenant_pinned=True)
    assert (answer.data["jobs"], answer.data["summary"]["total"]) == ([], None)
    assert "tenant_scope_unavailable" in codes(answer)


def test_pinning_needs_a_tenant_and_only_the_host_can_set_it():
    assert codes(smrt_diag.job_health(tenant_pinned=True, tenant_id=" ")) == ["invalid_argument"]
    assert codes(smrt_diag.job_health.call({"tenantPinned": False})) == ["invalid_argument"]


TEXT_FORMS = {
    NOON: NOON,
    "2026-03-01 12:00:01": "2026-03-01T12:00:01.000Z",
    "2026-03-01T14:00:02+02:00": "2026-03-01T12:00:02.000Z",
    "2026-03-01 04:00:03.5-08": "2026-03-01T12:00:03.500Z",
    "2026-03-01T12:00:04.123999": "2026-03-01T12:00:04.123Z",
    "2026-03-01T17:45:05.250999+0545": "2026-03-01T12:00:05.250Z",
    "2026-03-02": "2026-03-02T00:00:00.000Z",
}


@pytest.mark.parametrize("sorted_whole", [2000, 0], ids=["sorted", "through the index"])
def test_times_stored_as_text_of_any_form(make_database, engine, monkeypatch, sorted_whole):
    monkeypatch.setattr(listing, "_SORTED_WHOLE", sorted_whole)
    tables = system_tables(engine)
    for kind in ("DATETIME", "TIMESTAMPTZ", "TIMESTAMP"):
        tables = tables.replace(f"run_at               {kind}", "run_at TEXT")
    stored = ["", "soon", *TEXT_FORMS]
    rows = "".join(job(n, run_at=text) for n, text in enumerate(stored))
    listed = pages(smrt_diag.job_health, make_database(engine, tables + rows), "jobs", limit=4)
    times = [row["runAt"] for page in listed for row in page]
    assert times == [*reversed(TEXT_FORMS.values()), None, None]


def test_epoch_numbers_in_sqlite(make_app):
    database = make_app("sqlite", job(1, run_at=1772366400), job(2, run_at=1772366400500))
    times = [row["runAt"] for row in ask(smrt_diag.job_health, database)["jobs"]]
    assert times == ["2026-03-01T12:00:00.500Z", NOON]


@pytest.mark.parametrize(
    ("engine", "old", "new", "stored"),
    [
        ("postgres", "TIMESTAMPTZ", "TIMESTAMP", "2026-03-01 12:00:00"),
        ("duckdb", " TIMESTAMP", " TIMESTAMPTZ", "2026-03-01 14:00:00+02"),
    ],
)
def test_the_other_timestamp_type_and_infinity(make_database, engine, old, new, stored):
    rows = job(1, run_at=stored) + job(2, run_at="-infinity") + job(3, run_at="infinity")
    database = make_database(engine, system_tables(engine).replace(old, new) + rows)
    listed = pages(smrt_diag.job_health, database, "jobs", limit=1)
    times = {row["id"]: row["runAt"] for page in listed for row in page}
    assert times == {uid(1): NOON, uid(2): None, uid(3): None}
