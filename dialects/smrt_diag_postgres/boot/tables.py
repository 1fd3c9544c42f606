"""CREATE TABLE, and a column's definition."""

from dataclasses import replace

from smrt_diag.model import Column, Name, ObjectKey, Table
from smrt_diag_postgres.boot import indexes, inheritance, sequences
from smrt_diag_postgres.boot.binding import (
    Binder,
    collation_text,
    column_default,
    row_expression,
    type_text,
)
from smrt_diag_postgres.boot.constraints import add_constraints
from smrt_diag_postgres.boot.printing import print_partition_key
from smrt_diag_postgres.boot.scopes import row_scope
from smrt_diag_postgres.boot.state import (
    RefusedError,
    Relation,
    State,
    set_trait,
    unknown,
)
from smrt_diag_postgres.boot.user_types import attributes_of
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.sequences import next_value
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.names import qualified, quote
from smrt_diag_postgres.syntax.parser import Node, name_parts, string_nodes, strings

_SERIAL_TYPES = {
    "smallserial": "smallint",
    "serial2": "smallint",
    "serial": "integer",
    "serial4": "integer",
    "bigserial": "bigint",
    "serial8": "bigint",
}
# A column's constraint is followed by its attributes as constraints of their own.
_ATTRIBUTES = {
    "CONSTR_ATTR_DEFERRABLE": "deferrable",
    "CONSTR_ATTR_DEFERRED": "initdeferred",
}
_LIKE_CONSTRAINTS, _LIKE_DEFAULTS, _LIKE_GENERATED, _LIKE_IDENTITY, _LIKE_INDEXES = 4, 8, 16, 32, 64


def create_foreign_table(state: State, statement: Node) -> None:
    if relation := create_table(state, statement["base"]):
        relation.table.traits[traits.SERVER] = quote(statement["servername"])


def new_table(state: State, target: Node, statement: Node) -> Relation | None:
    """Add an empty table, unless IF NOT EXISTS finds one."""
    name = state.new_relation_name(target)
    if not state.is_new_relation(name, statement):
        return None
    relation = state.relations[name] = Relation(Table(name))
    if target["relpersistence"] == "u":
        relation.table.traits[traits.PERSISTENCE] = "UNLOGGED"
    return relation


def create_table(state: State, statement: Node) -> Relation | None:
    parents = [
        state.locate("relation", name_parts(parent["RangeVar"]))
        for parent in statement.get("inhRelations", ())
    ]
    relation = new_table(state, statement["relation"], statement)
    if relation is None:
        return None
    try:
        _define_table(state, relation, [state.relation(name) for name in parents], statement)
    except RefusedError as error:
        relation.complete = False
        raise RefusedError(error.condition, str(error), relation.key) from None
    if "options" in statement:
        state.ignored["storage setting"] += 1
    return relation


def _define_table(
    state: State, relation: Relation, parents: list[Relation], statement: Node
) -> None:
    for parent in parents:
        inheritance.inherit_columns(relation, parent)
    if "ofTypename" in statement:
        name = state.locate("type", strings(statement["ofTypename"]["names"]))
        relation.of_type = state.user_type(name)
        relation.table.columns.update(_like_columns(state, name))
    definitions: list[Node] = []
    generated: list[tuple[Column, Node]] = []
    liked: list[tuple[Relation, int]] = []
    for element in statement.get("tableElts", ()):
        if "ColumnDef" in element:
            define_column(state, relation, element["ColumnDef"], definitions, generated)
        elif "Constraint" in element:
            definitions.append(element["Constraint"])
        else:
            liked += _copy_columns(state, relation, element["TableLikeClause"])
    bind_generated(state, relation, generated)
    if key := statement.get("partspec"):
        Binder(state).visit(key, row_scope(state, relation.name))
        set_trait(relation.table, traits.PARTITION_KEY, print_partition_key(key))
    for parent in parents:
        inheritance.link(state, relation, parent, statement.get("partbound"))
    for definition in definitions:
        if "is_enforced" in definition:  # NOT VALID means nothing on a new table
            definition["initially_valid"] = True
    add_constraints(state, relation, definitions)
    for source, included in liked:
        _copy_parts(state, relation, source, included)
    if parents:
        inheritance.absorb_inherited(state, relation)


def define_column(
    state: State,
    relation: Relation,
    definition: Node,
    constraints: list[Node],
    generated: list[tuple[Column, Node]],
) -> Column:
    """Add a column. What may name later columns is put in the two lists instead of applied."""
    name, type_name = definition["colname"], definition.get("typeName")
    column = relation.table.columns.get(name)
    serial = type_name and _SERIAL_TYPES.get(type_name["names"][0]["String"]["sval"])
    if column is None and type_name:
        column = relation.table.columns[name] = Column(name, serial or type_text(state, type_name))
    elif column is None or type_name:
        column = relation.column(name)
        relation.only_inherited.discard(name)
    if serial:
        sequence = sequences.create_owned(state, relation, column, {})
        column.default, column.not_null = next_value(sequence), True
    if "collClause" in definition:
        column.collation = collation_text(state, definition["collClause"]["collname"], column.type)
    for node in definition.get("constraints", ()):
        constraint = node["Constraint"]
        kind = constraint["contype"]
        if kind == "CONSTR_NOTNULL":
            column.not_null = True
            if "conname" in constraint:
                relation.not_null_names[constraint["conname"]] = name
        elif kind == "CONSTR_DEFAULT":
            column.default = column_default(state, constraint["raw_expr"], column.type)
        elif kind == "CONSTR_IDENTITY":
            add_identity(state, relation, column, constraint)
        elif kind == "CONSTR_GENERATED":
            column.stored = constraint["generated_kind"] == "s"
            generated.append((column, constraint["raw_expr"]))
        else:
            _defer_constraint(constraints, constraint, name)
    return column


def _defer_constraint(constraints: list[Node], constraint: Node, column: str) -> None:
    kind = constraint["contype"]
    if kind in _ATTRIBUTES and constraints:
        constraints[-1][_ATTRIBUTES[kind]] = True
    elif kind == "CONSTR_ATTR_NOT_ENFORCED" and constraints:
        constraints[-1].pop("is_enforced", None)
        constraints[-1].pop("initially_valid", None)
    elif kind != "CONSTR_NULL" and not kind.startswith("CONSTR_ATTR"):
        constraint["fk_attrs" if kind == "CONSTR_FOREIGN" else "keys"] = string_nodes(column)
        constraints.append(constraint)


def bind_generated(state: State, relation: Relation, generated: list[tuple[Column, Node]]) -> None:
    for column, expression in generated:
        column.generated = row_expression(state, expression, relation.name)


def add_identity(state: State, relation: Relation, column: Column, definition: Node) -> None:
    column.numbering, column.not_null = clauses.IDENTITIES[definition["generated_when"]], True
    sequences.create_owned(state, relation, column, definition)


def _like_columns(state: State, source: Name) -> dict[str, Column]:
    composite = state.objects.get(ObjectKey(traits.COMPOSITE, source))
    relation = state.relations.get(source)
    if composite:
        return attributes_of(composite)
    if relation and relation.complete and all(c.type for c in relation.table.columns.values()):
        return relation.table.columns
    raise unknown(f"the columns of {qualified(source)} are unknown")


def _copy_columns(state: State, relation: Relation, like: Node) -> list[tuple[Relation, int]]:
    """Copy the columns for LIKE, and return the source of further parts if it is a table."""
    name, included = state.locate("relation", name_parts(like["relation"])), like.get("options", 0)
    for original in _like_columns(state, name).values():
        column = Column(original.name, original.type, original.not_null, None, original.collation)
        relation.table.columns[column.name] = column
        if included & _LIKE_DEFAULTS:
            column.default = original.default
            state.note_mentions(column.default)
        if included & _LIKE_GENERATED:
            column.generated, column.stored = original.generated, original.stored
        if included & _LIKE_IDENTITY and original.numbering:
            column.numbering = original.numbering
            model = state.sequences[
                sequences.owned_by(state, state.relations[name], column.name)[0]
            ]
            copy = sequences.create_owned(state, relation, column, {})
            state.sequences[copy] = replace(model, owner=(relation.name, column.name))
    return [(state.relations[name], included)] if name in state.relations else []


def _copy_parts(state: State, relation: Relation, source: Relation, included: int) -> None:
    if included & _LIKE_CONSTRAINTS:
        for check in (*source.table.checks, *inheritance.inherited_parts(source)[0]):
            state.add_part(relation, replace(check, valid=check.enforced))
    if included & _LIKE_INDEXES:
        for index in source.table.indexes:
            indexes.add_index(state, relation, indexes.unnamed_copy(index))
