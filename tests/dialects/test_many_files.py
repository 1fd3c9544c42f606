"""One source that is compared with several files gives what a source of its own would."""

import pytest

from smrt_diag.connection.context import Context
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.results import diff_data
from smrt_diag.diff.run import diff_session
from smrt_diag.errors import ScriptError
from smrt_diag.sources.kinds import choose_source
from tests.support.databases import Database
from tests.support.diffs import headlines

FAMILY = """
    CREATE TABLE parent (a INT {}, b INT {});
    CREATE TABLE child (up INT REFERENCES parent);
"""


class SharedSource:
    """A source that is loaded once, and counts how often its schema is built."""

    def __init__(self, folder, sql):
        (folder / "schema.sql").write_text(sql)
        self.folder, self.source, self.builds = folder, None, 0

    def compare(self, database):
        context = Context(project=self.folder, db_url=database.url, schema="schema.sql")
        if self.source is None:
            self.source = choose_source(context).load(context)
            self._build, self.source.build = self.source.build, self._counted_build
        with context.connect() as session:
            return diff_session(context, session, self.source, DiffOptions())

    def _counted_build(self, *arguments):
        self.builds += 1
        return self._build(*arguments)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_drifted_file_leaves_no_trace_in_the_others(engine, make_database, tmp_path):
    declared = FAMILY.format("PRIMARY KEY", "")
    drifted = make_database(engine, FAMILY.format("", "PRIMARY KEY"))
    healthy = make_database(engine, declared)
    shared = SharedSource(tmp_path, declared)
    first, second, third = map(shared.compare, (drifted, healthy, drifted))
    # The child's text is alike on both sides, but its key refers to another column.
    assert {change.table for change in first.drift} == {"parent", "child"}
    assert (headlines(second.changes), second.unchecked) == ([], [])
    assert diff_data(third) == diff_data(first)
    assert shared.builds == 1


def test_a_script_that_names_its_database_holds_only_for_that_name(tmp_path):
    def file(name):
        path = tmp_path / name
        path.parent.mkdir()
        return Database("duckdb", str(path)).run("CREATE TABLE t (a INT)")

    shared = SharedSource(tmp_path, "CREATE TABLE shop.main.t (a INT)")
    assert shared.compare(file("one/shop.duckdb")).changes == []
    assert shared.compare(file("two/Shop.duckdb")).changes == []
    assert shared.builds == 1
    with pytest.raises(ScriptError, match="shop"):
        shared.compare(file("three/other.duckdb"))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_refused_script_gives_its_reason_apart_from_its_place(engine, make_database, tmp_path):
    with pytest.raises(ScriptError) as failure:
        SharedSource(tmp_path, "\nCREATE TABLE t (a INT,, b INT)").compare(make_database(engine))
    assert failure.value.reason.startswith("syntax error")
    assert str(failure.value) == f"schema.sql:2:23: {failure.value.reason}"
