"""SQLite's health checks."""

import os

from smrt_diag.dialect import Limits
from smrt_diag_sqlite.checks.large_log import WAL_LIMIT
from tests.support.health import engine_checks
from tests.support.sqlite_diffs import HOT_JOURNAL, running_app


def checked(database, limits=None):
    with database.session(limits=limits) as session:
        findings, unchecked = engine_checks(session)
    return [(finding.code.name, finding.evidence) for finding in findings], unchecked


def test_a_sound_database(make_database):
    script = """
        CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE "1" (p_id REFERENCES p);
        INSERT INTO p VALUES (1); INSERT INTO "1" VALUES (1), (NULL);
        CREATE VIEW v AS SELECT * FROM p; CREATE VIRTUAL TABLE f USING fts5(a);
    """
    assert checked(make_database("sqlite", script)) == ([], {})


def test_orphans_are_counted_and_a_bad_key_stops_only_its_own_check(make_database):
    script = """
        CREATE TABLE p (id TEXT PRIMARY KEY, plain);
        CREATE TABLE bad (a REFERENCES p (plain));
        CREATE TABLE c (p_id REFERENCES p); INSERT INTO c VALUES ('private'), ('value'), (NULL);
    """
    findings, unchecked = checked(make_database("sqlite", script))
    evidence = {"table": "c", "columns": "p_id", "parent": "p", "rows": 2}
    assert findings == [("sqlite_foreign_key_violation", evidence)]
    assert "need a unique index" in unchecked.pop("foreign keys of bad")
    assert unchecked == {}


def test_a_damaged_page_is_tied_to_its_table(make_database):
    database = make_database("sqlite", "CREATE TABLE fine (a); CREATE TABLE t AS SELECT 1 AS a")
    database.path.write_bytes(database.path.read_bytes()[:-4096] + b"\xff" * 4096)
    findings, unchecked = checked(database)
    assert [(code, evidence["table"]) for code, evidence in findings] == [("sqlite_integrity", "t")]
    assert unchecked == {}


def test_an_index_that_disagrees_with_its_table(make_database):
    script = """
        CREATE TABLE t (a, b); CREATE INDEX i ON t (a); INSERT INTO t VALUES ('private', 'value');
        PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = 'CREATE INDEX i ON t (b)' WHERE name = 'i';
    """
    evidence = {"table": "t", "problems": ["row 1 missing from index i"]}
    assert checked(make_database("sqlite", script)) == ([("sqlite_integrity", evidence)], {})


def test_objects_that_cannot_be_read_are_reported_one_by_one(make_database):
    database = make_database("sqlite")
    app = database.connect()
    app.create_collation("app_order", lambda a, b: 0)
    app.executescript("""
        CREATE TABLE sorted (a COLLATE app_order UNIQUE); INSERT INTO sorted VALUES ('x');
        CREATE VIEW stale AS SELECT * FROM gone; PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master
        VALUES ('table', 'e', 'e', 0, 'CREATE VIRTUAL TABLE e USING vec0(a)');
    """)
    app.close()
    findings, unchecked = checked(database)
    assert findings == [("sqlite_broken_view", {"view": "stale"})]
    assert set(unchecked) == {"definition of e", "integrity of sorted"}
    assert all("only the app has it" in reason for reason in unchecked.values())


def test_an_interrupted_transaction(make_database):
    database = make_database("sqlite")
    with running_app(database, HOT_JOURNAL) as app:
        app.crash()
    finding = "sqlite_interrupted_transaction", {"journal": "app.db-journal"}
    assert checked(database) == ([finding], {})


def test_an_oversized_wal(make_database):
    database = make_database("sqlite", "PRAGMA journal_mode = WAL")
    with running_app(database, "CREATE TABLE t (a)"):
        os.truncate(f"{database.path}-wal", WAL_LIMIT + 1)
        findings, _ = checked(database)
    assert findings == [
        ("sqlite_wal_oversized", {"walBytes": WAL_LIMIT + 1, "databaseBytes": 4096})
    ]


def test_what_the_time_limit_cuts_off_is_listed(make_database):
    database = make_database("sqlite", "".join(f"CREATE TABLE t{n} (a);" for n in range(5)))
    findings, unchecked = checked(database, Limits(statement=1e-9))
    assert (findings, list(unchecked)) == ([], ["integrity of sqlite_master, t0, t1 and 3 more"])
    assert all("--timeout" in reason for reason in unchecked.values())
