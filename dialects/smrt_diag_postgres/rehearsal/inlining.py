"""The SQL functions that are only an expression, which the planner puts in place of a call."""

from smrt_diag.model import SchemaObject
from smrt_diag_postgres.boot.calls import body_of
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.parser import Node, ParseError, parse, parse_sql_body, walk


def inlined(routine: SchemaObject) -> Node | None:
    """Return the expression that a routine's body is, if the planner inlines it."""
    found = routine.traits
    if found.get(traits.LANGUAGE) != "sql" or found.keys() & {traits.SECURITY, traits.SETTINGS}:
        return None
    try:
        text = body_of(routine)
        body = [parse_sql_body(text)] if traits.SQL_BODY in found else parse(text)
    except ParseError:
        return None
    match [fields for kind, fields in walk(body) if kind.endswith("Stmt")]:
        case [{"returnval": dict(value)}]:
            return value
        case [{"targetList": [target], **rest}] if rest.keys() <= {"limitOption", "op"}:
            return dict(target["ResTarget"]["val"])
    return None
