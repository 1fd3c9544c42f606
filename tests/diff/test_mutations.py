"""Each kind of change to a database that alters its behaviour is drift."""

from contextlib import closing

import pytest

from tests.support.databases import Database, postgres_database, with_parts
from tests.support.diffs import diff, headlines
from tests.support.files import FIXTURES, outside_fixture

ROLES = """DO $$ BEGIN CREATE ROLE clerk; CREATE ROLE visitor;
    EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END $$;"""
# A later migration of either project, for what neither has by itself.
LATER = """
SET search_path = public;
CREATE TABLE notes (id serial PRIMARY KEY, author text, body text, old text) WITH (fillfactor = 80);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, DROP COLUMN old;
ALTER TABLE notes RESET (autovacuum_enabled);
CREATE POLICY own ON notes TO clerk USING (author = current_user);
CREATE INDEX by_body ON notes (body); DROP INDEX by_body;
CREATE TABLE drafts (id int); DROP TABLE drafts;
GRANT SELECT, UPDATE (body) ON notes TO clerk; GRANT USAGE ON SEQUENCE notes_id_seq TO clerk;
REVOKE ALL ON notes FROM visitor;
CREATE VIEW authors WITH (security_barrier) AS SELECT author FROM notes;
CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM notes;
CREATE FUNCTION purge() RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = public
    AS 'DELETE FROM notes';
REVOKE ALL ON FUNCTION purge() FROM PUBLIC; GRANT EXECUTE ON FUNCTION purge() TO clerk;
REVOKE USAGE ON TYPE mpaa_rating FROM PUBLIC;
CREATE SCHEMA books AUTHORIZATION clerk; GRANT USAGE ON SCHEMA books TO visitor;
ALTER DEFAULT PRIVILEGES IN SCHEMA books GRANT SELECT ON TABLES TO visitor;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
CREATE TABLE books.log (day int, last_update timestamptz) PARTITION BY LIST (day);
CREATE TABLE books.log_1 PARTITION OF books.log FOR VALUES IN (1);
ALTER TABLE books.log OWNER TO clerk;
CREATE TRIGGER stamp BEFORE UPDATE ON books.log FOR EACH ROW EXECUTE FUNCTION last_updated();
CREATE PUBLICATION feed FOR TABLE notes;
"""
MUTATIONS = [
    "GRANT SELECT ON city TO PUBLIC",
    "GRANT SELECT (city) ON city TO PUBLIC",
    "GRANT SELECT ON authors TO PUBLIC",
    "GRANT DELETE ON notes TO clerk",
    "GRANT UPDATE (author) ON notes TO clerk",
    "GRANT SELECT ON notes TO clerk WITH GRANT OPTION",
    "GRANT SELECT ON notes TO visitor",
    "GRANT UPDATE ON SEQUENCE notes_id_seq TO PUBLIC",
    "GRANT EXECUTE ON FUNCTION purge TO PUBLIC",
    "GRANT USAGE ON TYPE mpaa_rating TO PUBLIC",
    "GRANT CREATE ON SCHEMA books TO visitor",
    "REVOKE SELECT ON notes FROM clerk",
    "REVOKE UPDATE (body) ON notes FROM clerk",
    "REVOKE USAGE ON SEQUENCE notes_id_seq FROM clerk",
    "REVOKE EXECUTE ON FUNCTION purge FROM clerk",
    "REVOKE USAGE ON SCHEMA books FROM visitor",
    "REVOKE SELECT ON books.log_1 FROM visitor",
    "ALTER DEFAULT PRIVILEGES IN SCHEMA books REVOKE SELECT ON TABLES FROM visitor",
    "ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO PUBLIC",
    "ALTER SCHEMA books OWNER TO visitor",
    "ALTER TABLE books.log OWNER TO visitor",
    "CREATE POLICY everyone ON notes USING (true)",
    "ALTER POLICY own ON notes TO PUBLIC",
    "ALTER POLICY own ON notes USING (true)",
    "DROP POLICY own ON notes",
    "ALTER TABLE notes DISABLE ROW LEVEL SECURITY",
    "ALTER TABLE notes NO FORCE ROW LEVEL SECURITY",
    "CREATE TRIGGER again BEFORE INSERT ON city FOR EACH ROW EXECUTE FUNCTION last_updated()",
    "CREATE RULE swallow AS ON INSERT TO city DO INSTEAD NOTHING",
    "CREATE FUNCTION last_day(date) RETURNS date LANGUAGE sql AS 'SELECT $1'",
    "ALTER TABLE city DISABLE TRIGGER last_updated",
    "ALTER TABLE city DISABLE TRIGGER ALL; ALTER TABLE city ENABLE TRIGGER USER",
    "ALTER TABLE country DISABLE TRIGGER ALL; ALTER TABLE country ENABLE TRIGGER USER",
    "ALTER TABLE books.log_1 DISABLE TRIGGER stamp",
    "REFRESH MATERIALIZED VIEW totals WITH NO DATA",
    "ALTER TABLE notes ADD COLUMN old text",
    "CREATE INDEX by_body ON notes (body)",
    "CREATE TABLE drafts (id int)",
    "ALTER PUBLICATION feed DROP TABLE notes",
    "ALTER PUBLICATION feed ADD TABLE city",
    "ALTER PUBLICATION feed SET (publish = 'insert')",
    "DROP PUBLICATION feed",
    "ALTER TABLE notes SET (fillfactor = 50)",
    "ALTER TABLE notes SET (autovacuum_enabled = off)",
    "ALTER TABLE notes REPLICA IDENTITY NOTHING",
    "ALTER VIEW authors RESET (security_barrier)",
    "ALTER FUNCTION purge SECURITY INVOKER",
    "ALTER FUNCTION purge RESET search_path",
    "ALTER TABLE city ALTER city DROP NOT NULL",
    "ALTER TABLE city ALTER last_update DROP DEFAULT",
    "ALTER TABLE city ADD CHECK (city <> '')",
    "ALTER TABLE city DROP CONSTRAINT city_country_id_fkey",
    "DROP INDEX idx_fk_country_id",
    "ALTER TYPE mpaa_rating ADD VALUE 'X'",
    "ALTER DOMAIN year DROP CONSTRAINT year_check",
]


def _read(path):
    return path.read_text(encoding="utf-8-sig")


@pytest.mark.slow
@pytest.mark.parametrize("project", ["pagila", "platform"])
def test_each_mutation_is_drift(project, postgres_url, tmp_path):
    if project == "pagila":
        given, script = "", _read(outside_fixture("real/pagila.postgres.sql"))
    else:
        given, script = _read(FIXTURES / "platform.sql"), _read(FIXTURES / "platform-project.sql")
    server, missed = Database("postgres", postgres_url), []
    with postgres_database(postgres_url) as original:
        original.run(ROLES + given).run(script + LATER)
        report = diff(tmp_path, original, script + LATER)
        assert (headlines(report.drift), report.unchecked) == ([], [])
        name = original.rows("SELECT current_database()")[0][0]
        copy = Database("postgres", with_parts(postgres_url, database=f"{name}_copy"))
        with closing(server.connect()) as connection:
            for mutation in MUTATIONS:
                connection.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
                try:
                    if not diff(tmp_path, copy.run(mutation), script + LATER).has_drift:
                        missed.append(mutation)
                finally:
                    connection.execute(f"DROP DATABASE {name}_copy WITH (FORCE)")
    assert missed == []
