"""What --include and --exclude name, and what an answer says of its own reach."""

import pytest

from smrt_diag.diff.formats.text import render_text
from smrt_diag.diff.results import coverage
from smrt_diag.errors import ArgumentError
from tests.support.databases import with_parts
from tests.support.diffs import compare, diff, headlines

DECLARED = "CREATE TABLE pets (chip TEXT, age INTEGER); CREATE TABLE vets (name TEXT);"
LIVE = """
CREATE TABLE pets (
    chip TEXT, age INTEGER CONSTRAINT born CHECK (age >= 0), legacy_id INTEGER NOT NULL
);
CREATE UNIQUE INDEX one_chip ON pets (chip); CREATE TABLE vets (name TEXT NOT NULL);
"""
ALL = {"born", "legacy_id", "one_chip", "name"}


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_globs_name_the_parts_of_tables(engine, make_database, tmp_path):
    live = make_database(engine, LIVE)

    def drift(**filters):
        return {change.name for change in diff(tmp_path, live, DECLARED, **filters).drift}

    assert drift() == ALL
    assert drift(exclude=["one_chip", "BORN"]) == {"legacy_id", "name"}
    assert drift(exclude=["pets.one_chip", "pets.born", "pets.legacy_*"]) == {"name"}
    assert drift(exclude=["*.name"]) == ALL - {"name"}
    assert drift(exclude=["name", "*_id", "vets.born"]) == ALL  # a column needs its table
    assert drift(include=["one_chip"]) == {"one_chip"}
    assert drift(include=["pets.legacy_*", "vets"]) == {"legacy_id", "name"}
    assert drift(include=["pets"], exclude=["born"]) == {"legacy_id", "one_chip"}


def test_a_schemas_glob_leaves_a_table_of_its_name_alone(make_database, tmp_path):
    live = make_database("postgres", "CREATE SCHEMA audit; CREATE TABLE audit (a int)")
    report = diff(tmp_path, live, "CREATE TABLE audit (a int, b int)", exclude=["audit.*"])
    assert headlines(report.changes) == ["column b of audit is missing"]


def test_an_exclude_that_matches_nothing_is_told(make_database, tmp_path):
    report = diff(tmp_path, make_database("sqlite", DECLARED), DECLARED, exclude=["vets", "ordres"])
    assert [(d["code"], "ordres" in d["message"]) for d in report.diagnostics] == [
        ("filter_unmatched", True)
    ]
    assert "ordres" in render_text(report)


def test_a_database_is_not_its_own_source(engine, make_database, tmp_path):
    live = make_database(engine, DECLARED)
    if engine == "postgres":
        other_name = with_parts(live.url, query={"application_name": "other"})
    else:
        other_name = tmp_path / live.path.name
        other_name.hardlink_to(live.path)
    with pytest.raises(ArgumentError, match="the live database itself"):
        compare(project=tmp_path, db_url=live.reader_url, schema=str(other_name))


def test_a_clean_answer_names_what_is_never_compared(engine, make_database, tmp_path):
    report = diff(tmp_path, make_database(engine, DECLARED), DECLARED)
    assert "column order" in coverage(report)["neverCompared"]
    assert "Never compared: rows, column order" in render_text(report)
