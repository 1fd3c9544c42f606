"""Vacuum and what holds it back, wraparound, bloat and statistics. The cases are model-written."""

from contextlib import ExitStack

import psycopg
import pytest

from smrt_diag_postgres.checks import bloat, idle_transactions
from tests.support.databases import READER, Database
from tests.support.outages import Patient, own_server
from tests.support.waiting import wait_until

TABLE = '"Web"."Log Ins"'
HELD = "postgres_vacuum_held_back"
SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"


def fill(patient, options="", rows=12_000):
    patient.run(
        f'CREATE SCHEMA "Web"; CREATE TABLE {TABLE} (id int, seen int) {options};'
        f"INSERT INTO {TABLE} SELECT g, 0 FROM generate_series(1, {rows}) g",
        f"ANALYZE {TABLE}",
    )


def churn(patient, table=TABLE):
    patient.run(f"UPDATE {table} SET seen = 1; UPDATE {table} SET seen = 2")
    wait_until(
        lambda: patient.database.rows("SELECT FROM pg_stat_user_tables WHERE n_dead_tup > 0")
    )


def vacuum(patient):
    patient.run(f"VACUUM {TABLE}")
    wait_until(
        lambda: patient.database.rows("SELECT FROM pg_stat_user_tables WHERE vacuum_count > 0")
    )


def test_dead_rows_hang_under_the_prepared_transaction(patient):
    fill(patient)
    patient.prepare("forgotten", "SELECT pg_current_xact_id()")
    churn(patient)
    vacuum(patient)
    finding = patient.only(HELD, READER)
    assert TABLE in finding["message"]
    assert "ROLLBACK PREPARED 'forgotten'" in finding["nextStep"]
    assert patient.findings(exclude=["Web.*"]) == []


def test_dead_rows_hang_under_the_idle_transaction(patient, monkeypatch):
    fill(patient)
    patient.hold("BEGIN; SELECT 1", "has no snapshot")
    report = patient.hold(SNAPSHOT, "report")
    churn(patient)
    vacuum(patient)
    assert patient.only(HELD)["evidence"]["heldBy"][0]["name"] == report
    assert patient.grants_needed("dead rows", READER) == ["pg_read_all_stats"]
    monkeypatch.setattr(idle_transactions, "IDLE_SECONDS", 0)
    harmless, cause = patient.findings()
    assert (harmless["details"], cause["evidence"]["pid"]) == ([], report)
    assert TABLE in cause["details"][0]


def test_what_began_later_or_holds_only_catalogs_is_not_blamed(patient):
    fill(patient)
    patient.run("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
    patient.afterwards("SELECT pg_drop_replication_slot('feed')")
    vacuum(patient)
    churn(patient)
    patient.hold(SNAPSHOT)
    assert patient.only("postgres_dead_rows")["severity"] == "info"


@pytest.mark.parametrize(
    ("rows", "codes"), [(100, []), (12_000, ["postgres_table_autovacuum_off"])]
)
def test_autovacuum_off_counts_once_dead_rows_pile_up(patient, rows, codes):
    fill(patient, "WITH (autovacuum_enabled = 0)", rows)
    assert patient.findings() == []
    churn(patient)
    findings = patient.findings()
    assert [finding["code"] for finding in findings] == codes
    for finding in findings:
        patient.run(*finding["sql"])
    wait_until(lambda: not patient.findings())


def test_partitions_go_by_their_tables_name(patient):
    patient.run("CREATE TABLE hits (id int, seen int) PARTITION BY HASH (id)")
    for part in (0, 1):
        patient.run(
            f"CREATE TABLE part{part} PARTITION OF hits"
            f" FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
            " WITH (autovacuum_enabled = off)"
        )
    patient.run("INSERT INTO hits SELECT generate_series(1, 14000)", "ANALYZE hits")
    churn(patient, "hits")
    finding = patient.only("postgres_table_autovacuum_off", include=["hits"])
    assert "2 partitions of public.hits" in finding["message"]
    assert patient.findings(exclude=["hits"]) == []


def test_the_servers_autovacuum_off_explains_dead_rows(patient):
    patient.set("autovacuum", "off")
    fill(patient)
    churn(patient)
    assert TABLE in patient.only("postgres_autovacuum_off", READER)["details"][0]


def forget_counts(patient, table):
    counted = f"SELECT FROM pg_stat_user_tables WHERE relid = '{table}'::regclass AND n_tup_ins > 0"
    wait_until(lambda: patient.database.rows(counted))
    patient.run(f"SELECT pg_stat_reset_single_table_counters('{table}'::regclass)")
    wait_until(lambda: not patient.database.rows(counted))


@pytest.mark.parametrize("then", ["SELECT", 'CREATE INDEX ON "Big One" (id)'])
def test_a_large_table_without_statistics(patient, then):
    patient.run(
        'CREATE TABLE "Big One" AS SELECT generate_series(1, 40000) AS id;'
        f"CREATE TABLE small AS SELECT generate_series(1, 100); {then}"
    )
    wait_until(lambda: patient.codes() == ["postgres_not_analysed"])
    forget_counts(patient, '"Big One"')
    finding = patient.only("postgres_no_statistics")
    assert finding["sql"] == ['ANALYZE public."Big One"']
    patient.run(*finding["sql"], "SELECT pg_stat_reset()")
    assert patient.findings() == patient.findings(READER) == []


def test_statistics_that_are_hidden_are_not_missing(patient):
    patient.run(
        "CREATE TABLE big AS SELECT generate_series(1, 40000) AS id;"
        "ALTER TABLE big ENABLE ROW LEVEL SECURITY",
        "ANALYZE big",
    )
    forget_counts(patient, "big")
    assert patient.findings() == []


def test_a_partitioned_table_is_not_analysed_with_its_partitions(patient):
    patient.run(
        "CREATE TABLE hits (id int) PARTITION BY LIST (id);"
        "CREATE TABLE rest PARTITION OF hits DEFAULT;"
        "INSERT INTO hits SELECT generate_series(1, 40000)",
        "ANALYZE rest",
    )
    finding = patient.only("postgres_not_analysed")
    assert finding["sql"] == ["ANALYZE public.hits"]
    patient.run(*finding["sql"])
    assert patient.findings() == []


def test_a_locked_table_is_not_measured(patient):
    patient.run("CREATE TABLE big AS SELECT generate_series(1, 40000) AS id")
    patient.hold("BEGIN; LOCK big")
    assert patient.findings() == []


@pytest.mark.parametrize(
    ("options", "purge", "codes"),
    [
        ("", "id % 50 <> 0", ["postgres_table_bloat"]),
        ("", "id % 2 <> 0", []),
        ("WITH (fillfactor = 20)", "false", []),
        ("", "id > 100", ["postgres_index_bloat"]),  # vacuum cuts the table's end off
    ],
)
def test_bloat(patient, monkeypatch, options, purge, codes):
    monkeypatch.setattr(bloat, "LEAST_BYTES", 256 * 1024)
    patient.run(
        f'CREATE TABLE "Audit Log" (id int PRIMARY KEY, line text, unused text) {options};'
        """INSERT INTO "Audit Log" SELECT g, repeat('x', 100) FROM generate_series(1, 20000) g;"""
        f'DELETE FROM "Audit Log" WHERE {purge}'
    )
    wait_until(lambda: patient.database.rows("SELECT FROM pg_stat_user_tables WHERE n_tup_ins > 0"))
    patient.run('VACUUM ANALYZE "Audit Log"')
    wait_until(lambda: patient.codes() == codes, seconds=5)
    assert patient.findings(READER) == []


@pytest.mark.parametrize(
    ("column", "age", "codes"),
    [
        ("relfrozenxid", 250_000_000, []),
        ("relfrozenxid", 450_000_000, ["postgres_freezing_behind"]),
        ("relfrozenxid", 1_600_000_000, ["postgres_wraparound"]),
        ("relminmxid", 450_000_000, []),
        ("relminmxid", 1_600_000_000, ["postgres_wraparound"]),
    ],
)
def test_an_old_toast_table_goes_by_its_owners_name(patient, column, age, codes):
    patient.run(
        f"""CREATE TABLE "Old One" (body text); UPDATE pg_class SET {column} = '{2**32 - age}'
        WHERE oid = (SELECT reltoastrelid FROM pg_class WHERE relname = 'Old One')"""
    )
    findings = patient.findings(READER)
    assert [finding["code"] for finding in findings] == codes
    assert all(finding["sql"] == ['VACUUM public."Old One"'] for finding in findings)


@pytest.mark.slow
def test_a_real_wraparound_is_one_finding_that_names_the_slot(postgres_binaries, tmp_path):
    with own_server(postgres_binaries) as server, ExitStack() as stack:
        patient = Patient(Database("postgres", server.url), stack)
        patient.run(
            "CREATE TABLE orders (id int)",
            "SELECT pg_create_logical_replication_slot('retired_feed', 'pgoutput')",
        )
        server.run("pg_ctl", "-w", "-m", "fast", "stop")
        segment = 2047  # of the commit log; each holds 2^20 transactions
        server.run("pg_resetwal", "-x", str(segment * 2**20 + 2**19))
        commit_log = server.folder / "data" / "pg_xact"
        (commit_log / f"{segment:04X}").write_bytes(bytes(2**18))
        (commit_log / f"{segment:04X}").chmod(0o666)
        server.start()
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            patient.run("INSERT INTO orders VALUES (1)")
        finding = patient.only("postgres_wraparound", project=tmp_path)
    assert "has run out" in finding["message"]
    assert "retired_feed" in finding["message"]
    assert "pg_drop_replication_slot('retired_feed')" in finding["nextStep"]
    assert "template1" in finding["evidence"]["databases"]
