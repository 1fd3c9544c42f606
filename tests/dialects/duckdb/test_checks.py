"""DuckDB's own health checks."""

from smrt_diag_duckdb.checks import large_log
from tests.support.duckdb_diffs import running_app
from tests.support.health import engine_checks

TABLE = "CREATE SEQUENCE {0} {1}; CREATE TABLE {0}s (id {2} DEFAULT nextval('{0}'));"


def findings(database):
    with database.session() as session:
        found, unchecked = engine_checks(session)
    assert unchecked == {}
    return [(finding.code.name, finding.evidence) for finding in found]


def test_healthy_sequences_give_no_finding(make_database):
    script = (
        TABLE.format("used", "", "INT PRIMARY KEY")
        + TABLE.format("wheel", "START 10 MAXVALUE 10 CYCLE", "INT")
        + TABLE.format("loose", "", "INT")
        + TABLE.format("odd", "INCREMENT 2", "INT UNIQUE")
        + TABLE.format("down", "INCREMENT -1", "SMALLINT UNIQUE")
        + "INSERT INTO looses VALUES (7); INSERT INTO odds VALUES (8);"
    )
    database = make_database("duckdb", script)
    with running_app(database.path) as app:
        app("INSERT INTO useds VALUES (DEFAULT), (DEFAULT); INSERT INTO downs VALUES (DEFAULT)")
        assert findings(database) == []


def test_a_sequence_behind_its_key_is_found(make_database):
    script = TABLE.format("note", "", "INT PRIMARY KEY") + "INSERT INTO notes VALUES (1), (9)"
    evidence = {"sequence": "note", "table": "notes", "column": "id", "rows": 2}
    assert findings(make_database("duckdb", script)) == [("duckdb_sequence_behind", evidence)]


def test_a_sequence_near_its_own_or_its_columns_limit_is_found(make_database):
    script = TABLE.format("day", "START 32000", "SMALLINT") + TABLE.format(
        "seat", "MAXVALUE 3", "INT"
    )
    database = make_database("duckdb", f"{script} SELECT nextval('seat') FROM range(3)")
    assert findings(database) == [
        ("duckdb_sequence_near_limit", {"sequence": "day", "valuesLeft": 768, "limit": 32767}),
        ("duckdb_sequence_near_limit", {"sequence": "seat", "valuesLeft": 0, "limit": 3}),
    ]


def test_a_large_log_is_found(make_database, monkeypatch):
    monkeypatch.setattr(large_log, "LOG_LIMIT", 1000)
    database = make_database("duckdb", "CREATE TABLE t (a INT)")
    with running_app(database.path) as app:
        app("INSERT INTO t FROM range(1000)")
        assert [code for code, _ in findings(database)] == ["duckdb_large_wal"]
