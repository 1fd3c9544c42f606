"""What only the database has: when it is drift, and when a note."""

import pytest

from tests.support.diffs import compare, diff, headlines

OLD = """
CREATE TABLE kept (a INTEGER, gone INTEGER); CREATE TABLE old (a INTEGER);
CREATE VIEW old_view AS SELECT 1 AS n; CREATE TABLE rebuilt (a INTEGER, lost INTEGER);
CREATE INDEX lost_index ON rebuilt (a); CREATE TABLE aside (a INTEGER, left_out INTEGER);
CREATE TABLE indexed (a INTEGER); CREATE INDEX old_index ON indexed (a);
"""
DROPS = """
ALTER TABLE kept DROP COLUMN gone; DROP TABLE old; DROP VIEW old_view; DROP INDEX old_index;
CREATE TABLE new_rebuilt (a INTEGER); DROP TABLE rebuilt; ALTER TABLE new_rebuilt RENAME TO rebuilt;
ALTER TABLE aside RENAME TO aside_old; CREATE TABLE aside (a INTEGER); DROP TABLE aside_old;
DROP TABLE IF EXISTS from_before;
"""
BY_HAND = "CREATE TABLE from_before (a INTEGER); CREATE TABLE scratch (a INTEGER);"
FUNCTION = "RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"


def test_drops_that_never_ran_are_drift_without_sql(engine, make_database, tmp_path):
    report = diff(tmp_path, make_database(engine, OLD + BY_HAND), OLD + DROPS)
    assert headlines(report.drift) == [
        "column gone of kept is not declared",
        "column left_out of aside is not declared",
        "column lost of rebuilt is not declared",
        "index lost_index of rebuilt is not declared",
        "index old_index of indexed is not declared",
        "table from_before is not declared",
        "table old is not declared",
        "view old_view is not declared",
    ]
    assert (headlines(report.notes), report.steps) == (["table scratch is not declared"], [])


def test_what_is_dropped_and_made_again_is_declared(engine, make_database, tmp_path):
    script = OLD + DROPS + "CREATE TABLE old (b INTEGER); ALTER TABLE kept ADD COLUMN gone INTEGER;"
    assert diff(tmp_path, make_database(engine, script), script).changes == []


def test_a_dropped_column_follows_its_tables_rename(engine, make_database, tmp_path):
    declared = (
        "CREATE TABLE t (a INT, b INT); ALTER TABLE t DROP COLUMN b; ALTER TABLE t RENAME TO u"
    )
    report = diff(tmp_path, make_database(engine, "CREATE TABLE u (a INT, b INT)"), declared)
    assert headlines(report.drift) == ["column b of u is not declared"]


def test_only_the_projects_own_triggers_are_drift(make_database, tmp_path):
    declared = f"CREATE TABLE t (a int, at timestamp); CREATE FUNCTION own() {FUNCTION}"
    live = f"""{declared}
        CREATE EXTENSION moddatetime; CREATE SCHEMA hooks; CREATE FUNCTION hooks.send() {FUNCTION}
        CREATE TRIGGER stamp BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION moddatetime(at);
        CREATE TRIGGER webhook AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION hooks.send();
        CREATE TRIGGER forgotten BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION own();"""
    report = diff(tmp_path, make_database("postgres", live), declared)
    assert headlines(report.drift) == ["trigger forgotten of t is not declared"]
    assert {"stamp", "webhook"} <= {change.name for change in report.notes}


def test_an_undeclared_sqlite_trigger_is_drift(make_database, tmp_path):
    table = "CREATE TABLE t (a INTEGER);"
    trigger = "CREATE TRIGGER skip BEFORE INSERT ON t BEGIN SELECT RAISE(IGNORE); END;"
    report = diff(tmp_path, make_database("sqlite", table + trigger), table)
    assert headlines(report.drift) == ["trigger skip of t is not declared"]


def test_models_leave_policies_and_privileges_to_others(make_database, tmp_path):
    (tmp_path / "models.py").write_text(
        "from sqlalchemy import Column, Integer, MetaData, Table\n"
        "metadata = MetaData()\nTable('t', metadata, Column('a', Integer))\n"
    )
    live = "CREATE TABLE t (a int); CREATE POLICY p ON t USING (true); GRANT ALL ON t TO PUBLIC"
    url = make_database("postgres", live).reader_url
    report = compare(project=tmp_path, db_url=url, schema="models:metadata")
    assert (report.drift, headlines(report.notes)) == (
        [],
        ["policy p of t is not declared", "privilege of PUBLIC is not declared"],
    )


def test_a_dropped_policy_on_a_platforms_table_is_drift(make_database, tmp_path):
    platform = "CREATE SCHEMA storage; CREATE TABLE storage.objects (a int);"
    made = "CREATE TABLE t (); CREATE POLICY open ON storage.objects USING (true);"
    live = make_database("postgres", platform + made + "CREATE POLICY theirs ON storage.objects;")
    report = diff(tmp_path, live, made + "DROP POLICY open ON storage.objects;")
    assert headlines(report.drift) == ["policy open of storage.objects is not declared"]


@pytest.mark.parametrize(
    ("declared", "live", "is_drift"),
    [
        ("(a INT)", "(a BIGINT)", False),
        ("(a VARCHAR(20))", "(a TEXT)", False),
        ("(a)", "(a BLOB)", False),
        ("(a BOOLEAN)", "(a INTEGER)", True),
        ("(a INTEGER PRIMARY KEY)", "(a INT PRIMARY KEY)", True),
        ("(a ANY) STRICT", "(a BLOB) STRICT", True),
    ],
)
def test_sqlite_types_of_one_affinity_are_a_note(declared, live, is_drift, make_database, tmp_path):
    database = make_database("sqlite", f"CREATE TABLE t {live}")
    report = diff(tmp_path, database, f"CREATE TABLE t {declared}")
    assert (report.has_drift, bool(report.changes)) == (is_drift, True)


def test_a_repeated_foreign_key_is_a_note_on_either_side(make_database, tmp_path):
    once = "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (p int REFERENCES p);"
    twice = once + "ALTER TABLE c ADD CONSTRAINT again FOREIGN KEY (p) REFERENCES p;"
    for live, declared in ((once, twice), (twice, once)):
        report = diff(tmp_path, make_database("postgres", live), declared)
        assert (report.drift, [change.name for change in report.notes]) == ([], ["again"])
