from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from smrt_diag.dialect import Limits
from smrt_diag_postgres.checks import idle_transactions, invalid_indexes, lock_waits, sequences
from tests.support.databases import READER
from tests.support.health import engine_checks
from tests.support.waiting import wait_until

WAITING = (
    "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
)


def run_checks(database, **options):
    with database.session(**options) as session:
        findings, unchecked = engine_checks(session)
    assert "hunter2" not in repr((findings, unchecked))
    return [(finding.code, finding.evidence) for finding in findings], unchecked


def test_a_healthy_database_has_no_findings(database):
    database.run(
        """
        CREATE TABLE a (id serial, doubled int GENERATED ALWAYS AS (id * 2) STORED);
        CREATE TABLE "B b" ("I d" bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
        INSERT INTO a DEFAULT VALUES; INSERT INTO "B b" DEFAULT VALUES;
        CREATE SEQUENCE wraps MAXVALUE 3 CYCLE; SELECT setval('wraps', 3);
        CREATE SEQUENCE down INCREMENT -1;
        CREATE TABLE c (id int DEFAULT nextval('down'), big int DEFAULT nextval('a_id_seq') * 100);
        INSERT INTO c DEFAULT VALUES; INSERT INTO c (id) VALUES (5);
        """
    )
    assert run_checks(database) == ([], {})


@pytest.mark.parametrize("reader", [False, True])
def test_a_queue_of_lock_waits_names_its_head(database, reader):
    with ExitStack() as stack:
        holder, writer, migration = (stack.enter_context(database.connect()) for _ in range(3))
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(holder.execute, "ROLLBACK")
        holder.execute("BEGIN; UPDATE jobs SET secret = 'hunter2'")
        pool.submit(writer.execute, "DELETE FROM jobs WHERE secret = 'hunter2'")
        wait_until(lambda: len(database.rows(WAITING)) == 1)
        pool.submit(migration.execute, "ALTER TABLE jobs ADD note text")
        wait_until(lambda: len(database.rows(WAITING)) == 2)
        ((code, evidence),), _ = run_checks(database, reader=reader)
        assert code is lock_waits.LOCK_WAIT
        assert evidence["blockerPid"] == holder.info.backend_pid
        assert evidence["blockerState"] == (None if reader else "idle in transaction")
        assert evidence["waitingPids"] == sorted(c.info.backend_pid for c in (writer, migration))
        assert evidence["tables"] == ["public.jobs"]


def test_an_idle_transaction_is_found_or_said_to_be_hidden(database, monkeypatch):
    with database.connect() as idle:
        idle.execute("BEGIN; SELECT 'hunter2'")
        assert run_checks(database) == ([], {})
        monkeypatch.setattr(idle_transactions, "IDLE_SECONDS", 0)
        ((code, evidence),), _ = run_checks(database)
        assert (code, evidence["pid"]) == (
            idle_transactions.IDLE_TRANSACTION,
            idle.info.backend_pid,
        )
        findings, unchecked = run_checks(database, reader=True)
    assert findings == []
    assert "pg_read_all_stats" in unchecked["idle transactions"]


def test_a_failed_concurrent_build_is_an_invalid_index(database):
    with pytest.raises(psycopg.errors.UniqueViolation):
        database.run("CREATE UNIQUE INDEX CONCURRENTLY by_size ON jobs (length(secret))")
    evidence = {"index": "public.by_size", "table": "public.jobs", "unique": True}
    assert run_checks(database, reader=True)[0] == [(invalid_indexes.INVALID_INDEX, evidence)]


@pytest.mark.parametrize("reader", [False, True])
def test_an_index_that_is_being_built_is_not_invalid(database, reader):
    with database.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute("BEGIN; DELETE FROM jobs")
        pool.submit(database.run, "CREATE INDEX CONCURRENTLY by_secret ON jobs (secret)")
        try:
            wait_until(lambda: database.rows(WAITING))
            findings, _ = run_checks(database, reader=reader)
        finally:
            writer.execute("ROLLBACK")
    assert [code for code, _ in findings] == [lock_waits.LOCK_WAIT]


@pytest.mark.parametrize(
    ("sequence", "column", "last", "code", "limit", "left"),
    [
        ("AS integer", "bigint", 2_000_000_000, sequences.NEAR_LIMIT, 2**31 - 1, 147_483_647),
        ("", "smallint", 32_000, sequences.NEAR_LIMIT, 32_767, 767),
        ("", "integer", 2**31 + 5, sequences.EXHAUSTED, 2**31 - 1, 0),
        ("", "bigint", 2**63 - 1, sequences.EXHAUSTED, 2**63 - 1, 0),
        ("INCREMENT -10 MINVALUE -1000", "integer", -900, sequences.NEAR_LIMIT, -1000, 10),
    ],
)
def test_a_sequence_near_its_own_or_its_columns_limit(
    database, sequence, column, last, code, limit, left
):
    database.run(
        f"CREATE SEQUENCE s {sequence}; CREATE TABLE t (id {column} DEFAULT nextval('s'));"
        f"SELECT setval('s', {last})"
    )
    names = {"sequence": "public.s", "table": "public.t", "column": "id"}
    assert run_checks(database) == ([(code, {**names, "limit": limit, "valuesLeft": left})], {})


@pytest.mark.parametrize(
    ("change", "behind"),
    [
        ("SELECT 1", [7]),
        ("SELECT setval('t_id_seq', 7, false)", [1]),
        ("SELECT setval('t_id_seq', 7)", []),
        ("ALTER TABLE t ALTER id RESTART WITH 8", []),
    ],
)
def test_a_sequence_behind_its_column(database, change, behind):
    database.run(
        f"CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY);"
        f"INSERT INTO t VALUES (7); {change}"
    )
    findings, _ = run_checks(database)
    assert [(code, e["behindBy"]) for code, e in findings] == [
        (sequences.BEHIND, n) for n in behind
    ]


@pytest.mark.parametrize(
    ("grants", "remedy"),
    [
        ("SELECT 1", "cannot read them; grant it SELECT"),
        ("GRANT USAGE ON t_id_seq TO {0}", "cannot read the columns"),
        (
            "GRANT SELECT ON t, t_id_seq TO {0}; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
            "BYPASSRLS",
        ),
    ],
)
def test_what_a_role_cannot_see_is_unchecked(database, grants, remedy):
    database.run("CREATE TABLE t (id serial); INSERT INTO t VALUES (DEFAULT), (7)")
    findings, unchecked = run_checks(database.run(grants.format(READER)), reader=True)
    assert findings == []
    assert remedy in unchecked["sequences: public.t_id_seq"]


def test_a_locked_table_does_not_hide_the_others(database):
    database.run(
        "CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id serial PRIMARY KEY);"
        "INSERT INTO b VALUES (7)"
    )
    with database.connect() as migration:
        migration.execute("BEGIN; LOCK a")
        findings, unchecked = run_checks(database, limits=Limits(lock=0.05))
        assert f"process {migration.info.backend_pid}" in unchecked["sequences: public.a_id_seq"]
    assert [evidence["table"] for _, evidence in findings] == ["public.b"]


def test_all_scans_share_one_time_limit(database):
    database.run(";".join(f"CREATE TABLE t{i} (id serial)" for i in range(5)))
    with database.connect() as migration:
        migration.execute("BEGIN; LOCK t0")
        _, unchecked = run_checks(database, limits=Limits(statement=1, lock=60))
    subject = "sequences: public.t0_id_seq, public.t1_id_seq, public.t2_id_seq and 2 more"
    assert unchecked == {subject: "the time limit was reached; raise --timeout"}
