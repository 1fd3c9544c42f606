"""The statements that create each kind of object, spelled from its traits."""

from collections.abc import Callable
from itertools import count

from smrt_diag.model import ObjectKind, SchemaObject, Trait
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.clauses import NAME_LIST_SETTINGS, parse_parameters, when, words
from smrt_diag_postgres.syntax.names import qualified, quote, split_list

_ROUTINE_FLAGS = (
    traits.VOLATILITY,
    traits.NULL_INPUT,
    traits.SECURITY,
    traits.LEAKPROOF,
    traits.PARALLEL,
)


class _Object:
    def __init__(self, item: SchemaObject) -> None:
        self.kind = item.kind
        self.traits = item.traits
        self.name = quote(item.name.name) if item.table else qualified(item.name)
        self.table = qualified(item.table) if item.table else ""

    def __call__(self, trait: Trait, template: str = "{}") -> str:
        """Return a trait within its clause, or nothing if the object lacks it."""
        return template.format(self.traits[trait]) if trait in self.traits else ""


def create_statements(item: SchemaObject) -> list[str]:
    subject = _Object(item)
    statements = [_CREATORS[item.kind](subject)]
    for check in split_list(subject(traits.UNVALIDATED_CHECKS)):
        statements.append(f"ALTER DOMAIN {subject.name} ADD CHECK ({check}) NOT VALID")
    for entry in subject(traits.MAPPING).splitlines():
        statements.append(f"ALTER {item.kind.upper()} {subject.name} ADD MAPPING FOR {entry}")
    if traits.STATE in item.traits:
        statements.append(set_firing(item))
    return statements


def set_firing(item: SchemaObject) -> str:
    subject = _Object(item)
    state = subject(traits.STATE) or "ENABLE"
    if item.kind == traits.EVENT_TRIGGER:
        return f"ALTER EVENT TRIGGER {subject.name} {state}"
    return f"ALTER TABLE {subject.table} {state} {item.kind.upper()} {subject.name}"


def _extension(o: _Object) -> str:
    version = when(o(traits.VERSION), f"VERSION {quote_string(o(traits.VERSION))}")
    schema = o(traits.IN_SCHEMA, "SCHEMA {}")
    return words("CREATE EXTENSION IF NOT EXISTS", o.name, schema, version, "CASCADE")


def _domain(o: _Object) -> str:
    return words(
        f"CREATE DOMAIN {o.name} AS {o(traits.BASE_TYPE)}",
        o(traits.COLLATE, "COLLATE {}"),
        o(traits.DOMAIN_DEFAULT, "DEFAULT {}"),
        o(traits.NULLABILITY),
        *(f"CHECK ({check})" for check in split_list(o(traits.CHECKS))),
    )


def _routine(o: _Object) -> str:
    arguments, defaults = split_list(o(traits.ARGUMENTS)), split_list(o(traits.ARGUMENT_DEFAULTS))
    for place in reversed(range(len(arguments))):
        if defaults and not arguments[place].startswith("OUT "):
            arguments[place] += f" DEFAULT {defaults.pop()}"
    settings = parse_parameters(o(traits.SETTINGS).splitlines())
    library = when(o(traits.LIBRARY), f"{quote_string(o(traits.LIBRARY))},")
    return words(
        f"CREATE {o.kind.upper()} {o.name}({', '.join(arguments)})",
        o(traits.RETURNS, "RETURNS {}"),
        f"LANGUAGE {quote(o(traits.LANGUAGE))}",
        *map(o, _ROUTINE_FLAGS),
        *(_setting(name, value) for name, value in settings.items()),
        o(traits.SQL_BODY) or words("AS", library, _dollar_quoted(o(traits.BODY))),
    )


def _setting(name: str, value: str) -> str:
    if name in NAME_LIST_SETTINGS:
        text = ", ".join("''" if item == '""' else item for item in split_list(value))
    else:
        text = quote_string(value)
    return f"SET {'.'.join(map(quote, name.split('.')))} = {text}"


def _dollar_quoted(body: str) -> str:
    tags = (f"$body{number or ''}$" for number in count())
    tag = next(tag for tag in tags if tag[:-1] not in body)
    return f"{tag}{body}{tag}"


def _aggregate(o: _Object) -> str:
    options = (
        *(
            o(label, f"{option.upper()} = {{}}").removesuffix("()")
            for option, label in traits.AGGREGATE_FUNCTIONS.items()
        ),
        o(traits.STATE_TYPE, "STYPE = {}"),
        o(traits.INITIAL_STATE, "INITCOND = {}"),
        o(traits.OPTIONS),
    )
    arguments = o(traits.ARGUMENTS) or "*"
    return f"CREATE AGGREGATE {o.name}({arguments}) ({', '.join(filter(None, options))})"


def _view(o: _Object) -> str:
    options = o(traits.OPTIONS, "WITH ({})")
    return words(f"CREATE {o.kind.upper()}", o.name, options, "AS", o(traits.QUERY))


def _view_index(o: _Object) -> str:
    return words(
        "CREATE", o(traits.MODE), "INDEX", o.name, "ON", o.table, o(traits.INDEX_DEFINITION)
    )


def _trigger(o: _Object) -> str:
    return words(
        "CREATE CONSTRAINT TRIGGER" if o(traits.CONSTRAINT) else "CREATE TRIGGER",
        f"{o.name} {o(traits.EVENTS)} ON {o.table}",
        o(traits.CONSTRAINT),
        o(traits.TRANSITION_TABLES, "REFERENCING {}"),
        o(traits.LEVEL),
        o(traits.CONDITION, "WHEN ({})"),
        o(traits.CALLS, "EXECUTE FUNCTION {}"),
    )


def _policy(o: _Object) -> str:
    return words(
        f"CREATE POLICY {o.name} ON {o.table}",
        o(traits.MODE, "AS {}"),
        o(traits.COMMAND, "FOR {}"),
        o(traits.ROLES, "TO {}"),
        o(traits.USING, "USING ({})"),
        o(traits.WITH_CHECK, "WITH CHECK ({})"),
    )


_CREATORS: dict[ObjectKind, Callable[[_Object], str]] = {
    traits.SCHEMA: lambda o: f"CREATE SCHEMA {o.name}",
    traits.EXTENSION: _extension,
    traits.COLLATION: lambda o: f"CREATE COLLATION {o.name} ({o(traits.OPTIONS)})",
    traits.ENUM: lambda o: f"CREATE TYPE {o.name} AS ENUM ({o(traits.LABELS)})",
    traits.DOMAIN: _domain,
    traits.COMPOSITE: lambda o: f"CREATE TYPE {o.name} AS ({o(traits.ATTRIBUTES)})",
    traits.RANGE: lambda o: f"CREATE TYPE {o.name} AS RANGE (SUBTYPE = {o(traits.BASE_TYPE)})",
    traits.SEQUENCE: lambda o: words("CREATE SEQUENCE", o.name, o(traits.OPTIONS)),
    traits.FUNCTION: _routine,
    traits.PROCEDURE: _routine,
    traits.AGGREGATE: _aggregate,
    traits.VIEW: _view,
    traits.MATERIALIZED_VIEW: _view,
    traits.VIEW_INDEX: _view_index,
    traits.TRIGGER: _trigger,
    traits.POLICY: _policy,
    traits.EVENT_TRIGGER: lambda o: (
        f"CREATE EVENT TRIGGER {o.name} ON {o(traits.EVENTS)} EXECUTE FUNCTION {o(traits.CALLS)}"
    ),
    traits.CAST: lambda o: f"CREATE CAST {o(traits.CONVERSION)}",
    traits.DICTIONARY: lambda o: (
        f"CREATE TEXT SEARCH DICTIONARY {o.name} "
        f"(TEMPLATE = {o(traits.TEMPLATE)}{o(traits.OPTIONS, ', {}')})"
    ),
    traits.CONFIGURATION: lambda o: f"CREATE TEXT SEARCH CONFIGURATION {o.name} (PARSER = default)",
    traits.RULE: lambda o: o(traits.RULE_DEFINITION),
}
