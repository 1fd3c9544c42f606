"""One source serves many databases, and is built again only where it would build otherwise."""

import copy

import pytest

from smrt_diag.connection.context import Context
from smrt_diag.dialect import Limits
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.run import diff_session
from smrt_diag.model import ObjectKind, Script
from smrt_diag.sources.declared import DeclaredSource
from tests.support.postgres_model import findings

TABLE = "CREATE TABLE t (a int);"
ON_OWN_PATH = """CREATE SCHEMA app; SET search_path = app;
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = app', current_database());
    END $$;"""


class CountingSource(DeclaredSource):
    def __init__(self, sql):
        super().__init__("schema.sql", "sql", [Script("schema.sql", sql)])
        self.schemas = []

    def build(self, session, live, limits):
        self.schemas.append(super().build(session, live, limits))
        return self.schemas[-1]

    def compare(self, folder, database):
        context = Context(project=folder, db_url=database.reader_url)
        with context.connect() as session:
            return diff_session(context, session, self, DiffOptions(exclude=["outside"]))


def test_drift_does_not_make_the_schema_be_built_again(make_database, tmp_path):
    script = "CREATE EXTENSION citext; CREATE TABLE t (a citext); CREATE INDEX i ON t (a);"
    source = CountingSource(script)
    databases = [make_database("postgres", script + drift) for drift in ("", "DROP INDEX i", "")]
    assert [len(source.compare(tmp_path, database).drift) for database in databases] == [0, 1, 0]
    assert len(source.schemas) == 1


@pytest.mark.parametrize(
    ("script", "one", "other"),
    [
        pytest.param(TABLE, "", ON_OWN_PATH, id="search path"),
        pytest.param(
            "CREATE EXTENSION IF NOT EXISTS citext; CREATE TABLE t (a citext)",
            "",
            "CREATE SCHEMA x; CREATE EXTENSION citext SCHEMA x; SET search_path = public, x;",
            id="an extension's schema",
        ),
        pytest.param(
            "CREATE TABLE t (a int REFERENCES outside)",
            "CREATE TABLE outside (a int PRIMARY KEY, b int);",
            "CREATE TABLE outside (a int, b int PRIMARY KEY);",
            id="an undeclared key",
        ),
        pytest.param(
            "CREATE VIEW v AS SELECT * FROM outside",
            "CREATE TABLE outside (a int, b int);",
            "CREATE TABLE outside (b int, a int);",
            id="the order of undeclared columns",
        ),
    ],
)
def test_it_is_built_again_where_a_lookup_differs(make_database, tmp_path, script, one, other):
    source = CountingSource(script)
    databases = [make_database("postgres", setup + script) for setup in (one, other)]
    for database in databases * 2:
        report = source.compare(tmp_path, database)
        assert (report.drift, report.unchecked) == ([], []), findings(report)
    assert len(source.schemas) == 2


def test_the_built_schema_shares_nothing_mutable_with_the_live_one(make_database, monkeypatch):
    # The kinds are constants, which all schemas share.
    monkeypatch.setattr(ObjectKind, "__deepcopy__", lambda kind, _: kind, raising=False)
    script = "CREATE EXTENSION citext; CREATE VIEW v AS SELECT * FROM outside"
    database = make_database("postgres", f"CREATE TABLE outside (a int); {script}")
    with database.session() as session:
        live = session.read_schema()
        built = session.dialect.boot([Script("s", script)], lambda: live, Limits())

    def mutable_parts(schema):
        copies = {}
        copy.deepcopy(schema, copies)
        originals = copies[id(copies)]  # where deepcopy keeps all that it has copied
        return {id(part): part for part in originals if type(part).__hash__ is None}

    ours, theirs = mutable_parts(built), mutable_parts(live)
    assert ours
    assert [part for identity, part in ours.items() if identity in theirs] == []
