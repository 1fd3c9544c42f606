"""Reading the catalog beside other sessions, and at size."""

import threading
import time

from smrt_diag.dialect import Limits
from smrt_diag.model import Name
from tests.support.postgres_model import diff, findings

SCHEMA = """
CREATE TABLE busy (
  id serial PRIMARY KEY, n int CHECK (n > 0), twice int GENERATED ALWAYS AS (n * 2) STORED
);
CREATE INDEX ON busy (abs(n)) WHERE n > 1;
CREATE TABLE heir () INHERITS (busy);
CREATE TABLE calm (id int REFERENCES busy, note text DEFAULT 'x');
CREATE VIEW over_busy AS SELECT n FROM busy;
CREATE VIEW over_calm AS SELECT note FROM calm;
CREATE POLICY peeks ON calm USING (id IN (SELECT id FROM busy));
CREATE TRIGGER quiet BEFORE UPDATE ON busy FOR EACH ROW WHEN (new.n > 0)
  EXECUTE FUNCTION suppress_redundant_updates_trigger();
"""
BLOCKED = {
    "table busy",
    "table heir",
    "view over_busy",
    "policy peeks",
    "trigger quiet",
    "sequence busy_id_seq",
}


def test_a_locked_table_is_unchecked_and_the_rest_is_compared(build, tmp_path):
    database = build(SCHEMA + "ALTER TABLE calm ALTER note SET DEFAULT 'y'")
    with database.connect() as migration:
        migration.execute("SET application_name = deploy; BEGIN; LOCK ONLY busy /* private */")
        report = diff(tmp_path, database, SCHEMA)
        pid = migration.info.backend_pid
    assert [(change.name, change.aspect) for change in report.changes] == [("note", "default")]
    assert {gap.object for gap in report.unchecked} == BLOCKED
    assert {gap.reason for gap in report.unchecked} == {
        f"process {pid} (deploy) holds an ACCESS EXCLUSIVE lock on busy; "
        "run again when it has finished"
    }


def test_a_queued_lock_is_not_waited_behind(build):
    database = build(SCHEMA)
    with database.connect() as reader, database.connect() as migration:
        reader.execute("BEGIN; SELECT FROM busy")
        waiting = threading.Thread(target=migration.execute, args=["BEGIN; LOCK ONLY busy; END"])
        waiting.start()
        try:
            while not reader.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount:
                time.sleep(0.01)
            with database.session(reader=True, limits=Limits(lock=5)) as session:
                schema = session.read_schema()
        finally:
            reader.execute("ROLLBACK")
            waiting.join()
    assert {gap.object for gap in schema.unchecked} == BLOCKED
    assert all("waits for an ACCESS EXCLUSIVE lock" in gap.reason for gap in schema.unchecked)
    assert list(schema.tables) == [Name("public", "calm")]


def test_no_lock_is_kept_on_what_was_read(build):
    database = build(SCHEMA)
    with database.session(reader=True) as session:
        assert len(session.read_schema().tables) == 3
        database.run("BEGIN; LOCK busy, calm, over_busy, over_calm NOWAIT; END")


def test_the_number_of_queries_does_not_grow_with_the_tables(build):
    database, counts = build(SCHEMA), []
    for more in ("", "".join(f"CREATE TABLE t{n} (LIKE busy INCLUDING ALL);" for n in range(30))):
        with database.run(more).session(reader=True) as session:
            queries, fetch = [], session.fetch
            session.fetch = lambda *a, queries=queries, fetch=fetch: queries.append(a) or fetch(*a)
            session.read_schema()
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_body_with_windows_line_ends_equals_the_file(make_database, tmp_path):
    script = "CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$\nSELECT 'a\nb'\n$$"
    database = make_database("postgres", script.replace("\n", "\r\n"))
    assert findings(diff(tmp_path, database, script)) == []


def test_a_view_that_is_being_refreshed_keeps_its_indexes_out_of_the_drift(build, tmp_path):
    script = "CREATE MATERIALIZED VIEW m AS SELECT 1 AS a; CREATE INDEX ON m (a)"
    database = build(script)
    with database.connect() as refresher:
        refresher.execute("BEGIN; REFRESH MATERIALIZED VIEW m")
        report = diff(tmp_path, database, script)
    assert report.changes == []
    assert [gap.object for gap in report.unchecked] == ["materialized view m", "indexes of m"]


def test_what_is_dropped_after_the_snapshot_is_unchecked(build):
    database = build(SCHEMA)
    with database.session(reader=True) as session:
        database.run("ALTER TABLE busy DROP n CASCADE")
        schema = session.read_schema()
    assert list(schema.tables) == [Name("public", "calm")]
    assert "table busy" in {gap.object for gap in schema.unchecked}
    assert all("while it was being read" in gap.reason for gap in schema.unchecked)
