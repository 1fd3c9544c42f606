"""ALTER TABLE, and the forms of ALTER INDEX, VIEW and TYPE that share its syntax."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from smrt_diag.model import CheckConstraint, Column, Index, Name, ObjectKey, ObjectKind
from smrt_diag_postgres.boot import (
    constraints,
    drops,
    indexes,
    inheritance,
    retyping,
    sequences,
    tables,
)
from smrt_diag_postgres.boot.binding import column_default, row_expression
from smrt_diag_postgres.boot.state import (
    TABLE,
    AlreadyGoneError,
    RefusedError,
    Relation,
    State,
    set_trait,
    unknown,
)
from smrt_diag_postgres.boot.user_types import alter_attributes
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.names import qualified, split_list
from smrt_diag_postgres.syntax.parser import Node, name_parts, options, scalar

_STORAGE_ACTIONS = frozenset(
    "AT_" + action
    for action in (
        *("SetStatistics", "SetOptions", "ResetOptions", "SetStorage", "SetCompression"),
        *("ClusterOn", "DropCluster", "DropOids", "SetAccessMethod", "SetTableSpace"),
        *("GenericOptions", "AlterColumnGenericOptions", "AddOf", "DropOf"),
        "DetachPartitionFinalize",
    )
)
_PARAMETER_ACTIONS = ("AT_SetRelOptions", "AT_ResetRelOptions")
_TABLE_TRAITS = {
    "AT_SetLogged": (traits.PERSISTENCE, ""),
    "AT_SetUnLogged": (traits.PERSISTENCE, "UNLOGGED"),
    "AT_EnableRowSecurity": (traits.ROW_SECURITY, "ENABLE"),
    "AT_DisableRowSecurity": (traits.ROW_SECURITY, ""),
    "AT_ForceRowSecurity": (traits.OWNER_ROW_SECURITY, "FORCE"),
    "AT_NoForceRowSecurity": (traits.OWNER_ROW_SECURITY, ""),
}
_FIRING_STATES = {"Enable": "O", "Disable": "D", "EnableAlways": "A", "EnableReplica": "R"}
_FIRING_ACTIONS = {
    f"AT_{verb}{noun}": (kind, clauses.FIRING_STATES[code])
    for verb, code in _FIRING_STATES.items()
    for noun, kind in (
        *((noun, traits.TRIGGER) for noun in ("Trig", "TrigAll", "TrigUser")),
        ("Rule", traits.RULE),
    )
}


class Action(NamedTuple):
    state: State
    relation: Relation
    command: Node
    recurse: bool  # False after ONLY

    @property
    def name(self) -> str:
        return str(self.command.get("name", ""))

    @property
    def definition(self) -> Node:
        fields: Node = next(iter(self.command["def"].values()))
        return fields

    def columns(self) -> list[Column]:
        """Return the named column of the table and of the descendants that the action reaches."""
        return [member.column(self.name) for member in self.relation.family(self.recurse)]


def alter_table(state: State, statement: Node) -> None:
    name = state.locate("relation", name_parts(statement["relation"]))
    commands = [command["AlterTableCmd"] for command in statement["cmds"]]
    for command in sorted(commands, key=_pass_of):
        action = command["subtype"]
        if action == "AT_ChangeOwner":
            state.ignored["ownership"] += 1
        elif action in _STORAGE_ACTIONS or name in state.sequences:
            state.ignored["storage setting"] += 1
        elif name in state.indexes:
            _alter_index(state, name, command)
        elif composite := state.objects.get(ObjectKey(traits.COMPOSITE, name)):
            alter_attributes(state, composite, command)
            for typed in [r for r in state.relations.values() if r.of_type is composite]:
                _apply(Action(state, typed, command, recurse=True))
        elif name in state.relations or not statement.get("missing_ok"):
            try:
                _apply(Action(state, state.relation(name), command, "inh" in statement["relation"]))
            except RefusedError as error:
                if name not in state.relations and not any(map(_pass_of, commands)):
                    raise AlreadyGoneError(error.condition, str(error)) from None
                error.subject = error.subject or state.relations[name].key
                raise


def _pass_of(command: Node) -> int:
    """The server runs one statement's actions in passes, whatever their written order."""
    action = command["subtype"]
    if action.startswith("AT_Drop") or (action == "AT_ColumnDefault" and "def" not in command):
        return 0
    if action == "AT_AddConstraint":
        return 4 if command["def"]["Constraint"]["contype"] == "CONSTR_FOREIGN" else 3
    return {"AT_AlterColumnType": 1, "AT_AddColumn": 2}.get(action, 5)


def _apply(action: Action) -> None:
    kind = action.command["subtype"]
    if kind in _TABLE_TRAITS:
        set_trait(action.relation.table, *_TABLE_TRAITS[kind])
    elif kind in _FIRING_ACTIONS:
        _set_firing(action, *_FIRING_ACTIONS[kind])
    elif kind in _ACTIONS:
        _ACTIONS[kind](action)
    else:
        raise unknown("this form of ALTER TABLE is not understood", action.relation.key)


def _changed_parameters(current: dict[str, str], command: Node) -> dict[str, str]:
    given = indexes.parameters(command["def"]["List"]["items"])
    if command["subtype"] == "AT_SetRelOptions":
        return current | given
    return {name: value for name, value in current.items() if name not in given}


def _alter_index(state: State, name: Name, command: Node) -> None:
    if command["subtype"] == "AT_AttachPartition":
        partition = name_parts(command["def"]["PartitionCmd"]["name"])
        indexes.attach_index(state, name, state.locate("relation", partition))
    elif command["subtype"] in _PARAMETER_ACTIONS:
        _, index = indexes.find_index(state, name)
        changed = _changed_parameters(dict(index.parameters), command)
        index.parameters = clauses.sorted_parameters(changed)


def _set_parameters(action: Action) -> None:
    if action.relation.kind != traits.VIEW:
        action.state.ignored["storage setting"] += 1
        return
    view = action.state.objects[ObjectKey(traits.VIEW, action.relation.name)]
    current = clauses.parse_parameters(split_list(view.traits.get(traits.OPTIONS, "")))
    changed = _changed_parameters(current, action.command)
    set_trait(view, traits.OPTIONS, clauses.view_options(changed))


def _add_column(action: Action) -> None:
    state, relation, name = action.state, action.relation, action.definition["colname"]
    if name in relation.table.columns:
        if action.command.get("missing_ok"):
            return
        message = f"{qualified(relation.name)} already has a column {name}"
        raise RefusedError("duplicate_column", message)
    definitions: list[Node] = []
    generated: list[tuple[Column, Node]] = []
    column = tables.define_column(state, relation, action.definition, definitions, generated)
    tables.bind_generated(state, relation, generated)
    for child in relation.family()[1:]:
        if name not in child.table.columns:
            child.table.columns[name] = replace(column, numbering=None)
            child.only_inherited.add(name)
    constraints.add_constraints(state, relation, definitions)


def _drop_column(action: Action) -> None:
    if action.name in action.relation.table.columns or not action.command.get("missing_ok"):
        action.relation.column(action.name)
        drops.drop_column(action.state, action.relation, action.name, recurse=action.recurse)


def _set_default(action: Action) -> None:
    columns = action.columns()
    default = column_default(action.state, action.command.get("def"), columns[0].type)
    for column in columns:
        column.default = default
    if action.relation.kind != TABLE:
        action.state.ignored["default of a view's column"] += 1


def _set_nullability(action: Action) -> None:
    for column in action.columns():
        column.not_null = action.command["subtype"] == "AT_SetNotNull"


def _set_expression(action: Action) -> None:
    expression = row_expression(action.state, action.command.get("def"), action.relation.name)
    for column in action.columns():
        column.generated = expression
        column.stored = column.stored and expression is not None


def _change_type(action: Action) -> None:
    retyping.change_type(action.state, action.relation, action.name, action.definition)


def _add_identity(action: Action) -> None:
    column = action.relation.column(action.name)
    if column.numbering:
        raise RefusedError("object_not_in_prerequisite_state", f"{column.name} is an identity")
    tables.add_identity(action.state, action.relation, column, action.definition)


def _set_identity(action: Action) -> None:
    items = action.definition["items"]
    if generated := options(items).get("generated"):
        code = chr(int(scalar(generated)))
        action.relation.column(action.name).numbering = clauses.IDENTITIES[code]
    for name in sequences.owned_by(action.state, action.relation, action.name):
        sequences.apply_options(action.state, name, {}, {"options": items})


def _drop_identity(action: Action) -> None:
    column = action.relation.column(action.name)
    if column.numbering:
        column.numbering = None
        for name in sequences.owned_by(action.state, action.relation, action.name):
            drops.drop_sequence(action.state, name)


def _add_constraint(action: Action) -> None:
    definitions = [action.definition]
    constraints.add_constraints(action.state, action.relation, definitions, recurse=action.recurse)


def _drop_constraint(action: Action) -> None:
    relation, name = action.relation, action.name
    if not relation.constraint(name):
        if column := constraints.not_null_column(relation, name):
            constraints.set_not_null(relation, column, False, action.recurse)
            return
        if action.command.get("missing_ok"):
            return
    part = constraints.find_constraint(relation, name)
    constraints.drop_part(action.state, relation, part)
    if isinstance(part, CheckConstraint) and not action.recurse and not part.no_inherit:
        for child in relation.children:
            action.state.add_part(child, replace(part))


def _validate_constraint(action: Action) -> None:
    if column := constraints.not_null_column(action.relation, action.name):
        constraints.set_not_null(action.relation, column, True)
    else:
        constraints.find_constraint(action.relation, action.name).valid = True


def _alter_constraint(action: Action) -> None:
    change = action.definition
    if "alterInheritability" in change:
        return
    key = constraints.find_constraint(action.relation, change["conname"])
    alters_deferral = "alterDeferrability" in change or "alterEnforceability" not in change
    if alters_deferral and not isinstance(key, CheckConstraint):
        key.deferral = clauses.deferral(change.get("deferrable"), change.get("initdeferred"))
    if "alterEnforceability" in change and not isinstance(key, Index):
        key.enforced = key.valid = "is_enforced" in change


def _set_firing(action: Action, kind: ObjectKind, firing: str) -> None:
    for item in action.state.parts_of(action.relation.name):
        if item.kind == kind and action.name in ("", item.name.name):
            set_trait(item, traits.STATE, firing)


def _set_replica_identity(action: Action) -> None:
    definition = action.definition
    spellings = {
        "f": "FULL",
        "n": "NOTHING",
        "i": indexes.replica_index(definition.get("name", "")),
    }
    identity = spellings.get(definition["identity_type"])
    set_trait(action.relation.table, traits.REPLICA_IDENTITY, identity)


def _named(action: Action, relation: Node) -> Relation:
    return action.state.relation(action.state.locate("relation", name_parts(relation)))


def _inherit(action: Action) -> None:
    inheritance.link(action.state, action.relation, _named(action, action.definition))


def _disinherit(action: Action) -> None:
    inheritance.unlink(action.state, action.relation, _named(action, action.definition))


def _attach(action: Action) -> None:
    partition = _named(action, action.definition["name"])
    inheritance.link(action.state, partition, action.relation, action.definition.get("bound"))


def _detach(action: Action) -> None:
    partition = _named(action, action.definition["name"])
    inheritance.unlink(action.state, partition, action.relation)
    if "concurrent" in action.definition:
        raise unknown("DETACH CONCURRENTLY may add a check constraint", partition.key)


_ACTIONS: dict[str, Callable[[Action], None]] = {
    "AT_AddColumn": _add_column,
    "AT_DropColumn": _drop_column,
    "AT_ColumnDefault": _set_default,
    "AT_SetNotNull": _set_nullability,
    "AT_DropNotNull": _set_nullability,
    "AT_SetExpression": _set_expression,
    "AT_DropExpression": _set_expression,
    "AT_AlterColumnType": _change_type,
    "AT_AddIdentity": _add_identity,
    "AT_SetIdentity": _set_identity,
    "AT_DropIdentity": _drop_identity,
    "AT_AddConstraint": _add_constraint,
    "AT_DropConstraint": _drop_constraint,
    "AT_ValidateConstraint": _validate_constraint,
    "AT_AlterConstraint": _alter_constraint,
    "AT_ReplicaIdentity": _set_replica_identity,
    "AT_SetRelOptions": _set_parameters,
    "AT_ResetRelOptions": _set_parameters,
    "AT_AddInherit": _inherit,
    "AT_DropInherit": _disinherit,
    "AT_AttachPartition": _attach,
    "AT_DetachPartition": _detach,
}
