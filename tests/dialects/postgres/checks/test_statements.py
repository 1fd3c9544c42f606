"""What is made of pg_stat_statements, which needs a server that has loaded it."""

import time

import pytest

from smrt_diag_postgres.checks import costly_statements, missing_indexes
from smrt_diag_postgres.checks.statement_reader import without_values
from tests.support.databases import Database, create_reader
from tests.support.postgres import throwaway_server
from tests.support.schema_checks import check_schema, gaps

SETUP = """
CREATE SCHEMA ext; CREATE EXTENSION pg_stat_statements SCHEMA ext; CREATE SCHEMA "Shop";
CREATE TABLE "Shop".visits AS
    SELECT g AS id, g AS "Site", g AS day, true AS flag, 'x' AS note
    FROM generate_series(1, 25000) g;
ALTER TABLE "Shop".visits ADD PRIMARY KEY (id); CREATE TABLE sites AS SELECT 1 AS id; ANALYZE
"""
FREQUENT = (
    """SELECT v.id /* hunter2 */ FROM sites s JOIN "Shop".visits v ON v.id > s.id
       WHERE v.day > 0 AND v."Site" = 7 AND note <> 'hunter2' AND s.id = 1""",
    # None of these wants an index.
    'SELECT id FROM "Shop".visits WHERE day > 0',
    'SELECT count(*) FROM "Shop".visits WHERE flag = true',
    'SELECT count(*) FROM "Shop".visits WHERE id > 0 AND day = id',
    """SELECT id FROM "Shop".visits WHERE day = 1 OR note = 'hunter2'""",
)


@pytest.fixture(scope="module")
def busy(postgres_binaries):
    with throwaway_server(postgres_binaries) as server:
        database = Database("postgres", server.url)
        database.run("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
        server.stop()
        server.start()
        create_reader(server.url)
        with database.run(SETUP).connect() as app:
            for select in FREQUENT * 20:
                app.execute(select)
            app.execute("SELECT pg_sleep(1), 'hunter2' AS \"hunter2@example.com\" FROM sites")
            app.execute("DO $$BEGIN PERFORM pg_sleep(1), 'hunter2' FROM sites; END$$")
        time.sleep(0.6)  # before version 15, the counters come through another process
        yield database


def test_the_columns_that_want_an_index_and_the_costliest_statements(busy):
    findings = {finding.code: finding for finding in check_schema(busy).ranked()}
    assert findings.keys() == {missing_indexes.WANTED, costly_statements.COSTLY}
    wanted = findings[missing_indexes.WANTED]
    assert wanted.sql == ['CREATE INDEX CONCURRENTLY ON "Shop".visits ("Site", day)']
    texts = [item["statement"] for item in findings[costly_statements.COSTLY].evidence["items"]]
    assert "SELECT pg_sleep($1), $2 AS ? FROM sites" in texts
    assert all(text.startswith("SELECT") for text in texts)
    busy.run(wanted.sql[0])
    assert missing_indexes.WANTED not in {finding.code for finding in check_schema(busy).ranked()}


def test_a_bare_login_is_told_what_it_needs(busy):
    assert "pg_monitor" in gaps(check_schema(busy, reader=True))["costly statements"]


def test_the_extension_without_its_library_is_no_failure(database):
    outcomes = check_schema(database.run("CREATE EXTENSION pg_stat_statements")).outcomes
    assert outcomes[-1].status == "not-applicable"


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        (
            "SELECT 'a''b', 1.5e-3, .5, 0x1F,\n x'FF', $1 FROM t1",
            "SELECT ?, ?, ?, ?, ?, $1 FROM t1",
        ),
        ("SELECT $é$ a $$ b $é$, $$c$$, U&'d', a$b$ FROM t", "SELECT ?, ?, ?, a$b$ FROM t"),
        ("/* a /* b */ c */ SELECT/* d */x, '*/ e' -- f", "SELECT x, ?"),
        ("SELECT /* a /* b /* c */ d */ e */ x", "SELECT"),
        ("SELECT x -- it's\r, 'a'\n'b'", "SELECT x , ? ?"),
        (r"SELECT 'a\', b', c", "SELECT …"),
        ('SELECT "Name", x AS "Ann Lee", y AS "4111"', 'SELECT "Name", x AS ?, y AS ?'),
    ],
)
def test_no_value_is_shown(stored, shown):
    assert without_values(stored) == shown
