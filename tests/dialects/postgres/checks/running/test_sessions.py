"""Idle and long transactions, and connections. The cases are model-written."""

import smrt_diag
from smrt_diag_postgres.checks import idle_transactions, long_queries
from tests.support.databases import READER, with_parts
from tests.support.outages import MONITOR

ORDINARY = 37  # max_connections, less those reserved for superusers


def test_a_quiet_server_has_facts_and_gauges_and_no_finding(patient):
    diagnosis = patient.diagnosis()
    assert (diagnosis["verdict"], diagnosis["findings"]) == ("healthy", [])
    assert diagnosis["server"]["Role"] == "primary"
    assert diagnosis["server"]["Version"].startswith(f"PostgreSQL {patient.version}")
    gauges = {gauge["label"]: gauge["limit"] for gauge in diagnosis["gauges"]}
    assert gauges["connections"] == ORDINARY
    assert gauges["transaction IDs"] > 2_000_000_000


def test_idle_transactions_are_one_finding_for_each_client(patient, monkeypatch):
    web = [patient.hold("BEGIN; SELECT 'hunter2'", "web") for _ in range(22)]
    cron = patient.hold("BEGIN", "cron")
    patient.hold("SELECT 1", "web")
    patient.hold("BEGIN", "pg_dump")
    assert patient.findings() == []
    monkeypatch.setattr(idle_transactions, "IDLE_SECONDS", 0)
    findings = patient.findings()
    assert [finding["evidence"]["pids"] for finding in findings] == [sorted(web), [cron]]
    assert patient.findings(READER) == []
    assert patient.grants_needed("idle transactions", READER) == ["pg_read_all_stats"]


def test_a_long_query_but_not_a_backup_or_a_wait_for_a_lock(patient, monkeypatch):
    report = patient.hold("SELECT pg_sleep(60), 'hunter2'", "report")
    patient.hold("SELECT pg_sleep(60)", "pg_dump")
    assert patient.findings() == []
    patient.hold("SELECT pg_advisory_lock(1)")
    patient.hold("SELECT pg_advisory_lock(1)")
    monkeypatch.setattr(long_queries, "LONG_SECONDS", 0)
    wait, long = patient.findings()
    assert (wait["code"], long["code"]) == ("postgres_lock_wait", "postgres_long_query")
    assert long["sql"] == [f"SELECT pg_cancel_backend({report})"]


def test_connections_fill_up_until_only_a_superuser_gets_in(patient):
    def leak(number):
        for _ in range(number):
            patient.hold("SELECT 1", "leaky")

    leak(28)
    assert patient.findings() == []
    leak(2)
    finding = patient.only("postgres_connections_high", READER)
    assert finding["evidence"]["clients"][0] == {
        "user": "postgres",
        "application": "leaky",
        "connections": 30,
    }
    leak(ORDINARY - 30)
    refused = smrt_diag.doctor(db_url=with_parts(patient.database.url, username=MONITOR))
    assert not refused.ok
    assert "max_connections" in repr(refused.diagnostics)
    assert "leaky" in patient.only("postgres_connections_full", "postgres")["message"]


def test_the_limits_of_a_role_and_of_the_database(patient):
    patient.role("app", "CONNECTION LIMIT 5")
    patient.role("singleton", "CONNECTION LIMIT 1")
    patient.hold("SELECT 1", user="singleton")
    for _ in range(3):
        patient.hold("SELECT 1", user="app")
    assert patient.findings() == []
    patient.hold("SELECT 1", user="app")
    assert "the role app" in patient.only("postgres_connections_high")["message"]
    ((name,),) = patient.database.rows("SELECT current_database()")
    patient.run("ALTER ROLE app CONNECTION LIMIT -1", f"ALTER DATABASE {name} CONNECTION LIMIT 6")
    assert f"the database {name}" in patient.only("postgres_connections_high")["message"]


def test_a_bare_login_is_given_the_one_grant_that_completes_the_checkup(patient):
    patient.role('"On Call"')
    patient.run("CREATE TABLE orders (id serial PRIMARY KEY); INSERT INTO orders DEFAULT VALUES")
    patient.hold("SELECT 1")
    diagnosis = patient.diagnosis("On Call")
    roles = "pg_monitor, pg_read_all_data" if patient.version >= 14 else "pg_monitor"
    assert (diagnosis["verdict"], diagnosis["grant"]) == (
        "incomplete",
        f'GRANT {roles} TO "On Call"',
    )
    patient.run(diagnosis["grant"])
    diagnosis = patient.diagnosis("On Call")
    assert "grant" not in diagnosis
    assert diagnosis["isComplete"] == (patient.version >= 14)
