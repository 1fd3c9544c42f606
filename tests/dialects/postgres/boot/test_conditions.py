"""The interpreter gives an expression the value that the server gives it."""

from smrt_diag.dialect import Limits
from smrt_diag.model import Name, Script
from tests.support.files import FIXTURES

# The value becomes a function's body, where it can be read from the declared schema.
KEEP = """DO $keep$ BEGIN
    EXECUTE format('CREATE FUNCTION kept_{}() RETURNS void LANGUAGE sql AS %L',
    '-- ' || coalesce(({})::text, 'NULL')); END $keep$;"""


def kept(schema, number):
    name = Name("public", f"kept_{number}")
    return [item.traits for item in schema.objects.values() if item.name == name]


def test_each_expression_has_the_servers_value(build):
    text = (FIXTURES / "postgres-conditions.sql").read_text(encoding="utf-8")
    schema, _, listed = text.partition("-- expressions\n")
    expressions = listed.splitlines()
    script = schema + "".join(KEEP.format(*each) for each in enumerate(expressions))
    with build(script).session() as session:
        live = session.read_schema()
        declared = session.dialect.boot([Script("s", script)], lambda: live, Limits())
    differing = [
        (expression, kept(declared, number), kept(live, number))
        for number, expression in enumerate(expressions)
        if kept(declared, number) != kept(live, number)
    ]
    assert differing == []
