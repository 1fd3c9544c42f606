"""Adding and renaming an enum's labels."""

import re

from smrt_diag.model import Mention, SchemaObject
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.boot.state import RefusedError, Relation, State
from smrt_diag_postgres.boot.texts import texts_naming, texts_over
from smrt_diag_postgres.boot.user_types import find_type
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.catalog.assembly import key_of
from smrt_diag_postgres.syntax.names import qualified, split_list, words_in
from smrt_diag_postgres.syntax.parser import Node, strings


def alter_enum(state: State, statement: Node) -> None:
    enum = find_type(state, strings(statement["typeName"]))
    if "oldVal" in statement:
        _rename_label(state, enum, statement["oldVal"], statement.get("newVal", ""))
    else:
        _add_label(enum, statement)


def _add_label(enum: SchemaObject, statement: Node) -> None:
    labels = split_list(enum.traits.get(traits.LABELS, ""))
    label, neighbour = quote_string(statement.get("newVal", "")), statement.get("newValNeighbor")
    if label in labels:
        if statement.get("skipIfNewValExists"):
            return
        raise RefusedError("duplicate_object", f"{qualified(enum.name)} already has that label")
    place = len(labels)
    if neighbour is not None:
        place = _label_place(enum, neighbour) + ("newValIsAfter" in statement)
    labels.insert(place, label)
    enum.traits[traits.LABELS] = ", ".join(labels)


def _label_place(enum: SchemaObject, label: str) -> int:
    labels = split_list(enum.traits.get(traits.LABELS, ""))
    if quote_string(label) not in labels:
        message = f"{qualified(enum.name)} has no label {quote_string(label)}"
        raise RefusedError("invalid_parameter_value", message, key_of(enum))
    return labels.index(quote_string(label))


def _rename_label(state: State, enum: SchemaObject, old: str, new: str) -> None:
    place = _label_place(enum, old)
    labels = split_list(enum.traits[traits.LABELS])
    labels[place] = quote_string(new)
    enum.traits[traits.LABELS] = ", ".join(labels)

    def relabel(constant: re.Match[str]) -> str:
        text = constant["text"]
        if constant["array"]:
            text = _element(old).sub(lambda _: new, text)
        elif text == quote_string(old):
            text = quote_string(new)
        return text + constant["cast"]

    type_text = qualified(enum.name)
    cast = rf"(?P<cast>::{re.escape(type_text)}(?![\w$])(?P<array>\[\])?)"
    constants = re.compile(rf"(?P<text>'(?:[^']|'')*+'){cast}")
    for text in texts_naming(state, Mention(enum.name)):
        text.store(constants.sub(relabel, text.sql))
    for relation in state.relations.values():
        columns = relation.table.columns.values()
        if typed := {c.name for c in columns if c.type.removesuffix("[]") == type_text}:
            _relabel_bounds(relation, typed, old, new)
            _doubt_bare_labels(state, relation, typed, old)


def _element(label: str) -> re.Pattern[str]:
    """Return the pattern of a label within an array constant."""
    return re.compile(rf'(?<=[{{,"\s]){re.escape(label)}(?=[}},"])')


def _relabel_bounds(relation: Relation, columns: set[str], old: str, new: str) -> None:
    if not columns.isdisjoint(words_in(relation.table.traits.get(traits.PARTITION_KEY, ""))):
        for values in (partition.table.traits for partition in relation.children):
            bound = values[traits.PARTITION_BOUND]
            values[traits.PARTITION_BOUND] = bound.replace(quote_string(old), quote_string(new))


def _doubt_bare_labels(state: State, relation: Relation, columns: set[str], old: str) -> None:
    """Elsewhere near such a column, the old text may be the label or any other string."""
    bare = re.compile(rf"{re.escape(quote_string(old))}(?!::)")
    for text in texts_over(state, relation):
        is_there = bare.search(text.sql) or _element(old).search(text.sql)
        if is_there and not columns.isdisjoint(words_in(text.sql)):
            state.doubt("whether it uses the renamed label is unknown", text.owner)
