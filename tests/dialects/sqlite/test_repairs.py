"""Proposed SQL runs on tables that have rows, and removes the drift that it covers."""

# ruff: noqa: E501 (one case a line)

import pytest

from smrt_diag.speller import Manual
from tests.support.diffs import diff
from tests.support.sqlite_diffs import differences

PARENT = "CREATE TABLE p (id INTEGER PRIMARY KEY);"
LIVE = PARENT + "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2);"


def repaired(tmp_path, make_database, declared, live=LIVE):
    """Return the report, and the one after its SQL has run."""
    database = make_database("sqlite", live)
    report = diff(tmp_path, database, declared)
    statements = (statement for step in report.steps for statement in step.repair.statements)
    database.run("PRAGMA foreign_keys = ON;" + "".join(f"{sql};" for sql in statements))
    return report, diff(tmp_path, database, declared)


@pytest.mark.parametrize(
    "rest",
    [
        ", b)",
        ', "order ""by""" VARCHAR(9) COLLATE NOCASE NOT NULL ON CONFLICT REPLACE DEFAULT \'it\'\'s\')',
        ', b INT DEFAULT -1, c DEFAULT TRUE, d DEFAULT "word", e DEFAULT (x\'00\'), f "odd-type")',
        ", b INT AS (a * 2) NOT NULL, c AS (b + 1))",
        ", b INT CONSTRAINT k REFERENCES p ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED)",
        ", b INT, FOREIGN KEY (b) REFERENCES later); CREATE TABLE later (id TEXT PRIMARY KEY, t REFERENCES t)",
        ", b INT CHECK (b > c) -- why\n, c INT, CONSTRAINT k CHECK (t.b > a))",
        " UNIQUE, b UNIQUE, CONSTRAINT p_b UNIQUE (a, b COLLATE NOCASE DESC)); CREATE TABLE t_a_key (x)",
        "); CREATE UNIQUE INDEX [i x] ON t (abs(a) COLLATE NOCASE DESC, a) WHERE a > 0 -- why\n",
        "); CREATE VIRTUAL TABLE f USING fts5(a); CREATE TABLE s (a TEXT PRIMARY KEY) STRICT -- why\n",
        """); CREATE VIEW w AS SELECT * FROM v -- later
           ; CREATE VIEW v AS SELECT a FROM t;
           CREATE TRIGGER g INSTEAD OF INSERT ON v BEGIN INSERT INTO t VALUES (NEW.a); END""",
    ],
)  # fmt: skip
def test_additions_are_made_in_place(tmp_path, make_database, rest):
    before, after = repaired(tmp_path, make_database, f"{PARENT} CREATE TABLE t (a INT{rest};")
    assert before.has_drift
    assert differences(after) == []


@pytest.mark.parametrize(
    "columns",
    [
        "a TEXT",
        "a INT NOT NULL",
        "a INT DEFAULT 1",
        "a INT PRIMARY KEY",
        "a INT CHECK (a > 0)",
        "a INT REFERENCES p",
        "a INT UNIQUE ON CONFLICT IGNORE",
        "a INT, id INTEGER PRIMARY KEY",
        "a INT, b NOT NULL",
        "a INT, b DEFAULT CURRENT_TIMESTAMP",
        "a INT, b DEFAULT (1 + 1)",
        "a INT, b DEFAULT (random())",
        "a INT, b AS (a) STORED CHECK (b)",
        "a INT, b DEFAULT 1 REFERENCES p",
    ],
)
def test_what_needs_a_rebuild_gets_no_sql(tmp_path, make_database, columns):
    report = diff(tmp_path, make_database("sqlite", LIVE), f"{PARENT} CREATE TABLE t ({columns})")
    assert report.drift
    assert all(isinstance(change.fix, Manual) for change in report.drift)


@pytest.mark.parametrize(
    ("live", "declared"),
    [
        ("CREATE VIRTUAL TABLE t USING fts5(a)", "CREATE TABLE t (a UNIQUE)"),
        ("CREATE TABLE t (a INT) STRICT", "CREATE TABLE t (a INT, b VARCHAR(9))"),
        (
            "CREATE TABLE t (a); CREATE TABLE u (a); CREATE INDEX i ON u (a)",
            "CREATE TABLE t (a); CREATE TABLE u (a); CREATE INDEX i ON t (a)",
        ),
    ],
)
def test_no_sql_that_the_live_table_would_refuse(tmp_path, make_database, live, declared):
    report = diff(tmp_path, make_database("sqlite", live), declared)
    assert report.has_drift
    assert report.steps == []


def test_a_missing_parent_is_the_only_difference(tmp_path, make_database):
    declared = f"{PARENT} CREATE TABLE t (a REFERENCES p, b)"
    before, after = repaired(tmp_path, make_database, declared, "CREATE TABLE t (a REFERENCES p)")
    assert differences(before) == ["column b of t is missing", "table p is missing"]
    assert differences(after) == []


def test_preflight_counts_rows_with_declared_expressions(tmp_path, make_database):
    declared = f"""{PARENT} CREATE TABLE t (a INT CHECK (t."a" > 1) REFERENCES p);
        CREATE UNIQUE INDEX i ON t (a * 0) WHERE a NOTNULL"""
    report = diff(tmp_path, make_database("sqlite", LIVE), declared, preflight=True)
    counts = {rows.problem: rows.rows for change in report.drift for rows in change.blocking_rows}
    assert counts == {"duplicates": 2, "violations": 1, "orphans": 2}
