"""Adding and dropping a table's constraints."""

from collections.abc import Iterator
from dataclasses import replace

from smrt_diag.model import CheckConstraint, Deferral, ForeignKey, Index, IndexKey, KeyKind, Name
from smrt_diag_postgres.boot import indexes, naming
from smrt_diag_postgres.boot.binding import row_expression
from smrt_diag_postgres.boot.inheritance import absorb_inherited
from smrt_diag_postgres.boot.state import Part, RefusedError, Relation, State, unknown
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.labels import label
from smrt_diag_postgres.syntax.names import qualified
from smrt_diag_postgres.syntax.parser import Node, name_parts, strings, walk

_KEY_KINDS = {
    "CONSTR_PRIMARY": KeyKind.PRIMARY,
    "CONSTR_UNIQUE": KeyKind.UNIQUE,
    "CONSTR_EXCLUSION": KeyKind.EXCLUSION,
}
# The server creates a statement's constraints in this order, which decides the names they get.
_ORDER = ("CONSTR_CHECK", "CONSTR_NOTNULL", "CONSTR_PRIMARY", *_KEY_KINDS, "CONSTR_FOREIGN")
_RANKS = {kind: min(_ORDER.index(kind), 3) for kind in _ORDER} | {"CONSTR_FOREIGN": 4}


def add_constraints(
    state: State, relation: Relation, definitions: list[Node], *, recurse: bool = True
) -> None:
    """Add the constraints of one CREATE TABLE or one action of ALTER TABLE."""
    keys: list[Index] = []
    definitions.sort(key=lambda definition: _RANKS[definition["contype"]])
    for definition in definitions:
        kind = definition["contype"]
        if kind == "CONSTR_CHECK":
            _add_check(state, relation, definition)
        elif kind == "CONSTR_NOTNULL":
            _add_not_null(relation, definition, recurse)
        elif "indexname" in definition:
            _promote_index(state, relation, definition)
        elif kind in _KEY_KINDS:
            _merge_key(keys, _key_index(state, relation, definition))
    for index in keys:
        _check_key(state, relation, index)
        indexes.add_index(state, relation, index, recurse=recurse)
        _require_key_columns(relation, index, recurse)
    for definition in definitions:
        if definition["contype"] == "CONSTR_FOREIGN":
            _add_foreign_key(state, relation, definition)
    for child in relation.family()[1:]:
        absorb_inherited(state, child)


def _refuse_duplicate(state: State, relation: Relation, name: str) -> None:
    if relation in state.constraints.get(name, ()):
        message = f"{qualified(relation.name)} already has a constraint {name}"
        raise RefusedError("duplicate_object", message)


def _deferral(definition: Node) -> Deferral | None:
    return clauses.deferral(definition.get("deferrable"), definition.get("initdeferred"))


def _add_check(state: State, relation: Relation, definition: Node) -> None:
    expression, name = definition["raw_expr"], definition.get("conname")
    text = row_expression(state, expression, relation.name) or ""
    if name:
        _refuse_duplicate(state, relation, name)
    else:
        references = ({kind: node} for kind, node in walk(expression) if kind == "ColumnRef")
        used = {label(reference) for reference in references}
        name = naming.constraint_name(state, relation.name, [*used] * (len(used) == 1), "check")
    check = CheckConstraint(
        name,
        text,
        no_inherit="is_no_inherit" in definition,
        enforced="is_enforced" in definition,
        valid="initially_valid" in definition,
        named="conname" in definition,
    )
    state.add_part(relation, check)


def _add_not_null(relation: Relation, definition: Node, recurse: bool) -> None:
    (column,) = strings(definition["keys"])
    if "conname" in definition:
        relation.not_null_names[definition["conname"]] = column
    if "initially_valid" in definition:
        set_not_null(relation, column, True, recurse and "is_no_inherit" not in definition)


def set_not_null(relation: Relation, column: str, value: bool, recurse: bool = True) -> None:
    for member in relation.family(recurse):
        member.column(column).not_null = value


def not_null_column(relation: Relation, constraint: str) -> str | None:
    """Return the column of a NOT NULL constraint; since version 18 these have names."""
    made_up = (
        column
        for column in relation.table.columns
        if naming.made_up_name(relation.name.name, [column], "not_null") == constraint
    )
    return relation.not_null_names.get(constraint) or next(made_up, None)


def _key_index(state: State, relation: Relation, definition: Node) -> Index:
    kind = _KEY_KINDS[definition["contype"]]
    method = definition.get("access_method", "btree")
    keys = [IndexKey(column) for column in strings(definition.get("keys"))]
    if "without_overlaps" in definition:
        keys[-1] = keys[-1]._replace(options=clauses.WITHOUT_OVERLAPS)
    for exclusion in definition.get("exclusions", ()):
        element, operator_name = exclusion["List"]["items"]
        operator = strings(operator_name["List"]["items"])[-1]
        keys.append(indexes.index_key(state, relation, element["IndexElem"], method, operator))
    storage = indexes.parameters(definition.get("options"))
    return Index(
        definition.get("conname", ""),
        tuple(keys),
        kind is not KeyKind.EXCLUSION,
        kind,
        row_expression(state, definition.get("where_clause"), relation.name),
        tuple(strings(definition.get("including"))),
        None if method == "btree" else method,
        "nulls_not_distinct" in definition,
        clauses.sorted_parameters(storage),
        _deferral(definition),
    )


def _merge_key(keys: list[Index], index: Index) -> None:
    """Like keys of one statement become one, under the first name that is given."""
    for earlier in keys:
        if replace(index, name=earlier.name, constraint=earlier.constraint) == earlier:
            earlier.name = earlier.name or index.name
            return
    keys.append(index)


def primary_key(table_indexes: list[Index]) -> Index | None:
    return next((index for index in table_indexes if index.constraint is KeyKind.PRIMARY), None)


def _check_key(state: State, relation: Relation, index: Index) -> None:
    if index.constraint is KeyKind.PRIMARY and primary_key(relation.table.indexes):
        message = f"{qualified(relation.name)} already has a primary key"
        raise RefusedError("invalid_table_definition", message)
    if index.name:
        state.is_new_relation(Name(relation.name.schema, index.name), {})
        _refuse_duplicate(state, relation, index.name)


def _require_key_columns(relation: Relation, index: Index, recurse: bool) -> None:
    for key in index.keys if index.constraint is KeyKind.PRIMARY else ():
        set_not_null(relation, key.column or "", True, recurse)


def _promote_index(state: State, relation: Relation, definition: Node) -> None:
    owner, index = indexes.find_index(state, Name(relation.name.schema, definition["indexname"]))
    _refuse_duplicate(state, relation, definition.get("conname", index.name))
    state.unregister(owner, index)
    index.name = definition.get("conname", index.name)
    index.constraint = _KEY_KINDS[definition["contype"]]
    index.deferral = _deferral(definition)
    state.register(owner, index)
    _require_key_columns(relation, index, recurse=True)


def _add_foreign_key(state: State, relation: Relation, definition: Node) -> None:
    columns, name = strings(definition["fk_attrs"]), definition.get("conname")
    for column in columns:
        relation.column(column)
    if name:
        _refuse_duplicate(state, relation, name)
    target = state.resolve("relation", name_parts(definition["pktable"]))
    key = ForeignKey(
        name or naming.constraint_name(state, relation.name, columns, "fkey"),
        tuple(columns),
        target,
        tuple(strings(definition.get("pk_attrs")) or _implied_columns(state, relation, target)),
        on_delete=clauses.ACTIONS[definition["fk_del_action"]],
        on_update=clauses.ACTIONS[definition["fk_upd_action"]],
        set_on_delete=tuple(strings(definition.get("fk_del_set_cols"))),
        match_full=definition["fk_matchtype"] == "f",
        deferral=_deferral(definition),
        enforced="is_enforced" in definition,
        valid="initially_valid" in definition,
        named=name is not None,
    )
    state.add_part(relation, key)


def _implied_columns(state: State, relation: Relation, target: Name) -> Iterator[str]:
    declared = state.relations.get(target)
    table = declared.table if declared else state.live().tables.get(target)
    key = primary_key(table.indexes) if table else None
    if key is None:
        raise unknown(f"the primary key of {qualified(target)} is unknown", relation.key)
    return (part.column or "" for part in key.keys)


def find_constraint(relation: Relation, name: str) -> Part:
    if part := relation.constraint(name):
        return part
    message = f"no script gives {qualified(relation.name)} a constraint {name}"
    raise RefusedError("undefined_object", message, relation.key)


def drop_part(state: State, relation: Relation, part: Part) -> None:
    """Drop an index or constraint, and the foreign keys that rest on it."""
    if not isinstance(part, Index):
        state.remove_part(relation, part)
        return
    # A foreign key rests on the oldest unique index that fits it.
    for referrer, key in state.keys_to(relation.name) if part.unique else ():
        fitting = (
            index
            for index in relation.table.indexes
            if index.unique
            and not index.where
            and {k.column for k in index.keys} == set(key.target_columns)
        )
        if next(fitting, None) is part:
            state.remove_part(referrer, key)
    indexes.remove_index(state, relation, part)
