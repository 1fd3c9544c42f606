"""RENAME and SET SCHEMA, carried into everything that refers to the object."""

import re

from smrt_diag.model import Mention, Name, ObjectKey, SchemaObject
from smrt_diag_postgres.boot import constraints, drops, indexes, sequences, user_types
from smrt_diag_postgres.boot.scopes import Scope, Source, Walker
from smrt_diag_postgres.boot.state import (
    TABLE,
    Key,
    Part,
    RefusedError,
    Relation,
    State,
)
from smrt_diag_postgres.boot.table_parts import find_part
from smrt_diag_postgres.boot.texts import all_texts, set_key, texts_naming, texts_over, visit_text
from smrt_diag_postgres.boot.views import rename_view_column
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of, mention_of
from smrt_diag_postgres.catalog.model import NameKind
from smrt_diag_postgres.syntax import clauses, parser
from smrt_diag_postgres.syntax.names import qualified, quote, quote_all, replace_mention, words_in
from smrt_diag_postgres.syntax.parser import Node, name_parts, string_nodes


def rename(state: State, statement: Node) -> None:
    kind, old, new = statement["renameType"], statement.get("subname", ""), statement["newname"]
    if kind == "OBJECT_SCHEMA":
        _rename_schema(state, old, new)
    elif kind == "OBJECT_DOMCONSTRAINT":
        domain = user_types.find_domain(state, drops.object_name(statement["object"]))
        checks = user_types.domain_checks(domain).items()
        user_types.set_domain_checks(domain, {new if n == old else n: c for n, c in checks})
    elif kind in drops.PART_TYPES:
        _rename_part(
            state, find_part(state, drops.PART_TYPES[kind], old, statement["relation"]), new
        )
    elif kind in ("OBJECT_COLUMN", "OBJECT_ATTRIBUTE", "OBJECT_TABCONSTRAINT"):
        name = state.locate("relation", name_parts(statement["relation"]))
        if state.declares("relation", name) or not statement.get("missing_ok"):
            rename_member = _rename_constraint if kind == "OBJECT_TABCONSTRAINT" else _rename_column
            rename_member(state, name, old, new)
    else:
        _move_named(state, kind, statement, name=new)


def set_schema(state: State, statement: Node) -> None:
    kind, schema = statement["objectType"], statement["newschema"]
    if kind != "OBJECT_EXTENSION":
        _move_named(state, kind, statement, schema=schema)
    elif extension := drops.find_object(state, kind, statement["object"]):
        _move_extension(state, extension, schema)


def _move_extension(state: State, extension: SchemaObject, schema: str) -> None:
    """Its members are what the old schema holds, though neither scripts nor live put it there."""
    home = state.home_of(extension)
    extension.traits[traits.IN_SCHEMA] = quote(schema)
    kinds: tuple[NameKind, ...] = ("type", "function", "operator class", "relation")
    for old in [name for name in state.mentioned if name.schema == home]:
        is_live = any(home in state.live().homes.get((kind, old.name), ()) for kind in kinds)
        if not is_live and not any(state.declares(kind, old) for kind in kinds):
            for is_call in (False, True):
                _rewrite(state, Mention(old, is_call), Name(schema, old.name))


def _move_named(state: State, kind: str, statement: Node, **change: str) -> None:
    if kind in drops.RELATION_TYPES:
        old = state.locate("relation", name_parts(statement["relation"]))
        if state.has_relation(old):
            state.is_new_relation(old._replace(**change), {})
            _move_relation(state, old, old._replace(**change))
        elif not statement.get("missing_ok"):
            message = f"no script creates {qualified(old)}"
            raise RefusedError("undefined_table", message, old._replace(**change))
    elif kind in drops.NAMED_TYPES:
        item = drops.find_object(state, kind, statement["object"])
        if item is None:
            name = ".".join(drops.object_name(statement["object"]))
            raise RefusedError("undefined_object", f"no script creates {name}")
        _move_object(state, item, item.name._replace(**change))


def _rename_schema(state: State, old: str, new: str) -> None:
    if schema := state.objects.get(ObjectKey(traits.SCHEMA, Name("", old))):
        state.remove_object(schema)
    state.add_object(SchemaObject(traits.SCHEMA, Name("", new)))
    for names in (state.relations, state.sequences):
        for name in [name for name in names if name.schema == old]:
            _move_relation(state, name, Name(new, name.name))
    for item in list(state.objects.values()):
        if item.name.schema == old:
            _move_object(state, item, Name(new, item.name.name))
        elif state.home_of(item) == old:
            _move_extension(state, item, new)


def _rewrite(state: State, old: Mention, new: Name) -> None:
    for text in texts_naming(state, old):
        text.store(replace_mention(text.sql, old, new))
        item = text.holder
        if isinstance(item, SchemaObject) and item.kind == traits.CAST:
            _rekey(state, item, Name("", replace_mention(item.name.name, old, new)), "")
        elif isinstance(item, SchemaObject) and item.detail and not item.table:
            _rekey(state, item, item.name, replace_mention(item.detail, old, new))
    if old.name in state.mentioned:
        state.mentioned.add(new)


def _rekey(state: State, item: SchemaObject, name: Name, detail: str) -> None:
    old = key_of(item)
    state.remove_object(item)
    item.name, item.detail = name, detail
    state.add_object(item)
    _move_doubts(state, old, key_of(item))


def _move_doubts(state: State, old: Key, new: Key) -> None:
    state.doubts = [d._replace(subject=new) if d.subject == old else d for d in state.doubts]


def _move_object(state: State, item: SchemaObject, new: Name) -> None:
    mention, is_whole_schema = mention_of(item), new.name == item.name.name
    _rekey(state, item, new, item.detail)
    if mention and mention.is_call and state.routines[mention.name] and not is_whole_schema:
        drops.doubt_callers(state, mention)
    elif mention:
        _rewrite(state, mention, new)


def _rename_part(state: State, item: SchemaObject, new: str) -> None:
    if item.kind == traits.RULE:
        (rule,) = parser.parse(item.traits[traits.RULE_DEFINITION])
        rule["RuleStmt"]["rulename"] = new
        item.traits[traits.RULE_DEFINITION] = parser.deparse(rule)
    _rekey(state, item, Name(item.name.schema, new), item.detail)


def _move_relation(state: State, old: Name, new: Name) -> None:
    if old in state.indexes:
        _rename_table_part(state, *indexes.find_index(state, old), new.name)
    elif old in state.sequences:
        sequence = state.sequences[new] = state.sequences.pop(old)
        if sequence.owner:
            owned = state.relations[sequence.owner[0]].sequences
            owned[owned.index(old)] = new
        state.mentioned.add(old)
        _rewrite(state, Mention(old), new)
    else:
        _move_table(state, state.relations[old], new)


def _rename_table_part(state: State, relation: Relation, part: Part, new: str) -> None:
    if relation.table.traits.get(traits.REPLICA_IDENTITY) == indexes.replica_index(part.name):
        relation.table.traits[traits.REPLICA_IDENTITY] = indexes.replica_index(new)
    state.unregister(relation, part)
    part.name, part.named = new, True
    state.register(relation, part)


def _rename_constraint(state: State, table: Name, old: str, new: str) -> None:
    relation = state.relation(table)
    if column := constraints.not_null_column(relation, old):
        relation.not_null_names[new] = column
    else:
        _rename_table_part(state, relation, constraints.find_constraint(relation, old), new)


class _QualifierRenamer(Walker):
    def __init__(self, state: State, old: Name, new: Name) -> None:
        super().__init__(state)
        self.old, self.new = old, new

    def on_column(self, reference: Node, source: Source, column: str | None, scope: Scope) -> None:
        fields = reference["fields"]
        if source.relation == self.old and not source.aliased:
            if len(fields) > 1:
                reference["fields"] = [*string_nodes(self.new.name), fields[-1]]
            elif column is None:
                reference["fields"] = string_nodes(self.new.name)


def _move_table(state: State, relation: Relation, new: Name) -> None:
    old, old_key = relation.name, relation.key
    for text in texts_over(state, relation):
        if old.name in words_in(text.sql):
            visit_text(_QualifierRenamer(state, old, new), text)
    for part in relation.parts():
        state.unregister(relation, part)
    own_keys = [(relation, key) for key in relation.table.foreign_keys if key.target == old]
    for _, key in state.keys_to(old) + own_keys:
        key.target = new
    state.referrers.setdefault(new, []).extend(state.referrers.pop(old, []))
    state.relations[new] = state.relations.pop(old)
    relation.table.name = new
    for part in relation.parts():
        state.register(relation, part)
    for name in list(relation.sequences):
        sequence = state.sequences[name]
        sequence.owner = sequence.owner and (new, sequence.owner[1])
        if name.schema != new.schema:
            _move_relation(state, name, Name(new.schema, name.name))
    for item in state.parts_of(old):
        item.table = new
        _rekey(state, item, Name(new.schema, item.name.name), new.name)
    if relation.kind != TABLE:
        _rekey(state, state.objects[ObjectKey(relation.kind, old)], new, "")
    _move_doubts(state, old_key, relation.key)
    _rewrite(state, Mention(old), new)


class _ColumnRenamer(Walker):
    def __init__(self, state: State, relation: Name, old: str, new: str) -> None:
        super().__init__(state)
        self.relation, self.old, self.new = relation, old, new
        self.is_uncertain = False

    def on_column(self, reference: Node, source: Source, column: str | None, scope: Scope) -> None:
        if (source.relation, column) == (self.relation, self.old):
            reference["fields"] = [*reference["fields"][:-1], *string_nodes(self.new)]

    def on_unknown_column(self, reference: Node) -> None:
        self.is_uncertain |= reference["fields"] == string_nodes(self.old)

    def on_merge(self, columns: list[str], sources: list[Source]) -> None:
        self.is_uncertain |= self.old in columns and any(
            s.relation == self.relation for s in sources
        )


def _rename_column(state: State, table: Name, old: str, new: str) -> None:
    if composite := state.objects.get(ObjectKey(traits.COMPOSITE, table)):
        _rename_attribute(state, composite, old, new)
        return
    relation = state.relation(table)
    relation.column(old)
    if new in relation.table.columns:
        raise RefusedError("duplicate_column", f"{qualified(table)} already has a column {new}")
    if relation.kind != TABLE:
        rename_view_column(state, relation, old, new)
    for member in relation.family():
        _rename_in_texts(state, member, old, new)
        _rename_in_lists(state, member, old, new)
        member.column(old).name = new
        member.table.columns = {column.name: column for column in member.table.columns.values()}


def _rename_attribute(state: State, composite: SchemaObject, old: str, new: str) -> None:
    attributes = list(user_types.attributes_of(composite).values())
    for attribute in attributes:
        attribute.name = new if attribute.name == old else attribute.name
    user_types.set_attributes(composite, attributes)
    selection = re.compile(rf"\)\.{re.escape(quote(old))}(?![\w$])")
    for text in all_texts(state):
        if selection.search(text.sql):
            state.doubt("whether it selects the renamed attribute is unknown", text.owner)


def _rename_in_texts(state: State, relation: Relation, old: str, new: str) -> None:
    for text in texts_over(state, relation):
        if old in words_in(text.sql):
            renamer = _ColumnRenamer(state, relation.name, old, new)
            visit_text(renamer, text)
            if renamer.is_uncertain or text.role in ("statement", "SQL body"):
                state.doubt("how the server rewrites it after the rename is unknown", text.owner)


def _rename_in_lists(state: State, relation: Relation, old: str, new: str) -> None:
    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new if name == old else name for name in names)

    for index in relation.table.indexes:
        index.include = renamed(index.include)
        for place, part in enumerate(index.keys):
            if part.column == old:
                set_key(index, place, "column", new)
    for key in relation.table.foreign_keys:
        key.columns = renamed(key.columns)
        key.set_on_delete = renamed(key.set_on_delete)
    for _, key in state.keys_to(relation.name):
        key.target_columns = renamed(key.target_columns)
    for item in state.parts_of(relation.name):
        columns = clauses.update_columns(item.traits.get(traits.EVENTS, ""))
        if old in columns:
            before, after = (f" OF {quote_all(sorted(c))}" for c in (columns, renamed(columns)))
            item.traits[traits.EVENTS] = item.traits[traits.EVENTS].replace(before, after)
    for name in sequences.owned_by(state, relation, old):
        state.sequences[name].owner = (relation.name, new)
    relation.only_inherited = set(renamed(tuple(relation.only_inherited)))
    names = relation.not_null_names
    names.update(zip(names, renamed(tuple(names.values())), strict=True))
