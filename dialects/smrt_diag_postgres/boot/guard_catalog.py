"""The declared schema as rows of the system catalogs, for the guards of DO blocks to query.

A Name stands for the OID of a relation or type, and a schema's name for its own.
"""

from collections.abc import Callable, Iterator, Mapping

from smrt_diag.model import CheckConstraint, Index, Name, SchemaObject
from smrt_diag_postgres.boot.state import TABLE, Relation, State, is_constraint
from smrt_diag_postgres.boot.type_names import BUILT_IN_TYPES
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.clauses import FIRING_STATES, without_modifier
from smrt_diag_postgres.syntax.names import mentions_in, split_list

Row = dict[str, object]
Hints = Mapping[str, object]  # values that the query demands of columns, to narrow a long scan

_RELATION_KINDS = {TABLE: "r", traits.VIEW: "v", traits.MATERIALIZED_VIEW: "m"}
_TABLE_TYPES = {TABLE: "BASE TABLE", traits.VIEW: "VIEW"}
_CONSTRAINT_CODES = {
    "PRIMARY KEY": "p",
    "UNIQUE": "u",
    "EXCLUDE": "x",
    "CHECK": "c",
    "FOREIGN KEY": "f",
}
_FIRING_CODES = {clause: code for code, clause in FIRING_STATES.items()}
_INTERNAL_NAMES = {text: name for name, text in BUILT_IN_TYPES.items()} | {"character": "bpchar"}


def _row(**values: object) -> Row:
    """Return a row, in which `a__b=value` gives two catalogs' columns the same value."""
    return {name: value for names, value in values.items() for name in names.split("__")}


def _objects(state: State, *kinds: str) -> Iterator[SchemaObject]:
    return (item for item in state.objects.values() if item.kind in kinds)


def _relations(state: State, hints: Hints) -> Iterator[Relation]:
    wanted = hints.get("table_name") or hints.get("tablename") or hints.get("relname")
    return (r for name, r in state.relations.items() if wanted in (None, name.name))


def _schemas(state: State, _: Hints) -> Iterator[Row]:
    declared = (item.name.name for item in _objects(state, traits.SCHEMA))
    return (
        _row(oid__nspname__schema_name=name) for name in {*declared, *state.base_path, "public"}
    )


def _classes(state: State, hints: Hints) -> Iterator[Row]:
    kinds = {
        **dict.fromkeys(state.indexes, "i"),
        **dict.fromkeys(state.sequences, "S"),
        **{
            r.name: "p" if r.is_partitioned else _RELATION_KINDS[r.kind]
            for r in _relations(state, hints)
        },
    }
    for name, kind in kinds.items():
        if hints.get("relname") in (None, name.name):
            yield _row(oid=name, relname=name.name, relnamespace=name.schema, relkind=kind)


def _tables_of(*kinds: str) -> Callable[[State, Hints], Iterator[Row]]:
    def rows(state: State, hints: Hints) -> Iterator[Row]:
        for relation in _relations(state, hints):
            if relation.kind in kinds:
                yield _row(
                    schemaname__table_schema=relation.name.schema,
                    tablename__viewname__matviewname__table_name=relation.name.name,
                    table_type=_TABLE_TYPES.get(relation.kind),
                    rowsecurity=traits.ROW_SECURITY in relation.table.traits,
                )

    return rows


def _columns(state: State, hints: Hints) -> Iterator[Row]:
    for relation in _relations(state, hints):
        for number, column in enumerate(relation.table.columns.values(), 1):
            row = _row(
                attrelid=relation.name,
                table_schema=relation.name.schema,
                table_name=relation.name.name,
                attname__column_name=column.name,
                attnum__ordinal_position=number,
                attisdropped=False,
                attnotnull=column.not_null,
                is_nullable="NO" if column.not_null else "YES",
            )
            yield row | _type_columns(state, without_modifier(column.type))


def _type_columns(state: State, text: str) -> Row:
    if text.endswith("[]"):
        return {"data_type": "ARRAY"}
    if text in _INTERNAL_NAMES:
        return {"data_type": text, "udt_name": _INTERNAL_NAMES[text]}
    for name, _ in mentions_in(text):
        found = state.user_type(name)
        if not found or found.kind != traits.DOMAIN:
            return {"data_type": "USER-DEFINED", "udt_name": name.name}
    return {}


def _constraints(state: State, hints: Hints) -> Iterator[Row]:
    wanted = hints.get("conname") or hints.get("constraint_name")
    holders = state.constraints.get(str(wanted), []) if wanted else _relations(state, hints)
    for relation in holders:
        for part in filter(is_constraint, relation.parts()):
            if isinstance(part, Index):
                kind = part.constraint or ""
            else:
                kind = "CHECK" if isinstance(part, CheckConstraint) else "FOREIGN KEY"
            yield _row(
                conname__constraint_name=part.name,
                connamespace__constraint_schema__table_schema=relation.name.schema,
                conrelid=relation.name,
                confrelid=getattr(part, "target", None),
                table_name=relation.name.name,
                contype=_CONSTRAINT_CODES[kind],
                constraint_type=kind,
                convalidated=part.valid,
            )


def _indexes(state: State, hints: Hints) -> Iterator[Row]:
    for name, relation in state.indexes.items():
        if hints.get("indexname") in (None, name.name):
            yield _row(schemaname=name.schema, indexname=name.name, tablename=relation.name.name)


def _sequences(state: State, _: Hints) -> Iterator[Row]:
    for schema, name in state.sequences:
        yield _row(schemaname__sequence_schema=schema, sequencename__sequence_name=name)


def _types(state: State, hints: Hints) -> Iterator[Row]:
    codes = {item.name: item.kind[0] for item in _objects(state, *traits.TYPE_KINDS)}
    for name, code in (codes | dict.fromkeys(state.relations, "c")).items():
        if hints.get("typname") in (None, name.name):
            yield _row(oid=name, typname=name.name, typnamespace=name.schema, typtype=code)


def _labels(state: State, _: Hints) -> Iterator[Row]:
    for enum in _objects(state, traits.ENUM):
        for label in split_list(enum.traits.get(traits.LABELS, "")):
            yield _row(enumtypid=enum.name, enumlabel=label[1:-1].replace("''", "'"))


def _objects_of(*kinds: str) -> Callable[[State, Hints], Iterator[Row]]:
    def rows(state: State, _: Hints) -> Iterator[Row]:
        for item in _objects(state, *kinds):
            schema, name = item.name
            yield _row(
                tgname__trigger_name__polname__policyname__proname__routine_name__extname=name,
                schemaname__trigger_schema__event_object_schema=schema,
                pronamespace__routine_schema=schema,
                tgrelid__polrelid=Name(schema, item.detail),
                tablename__event_object_table=item.detail,
                tgisinternal=False,
                tgenabled=_FIRING_CODES[item.traits.get(traits.STATE, "")],
            )

    return rows


CATALOGS: dict[str, Callable[[State, Hints], Iterator[Row]]] = {
    "pg_namespace": _schemas,
    "information_schema.schemata": _schemas,
    "pg_class": _classes,
    "pg_tables": _tables_of(TABLE),
    "pg_views": _tables_of(traits.VIEW),
    "pg_matviews": _tables_of(traits.MATERIALIZED_VIEW),
    "information_schema.tables": _tables_of(TABLE, traits.VIEW),
    "information_schema.views": _tables_of(traits.VIEW),
    "pg_attribute": _columns,
    "information_schema.columns": _columns,
    "pg_constraint": _constraints,
    "information_schema.table_constraints": _constraints,
    "pg_indexes": _indexes,
    "pg_sequences": _sequences,
    "information_schema.sequences": _sequences,
    "pg_type": _types,
    "pg_enum": _labels,
    "pg_trigger": _objects_of(traits.TRIGGER),
    "information_schema.triggers": _objects_of(traits.TRIGGER),
    "pg_policy": _objects_of(traits.POLICY),
    "pg_policies": _objects_of(traits.POLICY),
    "pg_proc": _objects_of(*traits.ROUTINE_KINDS),
    "information_schema.routines": _objects_of(traits.FUNCTION, traits.PROCEDURE),
    "pg_extension": _objects_of(traits.EXTENSION),
}
