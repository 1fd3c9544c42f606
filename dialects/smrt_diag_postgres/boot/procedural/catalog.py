"""The declared schema as the system catalogs would show it, for conditions and loops to query."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from smrt_diag.model import Name, ObjectKey, ObjectKind, SchemaObject
from smrt_diag_postgres.boot.procedural import catalog_tables
from smrt_diag_postgres.boot.procedural.catalog_tables import Row, Wanted
from smrt_diag_postgres.boot.procedural.outside import schemas, supplied, supplied_objects
from smrt_diag_postgres.boot.state import TABLE, State
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of
from smrt_diag_postgres.syntax.clauses import FIRING_STATES
from smrt_diag_postgres.syntax.names import CATALOG, mentions_in, split_list

Reader = Callable[[State, Wanted], Iterator[Row]]
_FIRING_CODES = {clause: code for code, clause in FIRING_STATES.items()}


class Catalog(NamedTuple):
    """A catalog table or view: what yields its facts, and the fact in each of its columns."""

    read: Reader
    facts: dict[str, str]


def _catalog(read: Reader, **facts: str) -> Catalog:
    return Catalog(read, facts)


def rows_of(state: State, parts: list[str], wanted: Row) -> list[tuple[Row, bool]]:
    """Return a table's rows that have the wanted values, each with whether it is surely there.

    A column that a row lacks is unknown, and so is all of a table that is not modelled.
    """
    catalog = _find(parts)
    if catalog is None:
        return [({}, False)]
    demands = {catalog.facts[c]: value for c, value in wanted.items() if c in catalog.facts}
    rows = []
    for facts in catalog.read(state, demands):
        if not any(_rules_out(value, facts.get(fact)) for fact, value in demands.items()):
            row = {column: facts[fact] for column, fact in catalog.facts.items() if fact in facts}
            rows.append((row, not _is_in_doubt(state, facts.get("name"))))
    # What is in doubt may also be there although the declared schema lacks it.
    if any(_is_in_doubt(state, demands.get(fact)) for fact in ("name", "table", "relation")):
        return [({}, False)]
    return rows


def columns_of(parts: list[str]) -> list[str]:
    """Return the modelled columns of a catalog."""
    catalog = _find(parts)
    return list(catalog.facts) if catalog else []


def _find(parts: list[str]) -> Catalog | None:
    return _CATALOGS.get(".".join(parts).removeprefix(f"{CATALOG}."))


def _rules_out(wanted: object, found: object) -> bool:
    """Tell whether two values differ. Those of two types are left to the query's own `=`."""
    return type(wanted) is type(found) and wanted != found != catalog_tables.SOME_TEXT


def _is_in_doubt(state: State, name: object) -> bool:
    text = name.name if isinstance(name, Name) else name
    return any(doubt.is_about(text) for doubt in state.doubts)


def _schemas(state: State, _: Wanted) -> Iterator[Row]:
    return ({"name": name} for name in schemas(state))


def _roles(state: State, _: Wanted) -> Iterator[Row]:
    return ({"name": name} for name in sorted(state.live.roles()))


def _objects(state: State, *kinds: ObjectKind) -> list[SchemaObject]:
    return [item for item in state.objects.values() if item.kind in kinds]


def _types(state: State, wanted: Wanted) -> Iterator[Row]:
    codes = {item.name: item.kind[0] for item in _objects(state, *traits.TYPE_KINDS)}
    for name, code in (codes | dict.fromkeys(state.relations, "c")).items():
        yield {"oid": name, "schema": name.schema, "name": name.name, "code": code}
    for name in supplied(state, "type", wanted.get("name")):
        yield {"oid": name, "schema": name.schema, "name": name.name}


def _labels(state: State, _: Wanted) -> Iterator[Row]:
    for enum in _objects(state, traits.ENUM):
        for number, label in enumerate(split_list(enum.traits.get(traits.LABELS, "")), 1):
            yield {"relation": enum.name, "label": label[1:-1].replace("''", "'"), "number": number}


def _routines(state: State, wanted: Wanted) -> Iterator[Row]:
    for item in _objects(state, *traits.ROUTINE_KINDS):
        yield {
            "oid": key_of(item),
            "schema": item.name.schema,
            "name": item.name.name,
            "code": item.kind[0],
            "kind": item.kind.upper(),
            "types": item.detail,
            "count": len(split_list(item.detail)),
            "is_definer": traits.SECURITY in item.traits,
            "body": item.traits.get(traits.BODY, ""),
            "settings": item.traits.get(traits.SETTINGS, "").splitlines() or None,
        }
    for name in supplied(state, "function", wanted.get("name")):
        yield {"schema": name.schema, "name": name.name}


def _unqualified(kind: ObjectKind) -> Reader:
    """Return the reader of extensions, publications or event triggers."""

    def read(state: State, _: Wanted) -> Iterator[Row]:
        for key in supplied_objects(state, kind):
            yield _installed(state, key) | {"name": key.name.name}
        for item in _objects(state, kind):
            home = {"schema": state.home_of(item)} if kind == traits.EXTENSION else {}
            yield _installed(state, key_of(item)) | home | {"name": item.name.name}
        if kind == traits.EXTENSION:
            yield {"name": "plpgsql", "schema": CATALOG}

    return read


def _installed(state: State, key: ObjectKey) -> Row:
    live = state.live.traits_of(key)
    facts = {"schema": live.get(traits.IN_SCHEMA), "version": live.get(traits.VERSION)}
    return {fact: value.strip('"') for fact, value in facts.items() if value}


def _available_extensions(state: State, wanted: Wanted) -> Iterator[Row]:
    """Yield the extension that is asked for. Unless it is installed, the row says nothing."""
    key = ObjectKey(traits.EXTENSION, Name("", str(wanted.get("name"))))
    yield {"name": key.name.name} if state.live.has_object(key) else {}


def _table_parts(kind: ObjectKind) -> Reader:
    """Return the reader of triggers, policies, rules or publications' tables."""

    def read(state: State, _: Wanted) -> Iterator[Row]:
        for item in _objects(state, kind):
            facts: Row = {
                "name": item.name.name,
                "schema": item.name.schema,
                "table": item.detail,
                "relation": item.table,
                "false": False,
                "state": _FIRING_CODES[item.traits.get(traits.STATE, "")],
                "command": item.traits.get(traits.COMMAND, "ALL"),
                "mode": item.traits.get(traits.MODE, "PERMISSIVE"),
            }
            for function, _is_call in mentions_in(item.traits.get(traits.CALLS, ""))[:1]:
                facts["function"] = ObjectKey(traits.FUNCTION, function)
            yield facts

    return read


def _trigger_events(state: State, wanted: Wanted) -> Iterator[Row]:
    for facts in _table_parts(traits.TRIGGER)(state, wanted):
        key = ObjectKey(traits.TRIGGER, Name(facts["schema"], facts["name"]), facts["table"])
        events = state.objects[key].traits[traits.EVENTS]
        for event in re.findall(r"\b(?:INSERT|UPDATE|DELETE)\b", events):
            yield facts | {"event": event}


def _relations(*kinds: ObjectKind) -> Reader:
    def read(state: State, wanted: Wanted) -> Iterator[Row]:
        return (row for row in catalog_tables.relations(state, wanted) if row["kind"] in kinds)

    return read


def _sequences(state: State, _: Wanted) -> Iterator[Row]:
    return ({"schema": schema, "name": name} for schema, name in state.sequences)


_KEY_COLUMNS = {
    "constraint_schema": "schema",
    "constraint_name": "name",
    "table_schema": "table_schema",
    "table_name": "table",
    "column_name": "column",
}
_CATALOGS = {
    "pg_namespace": _catalog(_schemas, oid="name", nspname="name"),
    "pg_roles": _catalog(_roles, oid="name", rolname="name"),
    "pg_authid": _catalog(_roles, oid="name", rolname="name"),
    "pg_class": _catalog(
        catalog_tables.classes,
        oid="relation",
        relname="name",
        relnamespace="schema",
        relkind="code",
        relispartition="is_partition",
        relrowsecurity="has_row_security",
        relforcerowsecurity="forces_row_security",
        relpersistence="persistence",
    ),
    "pg_tables": _catalog(
        _relations(TABLE), schemaname="schema", tablename="name", rowsecurity="has_row_security"
    ),
    "pg_views": _catalog(_relations(traits.VIEW), schemaname="schema", viewname="name"),
    "pg_matviews": _catalog(
        _relations(traits.MATERIALIZED_VIEW), schemaname="schema", matviewname="name"
    ),
    "pg_inherits": _catalog(catalog_tables.inheritance, inhrelid="relation", inhparent="parent"),
    "pg_attribute": _catalog(
        catalog_tables.columns,
        attrelid="relation",
        attname="name",
        attnum="number",
        attisdropped="false",
        attnotnull="not_null",
        atthasdef="has_default",
        attidentity="identity",
        atttypid="type",
        atttypmod="spelled_type",
    ),
    "pg_constraint": _catalog(
        catalog_tables.constraints,
        conname="name",
        connamespace="schema",
        conrelid="relation",
        confrelid="target",
        contype="code",
        conkey="numbers",
        convalidated="is_valid",
        condeferrable="is_deferrable",
        confdeltype="delete_code",
        conindid="index",
    ),
    "pg_index": _catalog(
        catalog_tables.indexes,
        indexrelid="oid",
        indrelid="relation",
        indisvalid="is_valid",
        indisready="true",
        indisunique="is_unique",
        indisprimary="is_primary",
    ),
    "pg_indexes": _catalog(
        catalog_tables.indexes, schemaname="schema", tablename="table", indexname="name"
    ),
    "pg_sequences": _catalog(_sequences, schemaname="schema", sequencename="name"),
    "pg_type": _catalog(_types, oid="oid", typname="name", typnamespace="schema", typtype="code"),
    "pg_enum": _catalog(_labels, enumtypid="relation", enumlabel="label", enumsortorder="number"),
    "pg_proc": _catalog(
        _routines,
        oid="oid",
        proname="name",
        pronamespace="schema",
        prokind="code",
        pronargs="count",
        proargtypes="types",
        prosecdef="is_definer",
        prosrc="body",
        proconfig="settings",
    ),
    "pg_trigger": _catalog(
        _table_parts(traits.TRIGGER),
        tgname="name",
        tgrelid="relation",
        tgisinternal="false",
        tgenabled="state",
        tgfoid="function",
    ),
    "pg_policy": _catalog(_table_parts(traits.POLICY), polname="name", polrelid="relation"),
    "pg_policies": _catalog(
        _table_parts(traits.POLICY),
        schemaname="schema",
        tablename="table",
        policyname="name",
        cmd="command",
        permissive="mode",
    ),
    "pg_rules": _catalog(
        _table_parts(traits.RULE), schemaname="schema", tablename="table", rulename="name"
    ),
    "pg_extension": _catalog(
        _unqualified(traits.EXTENSION), extname="name", extnamespace="schema", extversion="version"
    ),
    "pg_available_extensions": _catalog(_available_extensions, name="name"),
    "pg_event_trigger": _catalog(_unqualified(traits.EVENT_TRIGGER), evtname="name"),
    "pg_publication": _catalog(_unqualified(traits.PUBLICATION), oid="name", pubname="name"),
    "pg_publication_rel": _catalog(
        _table_parts(traits.PUBLICATION_ENTRY), prpubid="name", prrelid="relation"
    ),
    "pg_publication_tables": _catalog(
        _table_parts(traits.PUBLICATION_ENTRY),
        pubname="name",
        schemaname="schema",
        tablename="table",
    ),
    "information_schema.schemata": _catalog(_schemas, schema_name="name"),
    "information_schema.tables": _catalog(
        _relations(TABLE, traits.VIEW), table_schema="schema", table_name="name", table_type="type"
    ),
    "information_schema.views": _catalog(
        _relations(traits.VIEW), table_schema="schema", table_name="name"
    ),
    "information_schema.columns": _catalog(
        catalog_tables.standard_columns,
        table_schema="schema",
        table_name="table",
        column_name="name",
        ordinal_position="number",
        column_default="default",
        is_nullable="is_nullable",
        is_identity="is_identity",
        is_generated="is_generated",
        data_type="data_type",
        udt_name="type_name",
        character_maximum_length="length",
    ),
    "information_schema.table_constraints": _catalog(
        catalog_tables.constraints,
        constraint_schema="schema",
        constraint_name="name",
        table_schema="schema",
        table_name="table",
        constraint_type="kind",
    ),
    "information_schema.referential_constraints": _catalog(
        catalog_tables.foreign_keys,
        constraint_schema="schema",
        constraint_name="name",
        delete_rule="on_delete",
        update_rule="on_update",
    ),
    "information_schema.key_column_usage": Catalog(catalog_tables.key_columns, _KEY_COLUMNS),
    "information_schema.constraint_column_usage": Catalog(
        catalog_tables.used_columns, _KEY_COLUMNS
    ),
    "information_schema.sequences": _catalog(
        _sequences, sequence_schema="schema", sequence_name="name"
    ),
    "information_schema.routines": _catalog(
        _routines, routine_schema="schema", routine_name="name", routine_type="kind"
    ),
    "information_schema.triggers": _catalog(
        _trigger_events,
        trigger_schema="schema",
        trigger_name="name",
        event_object_schema="schema",
        event_object_table="table",
        event_manipulation="event",
    ),
}
