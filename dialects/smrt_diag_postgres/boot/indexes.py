"""Indexes, also those of key constraints, and their copies on partitions."""

from dataclasses import replace
from functools import partial

from smrt_diag.model import Index, IndexKey, KeyKind, Name
from smrt_diag_postgres.boot import naming
from smrt_diag_postgres.boot.binding import (
    resolve,
    row_expression,
    type_collation,
    type_text,
)
from smrt_diag_postgres.boot.state import RefusedError, Relation, State
from smrt_diag_postgres.boot.type_names import is_built_in
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.labels import label
from smrt_diag_postgres.syntax.names import qualified, quote, words_in
from smrt_diag_postgres.syntax.parser import (
    Node,
    name_parts,
    options,
    parse_expression,
    scalar,
    strings,
)

_NAME_LABELS = {
    None: "idx",
    KeyKind.PRIMARY: "pkey",
    KeyKind.UNIQUE: "key",
    KeyKind.EXCLUSION: "excl",
}


def create_index(state: State, statement: Node) -> None:
    relation = state.relation(state.locate("relation", name_parts(statement["relation"])))
    name = statement.get("idxname", "")
    if name and not state.is_new_relation(Name(relation.name.schema, name), statement):
        return
    method = statement["accessMethod"]
    keys = [index_key(state, relation, e["IndexElem"], method) for e in statement["indexParams"]]
    included = statement.get("indexIncludingParams")
    index = Index(
        name,
        tuple(keys),
        "unique" in statement,
        where=row_expression(state, statement.get("whereClause"), relation.name),
        include=tuple(e["IndexElem"].get("name", "") for e in included) if included else (),
        method=None if method == "btree" else method,
        nulls_not_distinct="nulls_not_distinct" in statement,
        parameters=clauses.sorted_parameters(parameters(statement.get("options"))),
    )
    add_index(state, relation, index, recurse="inh" in statement["relation"])


def parameters(definitions: list[Node] | None) -> dict[str, str]:
    if not definitions:
        return {}
    return {name: scalar(arg) if arg else "true" for name, arg in options(definitions).items()}


def index_key(
    state: State, relation: Relation, element: Node, method: str, operator: str = ""
) -> IndexKey:
    descending = element["ordering"] == "SORTBY_DESC"
    nulls = element["nulls_ordering"]
    nulls_first = descending if nulls == "SORTBY_NULLS_DEFAULT" else nulls == "SORTBY_NULLS_FIRST"
    if len(element) == 3 and "name" in element and not (descending or nulls_first or operator):
        return IndexKey(element["name"])

    expression, collation = element.get("expr"), element.get("collation")
    while expression and "CollateClause" in expression:
        collation = collation or expression["CollateClause"]["collname"]
        expression = expression["CollateClause"]["arg"]
    key = IndexKey(element.get("name") or _plain_column(state, relation, expression))
    if key.column is None:
        key = IndexKey(None, row_expression(state, expression, relation.name))
    column = relation.column(key.column) if key.column else None

    class_name, class_parameters = "", parameters(element.get("opclassopts"))
    if "opclass" in element:
        class_name = qualified(resolve(state, "operator class", strings(element["opclass"])))
        defaults = state.live().default_classes
        # Nothing is known of a type whose extension the live database lacks.
        is_known = column is None or "." in column.type or is_built_in(column.type)
        is_implied = is_known and clauses.is_implied_class(defaults, method, class_name, column)
        if is_implied and not class_parameters:
            class_name = ""
    collation_clause = ""
    if collation:
        written = qualified(resolve(state, "collation", strings(collation)))
        of_type = partial(type_collation, state)
        collation_clause = clauses.key_collation(written, key, relation.table.columns, of_type)
    spelled = clauses.KeyOptions(
        collation_clause,
        class_name,
        clauses.parameters(class_parameters),
        descending,
        nulls_first,
        operator,
    )
    return key._replace(options=spelled.spell())


def _plain_column(state: State, relation: Relation, expression: Node | None) -> str | None:
    """Return the column that an expression is, perhaps cast to the type that it already has."""
    cast = expression.get("TypeCast") if expression else None
    inner = cast["arg"] if cast else expression
    name = label(inner) if inner and "ColumnRef" in inner else None
    column = relation.table.columns.get(name or "")
    if column and (not cast or type_text(state, cast["typeName"]) == column.type):
        return name
    return None


def add_index(state: State, relation: Relation, index: Index, *, recurse: bool = True) -> None:
    """Add an index, naming it if it has no name, and give one to each partition."""
    for column in (*(key.column for key in index.keys), *index.include):
        if column is not None and relation.complete:
            relation.column(column)
    if index.where == "true":  # the server stores no such predicate
        index.where = None
    if not index.name:
        index.name, index.named = _made_up_name(state, relation, index), False
    state.add_part(relation, index)
    if relation.children and relation.is_partitioned:
        index.valid = recurse
        for partition in relation.children if recurse else ():
            extend_to_partition(state, partition, index)


def _made_up_name(state: State, relation: Relation, index: Index) -> str:
    keys = (
        key.column or label(parse_expression(key.expression or "")) or "expr" for key in index.keys
    )
    columns = (
        [] if index.constraint is KeyKind.PRIMARY else naming.distinct([*keys, *index.include])
    )
    return naming.relation_name(state, relation.name, columns, _NAME_LABELS[index.constraint])


def unnamed_copy(index: Index) -> Index:
    return replace(index, name="", named=True, valid=True)


def _structure(index: Index) -> Index:
    """Leave out what need not agree for a partition's index to be attached to its parent's."""
    return replace(unnamed_copy(index), constraint=None, parameters=(), deferral=None)


def extend_to_partition(state: State, partition: Relation, parent_index: Index) -> None:
    """Attach the partition's like index, or build one."""
    wanted = _structure(parent_index)
    for index in partition.table.indexes:
        is_free = not any(index is attached for attached, _ in partition.attached)
        is_alike = _structure(index) == wanted
        if is_free and is_alike and (index.constraint or not parent_index.constraint):
            break
    else:
        index = unnamed_copy(parent_index)
        add_index(state, partition, index)
    partition.attached.append((index, parent_index))


def rebuild_indexes(state: State, relation: Relation, column: str) -> None:
    """After a change of type, a cast to that type goes, and partitions' indexes get new names."""
    idle_cast = f"({quote(column)})::{relation.column(column).type}"
    for index in (index for member in relation.family() for index in member.table.indexes):
        index.keys = tuple(
            IndexKey(column, None, key.options) if key.expression == idle_cast else key
            for key in index.keys
        )
    for partition in relation.children:
        for own, parent_index in list(partition.attached):
            if column in words_in(clauses.index_body(own)):
                remove_index(state, partition, own)
                extend_to_partition(state, partition, parent_index)


def find_index(state: State, name: Name) -> tuple[Relation, Index]:
    if name not in state.indexes:
        raise RefusedError("undefined_object", f"no script creates the index {qualified(name)}")
    return state.indexes[name], state.indexes[name].index(name.name)


def attach_index(state: State, parent_name: Name, name: Name) -> None:
    parent, parent_index = find_index(state, parent_name)
    partition, index = find_index(state, name)
    partition.attached.append((index, parent_index))
    _validate_upwards(parent, parent_index)


def _validate_upwards(relation: Relation, index: Index) -> None:
    """An index made ON ONLY becomes valid once every partition has attached a valid one."""
    index.valid = all(
        any(own.valid and parent is index for own, parent in partition.attached)
        for partition in reversed(relation.children)  # the last is the last to be attached
    )
    for own, parent_index in relation.attached:
        if own is index and index.valid:
            _validate_upwards(relation.parents[0], parent_index)


def remove_index(state: State, relation: Relation, index: Index) -> None:
    state.remove_part(relation, index)
    for partition in relation.children:
        for own in [own for own, parent in partition.attached if parent is index]:
            remove_index(state, partition, own)
    if relation.table.traits.get(traits.REPLICA_IDENTITY) == replica_index(index.name):
        del relation.table.traits[traits.REPLICA_IDENTITY]


def replica_index(name: str) -> str:
    return f"USING INDEX {quote(name)}"
