"""DROP. What depends on an object always goes with it: without CASCADE, nothing may."""

from smrt_diag.model import (
    CheckConstraint,
    Column,
    Index,
    Mention,
    Name,
    ObjectKey,
    SchemaObject,
    Table,
)
from smrt_diag_postgres.boot import constraints, hooks, indexes, sequences, user_types
from smrt_diag_postgres.boot.routines import find_routine
from smrt_diag_postgres.boot.state import (
    TABLE,
    AlreadyGoneError,
    Domain,
    Part,
    RefusedError,
    Relation,
    State,
    unknown,
)
from smrt_diag_postgres.boot.table_parts import part_key
from smrt_diag_postgres.boot.texts import Text, texts_naming, texts_reading
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of, mention_of
from smrt_diag_postgres.catalog.model import NAMED_KINDS, NameKind
from smrt_diag_postgres.syntax.clauses import update_columns
from smrt_diag_postgres.syntax.names import mentions_in
from smrt_diag_postgres.syntax.parser import Node, strings, unwrap

RELATION_TYPES = frozenset(
    f"OBJECT_{kind}" for kind in ("TABLE", "FOREIGN_TABLE", "VIEW", "MATVIEW", "INDEX", "SEQUENCE")
)
ROUTINE_TYPES = frozenset(
    f"OBJECT_{kind}" for kind in ("FUNCTION", "PROCEDURE", "ROUTINE", "AGGREGATE")
)
PART_TYPES = {f"OBJECT_{kind.upper()}": kind for kind in traits.TABLE_PART_KINDS}
_CONDITIONS = {
    "OBJECT_SCHEMA": "invalid_schema_name",
    **dict.fromkeys(RELATION_TYPES - {"OBJECT_INDEX"}, "undefined_table"),
    **dict.fromkeys(ROUTINE_TYPES, "undefined_function"),
}
_QUALIFIED_TYPES: dict[str, NameKind] = {
    "OBJECT_COLLATION": "collation",
    "OBJECT_TSCONFIGURATION": "text search configuration",
    "OBJECT_TSDICTIONARY": "text search dictionary",
}
_UNQUALIFIED_TYPES = {
    "OBJECT_SCHEMA": traits.SCHEMA,
    "OBJECT_EXTENSION": traits.EXTENSION,
    "OBJECT_EVENT_TRIGGER": traits.EVENT_TRIGGER,
}
NAMED_TYPES = frozenset(
    {*ROUTINE_TYPES, *_QUALIFIED_TYPES}
    | {f"OBJECT_{kind}" for kind in ("TYPE", "DOMAIN", "OPERATOR", "EVENT_TRIGGER")}
)
_MODELLED_TYPES = NAMED_TYPES.union(
    RELATION_TYPES, PART_TYPES, ("OBJECT_SCHEMA", "OBJECT_EXTENSION", "OBJECT_CAST")
)


def drop(state: State, statement: Node) -> None:
    kind, cascade = statement["removeType"], statement["behavior"] == "DROP_CASCADE"
    if kind not in _MODELLED_TYPES:
        if cascade:
            raise unknown("what depends on the dropped object is unknown")
        return
    for reference in statement["objects"]:
        if not _drop_named(state, kind, reference, cascade) and not statement.get("missing_ok"):
            message = f"no script creates what it drops, {'.'.join(object_name(reference))}"
            error = AlreadyGoneError if len(statement["objects"]) == 1 else RefusedError
            raise error(_CONDITIONS.get(kind, "undefined_object"), message)


def object_name(reference: Node) -> list[str]:
    kind, fields = unwrap(reference)
    if kind == "String":
        return strings([reference])
    parts = fields.get("items") or fields.get("names") or fields["objname"]
    return strings([part for part in parts if "String" in part])  # a cast has none


def find_object(state: State, kind: str, reference: Node) -> SchemaObject | None:
    """Return what a statement names, if it is no relation."""
    parts = object_name(reference)
    if kind in ROUTINE_TYPES:
        return find_routine(state, reference["ObjectWithArgs"])
    if kind in PART_TYPES:
        table = state.resolve("relation", parts[:-1])
        return state.objects.get(part_key(PART_TYPES[kind], parts[-1], table))
    if kind in ("OBJECT_TYPE", "OBJECT_DOMAIN"):
        return state.user_type(state.locate("type", parts))
    if named := _QUALIFIED_TYPES.get(kind):
        key = ObjectKey(NAMED_KINDS[named], state.locate(named, parts))
    elif kind == "OBJECT_OPERATOR":
        operands = hooks.operands(state, reference["ObjectWithArgs"]["objargs"])
        key = ObjectKey(traits.OPERATOR, state.new_name(parts), operands)
    elif kind == "OBJECT_CAST":
        types = (node["TypeName"] for node in reference["List"]["items"])
        key = ObjectKey(traits.CAST, hooks.cast_name(state, *types))
    elif kind in _UNQUALIFIED_TYPES:
        key = ObjectKey(_UNQUALIFIED_TYPES[kind], Name("", parts[0]))
    else:
        return None
    return state.objects.get(key)


def _drop_named(state: State, kind: str, reference: Node, cascade: bool) -> bool:
    if kind in RELATION_TYPES:
        return _drop_by_name(state, state.locate("relation", object_name(reference)))
    item = find_object(state, kind, reference)
    if kind == "OBJECT_SCHEMA":
        (name,) = object_name(reference)
        empty_schema(state, name)
        if item is None:
            return name == "public" or name in state.base_path
    if item and cascade:
        drop_object(state, item)
    elif item:
        state.remove_object(item)
    if item and cascade and item.kind == traits.EXTENSION:
        state.doubt("what depends on the dropped extension is unknown")
    return item is not None


def _drop_by_name(state: State, name: Name) -> bool:
    if name in state.relations:
        drop_relation(state, state.relations[name])
    elif name in state.indexes:
        constraints.drop_part(state, *indexes.find_index(state, name))
    elif name in state.sequences:
        state.mentioned.add(name)
        drop_sequence(state, name)
    else:
        return False
    return True


def empty_schema(state: State, schema: str) -> None:
    for name in [n for n in (*state.relations, *state.sequences) if n.schema == schema]:
        _drop_by_name(state, name)
    for item in list(state.objects.values()):
        if state.home_of(item) == schema:
            drop_object(state, item)


def drop_relation(state: State, relation: Relation) -> None:
    name = relation.name
    if state.relations.get(name) is not relation:
        return
    for child in list(relation.children):
        drop_relation(state, child)
    for parent in relation.parents:
        parent.children.remove(relation)
    for referrer, key in state.keys_to(name):
        state.remove_part(referrer, key)
    for part in relation.parts():
        state.unregister(relation, part)
    owned = list(relation.sequences)
    for sequence in owned:
        sequences.set_owner(state, sequence, None)
    del state.relations[name]
    for sequence in owned:
        drop_sequence(state, sequence)
    for item in state.parts_of(name):
        state.remove_object(item)
    if view := state.objects.get(ObjectKey(relation.kind, name)):
        state.remove_object(view)
    state.doubts = [doubt for doubt in state.doubts if doubt.subject != relation.key]
    _drop_dependents(state, Mention(name))


def drop_sequence(state: State, name: Name) -> None:
    sequences.set_owner(state, name, None)
    del state.sequences[name]
    _drop_dependents(state, Mention(name))


def drop_object(state: State, item: SchemaObject) -> None:
    if state.objects.get(key_of(item)) is not item:
        return
    if item.kind in traits.VIEW_KINDS:
        drop_relation(state, state.relations[item.name])
        return
    state.remove_object(item)
    mention = mention_of(item)
    if mention and mention.is_call and state.routines[item.name]:
        doubt_callers(state, mention)
    elif mention:
        _drop_dependents(state, mention)


def doubt_callers(state: State, routine: Mention) -> None:
    for text in texts_naming(state, routine):
        state.doubt("which of the routine's overloads is called is unknown", text.owner)


def _drop_dependents(state: State, mention: Mention) -> None:
    for text in texts_naming(state, mention):
        holder = text.holder
        if isinstance(holder, Domain) and text.role == "domain checks":
            checks = user_types.domain_checks(holder).items()
            kept = {name: check for name, check in checks if mention not in mentions_in(check[1])}
            user_types.set_domain_checks(holder, kept)
        elif isinstance(holder, SchemaObject) and holder.kind == traits.COMPOSITE:
            columns = user_types.attributes_of(holder).values()
            user_types.set_attributes(
                holder, [c for c in columns if mention not in mentions_in(c.type)]
            )
        else:
            _drop_holder(state, text)


def _drop_holder(state: State, text: Text) -> None:
    holder, relation = text.holder, text.relation
    if isinstance(holder, SchemaObject):
        drop_object(state, holder)
    elif relation is None or state.relations.get(relation.name) is not relation:
        return
    elif isinstance(holder, Column) and text.role == "default":
        holder.default = None
    elif isinstance(holder, Table) or (isinstance(holder, Column) and relation.kind != TABLE):
        drop_relation(state, relation)
    elif isinstance(holder, Column):
        drop_column(state, relation, holder.name)
    elif any(holder is part for part in relation.parts()):
        constraints.drop_part(state, relation, holder)


def drop_column(state: State, relation: Relation, name: str, *, recurse: bool = True) -> None:
    if name not in relation.table.columns:
        return
    for text in list(texts_reading(state, relation, name)):
        _drop_holder(state, text)
    for part in relation.parts():
        if name in _listed_columns(part):
            constraints.drop_part(state, relation, part)
    for referrer, key in state.keys_to(relation.name):
        if name in key.target_columns:
            state.remove_part(referrer, key)
    for item in state.parts_of(relation.name):
        if name in update_columns(item.traits.get(traits.EVENTS, "")):
            state.remove_object(item)
    relation.table.columns.pop(name, None)
    for sequence in sequences.owned_by(state, relation, name):
        drop_sequence(state, sequence)
    for child in list(relation.children):
        if not any(name in parent.table.columns for parent in child.parents):
            if recurse and name in child.only_inherited:
                drop_column(state, child, name)
            child.only_inherited.discard(name)


def _listed_columns(part: Part) -> tuple[str | None, ...]:
    if isinstance(part, Index):
        return (*(key.column for key in part.keys), *part.include)
    return () if isinstance(part, CheckConstraint) else part.columns
