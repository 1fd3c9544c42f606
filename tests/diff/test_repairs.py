"""The proposed SQL runs, whatever is missing at once, and is not withheld without need."""

import random
from contextlib import closing

import pytest

from smrt_diag.diff.results import diff_data
from smrt_diag.model import Mention, Name
from smrt_diag.speller import Blocks, Lock
from tests.support.diffs import apply_steps, assert_clean, assert_repaired, diff
from tests.support.tangled_schemas import build_part, statements

TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER);"


def with_sql(report):
    return sorted({step.change.name for step in report.steps})


@pytest.mark.parametrize("seed", range(4))
def test_the_json_statements_repair_a_tangled_schema(engine, seed, make_database, tmp_path):
    declared = ";\n".join(statements(engine))
    live = build_part(make_database(engine), random.Random(seed))
    data = diff_data(diff(tmp_path, live, declared))
    script = sorted(
        placed
        for change in (*data["tableChanges"], *data["changes"])
        for placed in zip(change.get("sqlOrder", ()), change.get("sqlStatements", ()), strict=True)
    )
    with closing(live.connect()) as connection:
        for _, statement in script:
            connection.execute(statement)
    assert_clean(diff(tmp_path, live, declared))


@pytest.mark.parametrize("hidden", ["posts", "teams", "z_scores", "*mood"])
def test_no_sql_needs_what_a_filter_hides(engine, hidden, make_database, tmp_path):
    declared = ";\n".join(statements(engine))
    live = build_part(make_database(engine), random.Random(hidden))
    report = diff(tmp_path, live, declared, exclude=[hidden])
    apply_steps(live, report)
    assert_repaired(report, diff(tmp_path, live, declared, exclude=[hidden]))


def test_a_view_waits_for_one_that_differs(engine, make_database, tmp_path):
    live = make_database(engine, f"{TABLE} CREATE VIEW v AS SELECT id FROM t;")
    views = "CREATE VIEW v AS SELECT id, a FROM t; CREATE VIEW w AS SELECT a FROM v;"
    report = diff(tmp_path, live, TABLE + views)
    assert (len(report.drift), report.steps) == (2, [])


def test_an_unfixed_column_holds_back_only_what_cannot_run(engine, make_database, tmp_path):
    live = make_database(engine, TABLE)
    declared = """CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, date TEXT NOT NULL, d DATE);
                  CREATE INDEX i ON t (a); CREATE INDEX j ON t (lower(a));"""
    report = diff(tmp_path, live, declared)
    assert with_sql(report) == ["d", "i"]
    apply_steps(live, report)


def test_postgres_a_hidden_namesake_in_another_schema_holds_nothing_back(make_database, tmp_path):
    declared = f"{TABLE} CREATE INDEX i ON t (a); CREATE SCHEMA s; CREATE TABLE s.t (b int);"
    report = diff(tmp_path, make_database("postgres", TABLE), declared, exclude=["s.*"])
    assert with_sql(report) == ["i"]


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_a_glob_for_a_schema_s_contents_takes_in_the_schema(engine, make_database, tmp_path):
    declared = f"{TABLE} CREATE SCHEMA s; CREATE TABLE s.u (b int);"
    assert with_sql(diff(tmp_path, make_database(engine), declared, include=["s.*"])) == [
        "s",
        "s.u",
    ]


def test_postgres_sql_names_the_schema_that_only_our_url_chose(make_database, tmp_path):
    live = make_database("postgres", f"CREATE SCHEMA app; SET search_path = app; {TABLE}")
    declared = f"{TABLE} CREATE INDEX i ON t (a); CREATE TABLE u (id serial REFERENCES t);"
    url = f"{live.url}?schema=app"
    apply_steps(live, diff(tmp_path, live, declared, url=url))
    assert diff(tmp_path, live, declared, url=url).drift == []


def test_postgres_a_hidden_enum_lacks_a_label(make_database, tmp_path):
    live = make_database("postgres", "CREATE TYPE e AS ENUM ('x'); CREATE TABLE t ();")
    declared = "CREATE TYPE e AS ENUM ('x', 'y'); CREATE TABLE t (a e, b e DEFAULT 'y');"
    assert with_sql(diff(tmp_path, live, declared, include=["t"])) == ["a"]


def test_postgres_new_nulls_would_be_duplicates(make_database, tmp_path):
    live = make_database("postgres", "CREATE TABLE t ();")
    if int(live.rows("SHOW server_version_num")[0][0]) < 150_000:
        pytest.skip("NULLS NOT DISTINCT needs PostgreSQL 15")
    report = diff(tmp_path, live, "CREATE TABLE t (a int UNIQUE NULLS NOT DISTINCT);")
    assert with_sql(report) == ["a"]


LAST = "CREATE FUNCTION last_t() RETURNS t LANGUAGE sql AS 'SELECT * FROM public.t LIMIT 1';"


@pytest.mark.parametrize(
    "declared",
    [
        # A table needs a function that needs a table, and much else waits for the first table.
        f"""{TABLE} {LAST} CREATE TABLE u (id int PRIMARY KEY, n int DEFAULT (last_t()).a);
        CREATE TABLE child () INHERITS (u); CREATE VIEW v AS SELECT n FROM child;
        ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u;""",
        # So with a column.
        f"""CREATE TABLE z (n int); CREATE VIEW w AS SELECT n FROM z; {TABLE}
        CREATE FUNCTION f() RETURNS w LANGUAGE sql AS 'SELECT 1';
        ALTER TABLE t ADD b int DEFAULT (f()).n CHECK (b > 0); CREATE INDEX ON t (b);
        CREATE VIEW v AS SELECT b FROM t;""",
        # A column has a new table's row type, and a default uses that table's sequence.
        f"""{TABLE} CREATE TABLE u (id serial); ALTER TABLE t ADD b u;
        ALTER TABLE t ALTER a SET DEFAULT nextval('u_id_seq');""",
    ],
    ids=["table", "column", "row type"],
)
def test_postgres_a_repair_waits_for_what_it_needs(declared, make_database, tmp_path):
    live = make_database("postgres", f"{TABLE} INSERT INTO t VALUES (1, NULL);")
    apply_steps(live, diff(tmp_path, live, declared))
    assert_clean(diff(tmp_path, live, declared))


def test_postgres_a_circle_of_needs_holds_back_only_its_own(make_database, tmp_path):
    live = make_database("postgres")
    declared = f"""{TABLE} {LAST} ALTER TABLE t ALTER a SET DEFAULT (last_t()).a;
        CREATE TABLE free (n int); CREATE VIEW v AS SELECT n FROM free;"""
    report = diff(tmp_path, live, declared)
    assert with_sql(report) == ["free", "v"]
    (table,) = (change for change in report.drift if change.name == "t")
    assert table.fix.reason == "It needs the function last_t first."
    apply_steps(live, report)


def test_postgres_a_repair_carries_its_needs_and_locks(make_database, tmp_path):
    live = make_database("postgres", f"{TABLE} CREATE TYPE e AS ENUM ('x');")
    declared = f"""{TABLE} CREATE TYPE e AS ENUM ('x'); CREATE TABLE u (m e, t int REFERENCES t);"""
    table, _ = diff(tmp_path, live, declared, preflight=True).steps
    assert table.repair.needs == (Mention(Name("public", "e")),)
    assert table.change.locks == (Lock("SHARE ROW EXCLUSIVE", Blocks.WRITES, Name("public", "t")),)


def test_duckdb_a_view_waits_for_a_younger_one(make_database, tmp_path):
    live = make_database("duckdb", TABLE)
    declared = f"""{TABLE} CREATE VIEW z AS SELECT 1 AS a; CREATE VIEW b AS SELECT a FROM z;
        DROP VIEW z; CREATE VIEW z AS SELECT a FROM t;"""
    apply_steps(live, diff(tmp_path, live, declared))
    assert_clean(diff(tmp_path, live, declared))
