import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from sqlalchemy import make_url

from smrt_diag.dialect import Limits, StoredTable
from smrt_diag.errors import CancelledError, ReadError
from smrt_diag.model import Name
from smrt_diag.system.cancel import Cancellation
from smrt_diag_postgres.session import transaction
from tests.support.databases import READER, Database
from tests.support.files import ROOT
from tests.support.postgres import throwaway_server
from tests.support.postgres_model import server_version
from tests.support.waiting import wait_until

SLEEPERS = (
    "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
)
OUR_STATE = """
    SELECT state, backend_xmin FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND backend_type = 'client backend'
"""


def failure_of(session, select, *parameters):
    with pytest.raises(ReadError) as caught:
        session.fetch(select, parameters)
    assert caught.value.__cause__ is None
    assert caught.value.__context__ is None
    assert "\n" not in str(caught.value)
    return caught.value


def set_for_database(database, setting):
    database.run(f"ALTER DATABASE {make_url(database.url).database} SET {setting}")


@pytest.mark.parametrize(
    "write",
    [
        "DELETE FROM public.jobs",
        "CREATE TABLE public.more ()",
        "SELECT nextval('public.numbers')",
        "SELECT * FROM public.jobs FOR UPDATE",
        "COMMIT; DELETE FROM public.jobs",
    ],
)
def test_the_server_refuses_writes(database, write):
    database.run("CREATE SEQUENCE numbers")
    with database.session() as session:
        failure_of(session, write)
        assert session.fetch("SELECT count(*) FROM public.jobs") == [(3,)]
    assert database.rows("SELECT is_called, to_regclass('more') FROM numbers") == [(False, None)]


def test_nothing_runs_once_the_transaction_has_ended(database):
    with database.session() as session:
        failure_of(session, "COMMIT")
        assert failure_of(session, "DELETE FROM public.jobs").reason == "connection-lost"
    assert database.rows("SELECT count(*) FROM jobs") == [(3,)]


def test_reads_in_a_row_see_one_snapshot_and_keep_no_lock(database, monkeypatch):
    monkeypatch.setattr(transaction, "IDLE_SECONDS", 60)
    with database.session() as session:
        assert session.fetch("SELECT count(*) FROM public.jobs") == [(3,)]
        database.run("DELETE FROM jobs; SET lock_timeout = '5s'; ALTER TABLE jobs ADD note text")
        assert session.fetch("SELECT count(*) FROM public.jobs") == [(3,)]


def test_no_transaction_is_left_idle(database):
    with database.session() as session:
        wait_until(lambda: database.rows(OUR_STATE) == [("idle", None)])
        assert session.fetch("SHOW transaction_read_only") == [("on",)]
        session.read_schema()
        assert database.rows(OUR_STATE) == [("idle", None)]
        failure_of(session, "DELETE FROM public.jobs")


def test_a_connection_closed_between_transactions_is_made_anew(database):
    with database.session() as session:
        [(pid,)] = session.fetch("SELECT pg_backend_pid()")
        session.read_schema()
        database.run(f"SELECT pg_terminate_backend({pid})")  # as idle_session_timeout would
        wait_until(lambda: database.rows(OUR_STATE) == [])
        assert session.fetch("SHOW transaction_read_only") == [("on",)]


def test_placeholders_are_processed_only_with_parameters(database):
    with database.session() as session:
        assert session.fetch("SELECT '100%s $1'") == [("100%s $1",)]
        assert session.fetch("SELECT %s, '100%%'", ["a'; --"]) == [("a'; --", "100%")]


def test_values_come_out_alike_whatever_the_database_sets(database):
    for setting in (
        "TimeZone = 'Asia/Tokyo'",
        "DateStyle = 'German'",
        "IntervalStyle = sql_standard",
        "extra_float_digits = -5",
        "standard_conforming_strings = off",
        "client_encoding = LATIN1",
        "quote_all_identifiers = on",
    ):
        set_for_database(database, setting)
    with database.session() as session:
        assert session.fetch(
            r"SELECT to_timestamp(0)::text, interval '1 day'::text, pi()::text, '\n', '表',"
            " quote_ident('a')"
        ) == [("1970-01-01 00:00:00+00", "1 day", "3.141592653589793", r"\n", "表", "a")]


def test_the_search_path_is_the_apps_but_shadows_no_catalog(database):
    database.run(
        f'CREATE SCHEMA "My, ""App"""; CREATE SCHEMA {READER}; CREATE TABLE public.pg_class ()'
    )
    set_for_database(database, 'search_path = "$user", gone, "My, ""App""", PUBLIC, pg_catalog')
    with database.session(reader=True) as session:
        assert session.search_path == (READER, 'My, "App"', "public")
        assert session.fetch("SELECT count(*) > 0 FROM pg_class") == [(True,)]


def test_tables_are_found_along_the_path_with_their_denied_columns(database):
    database.run(
        f"""
        CREATE SCHEMA app; CREATE SCHEMA other;
        CREATE TABLE app.jobs (id bigint); GRANT SELECT ON app.jobs TO {READER};
        CREATE TABLE events (id int, gone int, "Body" varchar(9)); ALTER TABLE events DROP gone;
        GRANT SELECT (id) ON events TO {READER};
        CREATE TABLE other.elsewhere (id int);
        """
    )
    set_for_database(database, "search_path = app, public")
    with database.session(reader=True) as session:
        found = session.find_tables(["jobs", "events", "elsewhere", "absent"])
    assert found == {
        "jobs": StoredTable(Name("app", "jobs"), {"id": "bigint"}, frozenset({"id"})),
        "events": StoredTable(
            Name("public", "events"),
            {"id": "integer", "Body": "character varying(9)"},
            frozenset({"Body"}),
        ),
    }


def test_a_missing_grant_and_row_security_each_have_their_reason(database):
    database.run(
        "CREATE TABLE private (); ALTER TABLE jobs ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY first ON jobs USING (id = 1)"
    )
    with database.session(reader=True) as session:
        denied = failure_of(session, "SELECT FROM public.private")
        filtered = failure_of(session, "SELECT count(*) FROM public.jobs")
    assert (denied.reason, str(denied)) == ("no-grant", "permission denied for table private")
    assert filtered.reason == "row-security"
    assert "BYPASSRLS" in str(filtered)


def test_an_error_quotes_no_row_value(database):
    with database.session() as session:
        failure = failure_of(session, "SELECT secret::int FROM public.jobs")
    assert str(failure) == (
        "PostgreSQL refused the query: invalid text representation (SQLSTATE 22P02)"
    )


def test_a_lock_is_reported_with_its_blocker(database):
    database.run("CREATE TABLE another ()")
    with database.connect() as bystander, database.connect() as migration:
        bystander.execute("BEGIN; LOCK another")
        migration.execute("BEGIN; LOCK jobs")
        with database.session(reader=True, limits=Limits(lock=0.05)) as session:
            failure = failure_of(session, "SELECT FROM public.jobs")
        assert failure.reason == "locked"
        assert f"process {migration.info.backend_pid} holds an exclusive lock on jobs" in str(
            failure
        )


def test_a_query_past_its_time_limit_is_stopped(database):
    with database.session() as session:
        with pytest.raises(ReadError, match=r"time limit 0\.05 s") as caught:
            session.fetch("SELECT pg_sleep(60)", seconds=0.05)
        assert caught.value.reason == "timeout"
        assert session.fetch("SHOW statement_timeout") == [("10s",)]


def sleep_in(database):
    with database.session(limits=Limits(statement=120)) as session:
        session.fetch("SELECT pg_sleep(100)")


def test_cancelling_stops_the_query(database):
    cancellation = Cancellation()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(cancellation.run, lambda: sleep_in(database))
        wait_until(lambda: database.rows(SLEEPERS))
        cancellation.cancel()
        assert isinstance(call.exception(30), CancelledError)
    assert database.rows(SLEEPERS) == []


def test_ctrl_c_stops_the_query(database):
    script = (
        "import signal, sys, psycopg.conninfo, smrt_diag.dialect as d\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "parameters = psycopg.conninfo.conninfo_to_dict(sys.argv[1])\n"
        "target = d.Target('postgres', '', parameters=parameters)\n"
        "try:\n"
        "    with d.load_dialect('postgres').open(target, d.Limits(statement=120)) as session:\n"
        "        session.fetch('SELECT pg_sleep(100)')\n"
        "except KeyboardInterrupt:\n"
        "    sys.exit(130)\n"
    )
    command = [sys.executable, "-c", script, database.url]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE) as process:
        wait_until(lambda: database.rows(SLEEPERS))
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")
    assert database.rows(SLEEPERS) == []


def test_a_server_killed_in_mid_call_is_a_lost_connection(postgres_binaries):
    with ThreadPoolExecutor() as pool, throwaway_server(postgres_binaries) as server:
        database = Database("postgres", server.url)
        call = pool.submit(sleep_in, database)
        wait_until(lambda: database.rows(SLEEPERS))
        server.stop()
        failure = call.exception(30)
    assert (failure.reason, failure.__context__) == ("connection-lost", None)


@pytest.mark.parametrize(
    ("definition", "is_refused"),
    [
        ("CREATE INDEX ON t (a) WHERE a > boom(1)", True),
        ("CREATE INDEX ON child ((a + boom(abs(1))))", True),
        ("CREATE STATISTICS s ON (a + boom(1)), a FROM t", True),
        ("CREATE INDEX ON t (inlined(a))", True),
        ("CREATE STATISTICS s ON inlined(a), a FROM t", True),
        ("CREATE INDEX ON t (boom(coalesce(1, a)))", True),
        (
            """DROP TABLE t CASCADE; CREATE TABLE top (a int) PARTITION BY LIST (inlined(a));
            CREATE TABLE t PARTITION OF top FOR VALUES IN (1) PARTITION BY LIST (a);
            CREATE TABLE rest PARTITION OF t DEFAULT""",
            True,
        ),
        ("CREATE EXTENSION citext; CREATE INDEX ON t (a) WHERE a::text::citext = 'a'", False),
        ("CREATE INDEX ON t (abs(a + 1)) WHERE a > abs(1)", False),
        ("ALTER TABLE t ADD CHECK (a > boom(1))", False),
    ],
)
def test_a_table_is_not_read_if_the_planner_would_call_a_function(
    definition, is_refused, make_database, postgres_url
):
    if "CREATE STATISTICS" in definition and server_version(postgres_url) < 14:
        pytest.skip("statistics on expressions came with PostgreSQL 14")
    boom = "CREATE OR REPLACE FUNCTION boom(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS"
    database = make_database(
        "postgres",
        f"""{boom} 'BEGIN RETURN 1; END';
        CREATE FUNCTION inlined(int) RETURNS int IMMUTABLE LANGUAGE sql
            AS 'SELECT $1 + public.boom(1)';
        CREATE TABLE t (a int); CREATE TABLE child () INHERITS (t); {definition};
        {boom} 'BEGIN RAISE division_by_zero; END'""",
    )
    with database.session() as session:
        assert bool(session.scan_refusal(Name("public", "t"))) is is_refused
        with pytest.raises(ReadError, match="division") if is_refused else nullcontext():
            session.fetch("SELECT count(*) FROM public.t WHERE a IS NULL")
        session.find_tables(["t"])
        with pytest.raises(ReadError, match="planning") if is_refused else nullcontext():
            session.fetch('SELECT count(*) FROM "public"."t"')
