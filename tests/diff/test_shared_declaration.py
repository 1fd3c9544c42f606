"""One declared schema serves many databases, so no comparison may change it."""

import random
from copy import deepcopy

from smrt_diag.connection.context import Context
from smrt_diag.diff.options import DiffOptions
from smrt_diag.diff.results import diff_data
from smrt_diag.diff.run import diff_session
from smrt_diag.sources.kinds import choose_source
from tests.support.registry import app_with_ddl
from tests.support.tangled_schemas import build_part, statements


def compare_twice(context, source):
    """Return the report, having checked that a second run finds the schema and result alike."""
    build, built = source.build, []

    def build_once(*arguments):
        if not built:
            schema = build(*arguments)
            built.append((schema, deepcopy((schema.tables, schema.objects))))
        return built[0][0]

    source.build = build_once
    with context.connect() as session:
        first = diff_session(context, session, source, DiffOptions(preflight=True))
        second = diff_session(context, session, source, DiffOptions(preflight=True))
    [(schema, as_built)] = built
    assert repr((schema.tables, schema.objects)) == repr(as_built)
    assert diff_data(second) == diff_data(first)
    return first


def test_comparing_and_repairing_leave_the_schema_as_built(engine, make_database, tmp_path):
    (tmp_path / "schema.sql").write_text(";\n".join(statements(engine)))
    live = build_part(make_database(engine), random.Random(1))
    context = Context(project=tmp_path, db_url=live.url, schema="schema.sql")
    assert compare_twice(context, choose_source(context).load(context)).steps


def test_tolerances_leave_the_schema_as_built(engine, make_database, tmp_path):
    script = ";\n".join(app_with_ddl(tmp_path, "example-shop", engine))
    respelled = script.replace("DEFAULT 0.5", "DEFAULT '0.50'").replace(" NULLS NOT DISTINCT", "")
    assert respelled != script
    context = Context(project=tmp_path, db_url=make_database(engine, respelled).url)
    assert compare_twice(context, choose_source(context).load(context)).drift == []
