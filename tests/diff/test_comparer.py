"""What counts as drift, and which changes get SQL, on every engine."""

import pytest

from smrt_diag.errors import DiagError
from smrt_diag.speller import Manual
from tests.support.diffs import apply_steps, assert_clean, assert_repaired, diff, headlines

TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER);"
ROWS = "INSERT INTO t (id, a) VALUES (1, 1), (2, 2);"


@pytest.mark.parametrize(
    ("live", "headline", "is_drift"),
    [
        (f"{TABLE} CREATE TABLE u (x INTEGER);", "table u", False),
        (f"{TABLE} CREATE INDEX i ON t (a);", "index i of t", False),
        (f"{TABLE} CREATE VIEW v AS SELECT a FROM t;", "view v", False),
        (TABLE.replace("a INTEGER", "a INTEGER, b TEXT"), "column b of t", False),
        (TABLE.replace("a INTEGER", "a INTEGER, b INT NOT NULL DEFAULT 1"), "column b", False),
        (TABLE.replace("a INTEGER", "a INTEGER, b INTEGER NOT NULL"), "column b of t", True),
        (f"{TABLE} CREATE UNIQUE INDEX i ON t (a);", "index i of t", True),
        (TABLE.replace("a INTEGER", "a INTEGER CHECK (a > 0)"), "check", True),
        (TABLE.replace("a INTEGER", "a INTEGER REFERENCES t (id)"), "foreign key", True),
    ],
)
def test_an_extra_object_is_drift_only_if_it_can_reject_writes(
    engine, live, headline, is_drift, make_database, tmp_path
):
    database = make_database(engine, live)
    (change,) = diff(tmp_path, database, TABLE).changes
    assert (change.headline.startswith(headline), change.drift) == (True, is_drift)
    strict = diff(tmp_path, database, TABLE, strict=True)
    assert (strict.has_drift, strict.steps) == (True, [])


def test_bookkeeping_tables_are_ignored(engine, make_database, tmp_path):
    tables = "CREATE TABLE alembic_version (v TEXT); CREATE TABLE _smrt_changes (seq INTEGER);"
    report = diff(tmp_path, make_database(engine, TABLE + tables), TABLE, strict=True)
    assert_clean(report)
    assert report.ignored["bookkeeping table"] == 2


def test_a_relaxation_gets_no_sql(engine, make_database, tmp_path):
    live = make_database(engine, TABLE.replace("a INTEGER", "a INTEGER NOT NULL DEFAULT 1"))
    report = diff(tmp_path, live, TABLE)
    assert [change.aspect for change in report.drift] == ["default", "not null"]
    assert report.steps == []


@pytest.mark.parametrize(
    ("declared", "with_sql"),
    [
        # Existing rows have no value for the column, so its index must wait too.
        (
            f"{TABLE.replace('a INTEGER', 'a INTEGER, b TEXT NOT NULL')} CREATE INDEX i ON t (b);",
            [],
        ),
        # All rows would get the same value.
        (
            f"{TABLE.replace('a INTEGER', 'a INTEGER, b INTEGER DEFAULT 1')}"
            "CREATE UNIQUE INDEX i ON t (b);",
            ["b"],
        ),
        (
            f"{TABLE.replace('a INTEGER', 'a INTEGER, b TEXT NOT NULL')}"
            "CREATE VIEW v AS SELECT b FROM t; CREATE VIEW w AS SELECT * FROM v;",
            [],
        ),
        (
            f"{TABLE} CREATE TABLE z (id INTEGER PRIMARY KEY);"
            "CREATE TABLE b (z INTEGER REFERENCES z (id)); CREATE VIEW v AS SELECT z FROM b;",
            ["b", "v", "z"],
        ),
    ],
)
def test_sql_is_proposed_only_where_it_runs_on_rows(
    engine, declared, with_sql, make_database, tmp_path
):
    live = make_database(engine, TABLE + ROWS)
    report = diff(tmp_path, live, declared)
    assert sorted({step.change.name for step in report.steps}) == with_sql
    apply_steps(live, report)
    assert_repaired(report, diff(tmp_path, live, declared))


def test_a_taken_name_gets_no_sql(engine, make_database, tmp_path):
    live = make_database(engine, f"{TABLE} CREATE TABLE v (a INTEGER);")
    (change,) = diff(tmp_path, live, f"{TABLE} CREATE VIEW v AS SELECT a FROM t;").drift
    assert change.fix == Manual("Its name is taken by a table. Settle that by hand first.")


def test_likely_renames_are_hinted(engine, make_database, tmp_path):
    live = make_database(
        engine, "CREATE TABLE t (id INTEGER, fullname TEXT); CREATE TABLE old (x INT, y INT);"
    )
    declared = "CREATE TABLE t (id INTEGER, full_name TEXT); CREATE TABLE fresh (x INT, y INT);"
    hints = {change.name: change.renamed_from for change in diff(tmp_path, live, declared).drift}
    assert hints == {"full_name": "fullname", "fresh": "old"}


@pytest.mark.parametrize(
    ("live", "declared", "hints"),
    [
        ("notes", "email", {}),
        ("created_at", "updated_at", {}),
        ("min_price", "max_price", {}),
        ("address_line1", "address_line2", {}),
        ("name", "display_name", {"display_name": "name"}),
        ("descr", "description", {"description": "descr"}),
        ("colour notes", "color email", {"color": "colour"}),
        ("name", "first_name last_name", {}),
    ],
)
def test_columns_of_one_type_are_a_rename_only_if_their_names_are_related(
    live, declared, hints, make_database, tmp_path
):
    def table(names):
        return f"CREATE TABLE t (id INTEGER, {', '.join(f'{n} TEXT' for n in names.split())});"

    drift = diff(tmp_path, make_database("sqlite", table(live)), table(declared)).drift
    assert {change.name: change.renamed_from for change in drift if change.note} == hints


def test_a_renamed_index_is_one_change_without_sql(engine, make_database, tmp_path):
    live = make_database(engine, f"{TABLE} CREATE INDEX old ON t (a);")
    report = diff(tmp_path, live, f"{TABLE} CREATE INDEX fresh ON t (a);")
    assert (headlines(report.drift), report.steps) == (["index fresh of t differs in name"], [])


def test_one_of_two_equal_indexes_is_missed(engine, make_database, tmp_path):
    one = f"{TABLE} CREATE INDEX j ON t (a);"
    report = diff(tmp_path, make_database(engine, one), f"{one} CREATE INDEX i ON t (a);")
    assert headlines(report.changes) == ["index i of t is missing"]


def test_a_chosen_name_is_held_to_its_own_definition(engine, make_database, tmp_path):
    indexes = "CREATE INDEX {} ON t (a); CREATE INDEX {} ON t (id);"
    live = make_database(engine, TABLE + indexes.format("i", "j"))
    assert headlines(diff(tmp_path, live, TABLE + indexes.format("j", "i")).drift) == [
        "index i of t differs in definition",
        "index j of t differs in definition",
    ]


def test_postgres_generated_names_may_be_swapped(make_database, tmp_path):
    table = "CREATE TABLE t (a int, CHECK ({}), CHECK ({}));"
    one = make_database("postgres", table.format("a > 0", "a < 9"))
    assert_clean(diff(tmp_path, one, make_database("postgres", table.format("a < 9", "a > 0"))))


def test_a_changed_unnamed_check_is_one_change(engine, make_database, tmp_path):
    table = "CREATE TABLE t (a INTEGER CHECK (a > {}));"
    (change,) = diff(tmp_path, make_database(engine, table.format(0)), table.format(1)).changes
    assert (change.kind, change.aspect, change.drift) == ("check", "definition", True)


def test_filters(engine, make_database, tmp_path):
    live = make_database(engine, TABLE)
    declared = f"{TABLE} CREATE TABLE log_1 (a INTEGER); CREATE TABLE other (a INTEGER);"
    assert headlines(diff(tmp_path, live, declared, exclude=["log_*"]).changes) == [
        "table other is missing"
    ]
    assert_clean(diff(tmp_path, live, declared, include=["t", "log_*"], exclude=["*_1"]))
    with pytest.raises(DiagError, match="matches the include filter typo"):
        diff(tmp_path, live, declared, include=["t", "typo"])
    with pytest.raises(DiagError, match="declares nothing that passes"):
        diff(tmp_path, live, declared, exclude=["*"])
    (tmp_path / "pyproject.toml").write_text('[tool.smrt-diag]\nexclude = ["log_*", "other"]')
    assert_clean(diff(tmp_path, live, declared))


def test_sql_that_would_hold_a_credential_is_withheld(engine, make_database, tmp_path):
    declared = TABLE.replace("a INTEGER", "a INTEGER, b TEXT DEFAULT 'postgres://u:hunter22@h/d'")
    (change,) = diff(tmp_path, make_database(engine, TABLE), declared).drift
    assert "credential" in change.fix.reason
    assert "hunter22" not in change.expected


def test_secrets_are_compared_before_they_are_scrubbed(engine, make_database, tmp_path):
    table = "CREATE TABLE t (b TEXT DEFAULT 'postgres://u:{}@h/d');"
    report = diff(tmp_path, make_database(engine, table.format("one111")), table.format("two222"))
    assert headlines(report.drift) == ["column b of t differs in default"]


def test_databases_of_two_engines_are_refused(make_database, tmp_path):
    with pytest.raises(DiagError, match="one engine"):
        diff(tmp_path, make_database("sqlite", TABLE), make_database("duckdb", TABLE))
