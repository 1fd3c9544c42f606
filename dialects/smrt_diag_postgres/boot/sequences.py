"""CREATE and ALTER SEQUENCE, and the sequences behind serial and identity columns."""

from smrt_diag.model import Column, Name
from smrt_diag_postgres.boot.binding import type_text
from smrt_diag_postgres.boot.naming import relation_name
from smrt_diag_postgres.boot.state import RefusedError, Relation, State
from smrt_diag_postgres.catalog.sequences import Sequence, default_range
from smrt_diag_postgres.syntax.names import qualified
from smrt_diag_postgres.syntax.parser import Node, name_parts, options, scalar, strings


def create_sequence(state: State, statement: Node) -> None:
    name = state.new_relation_name(statement["sequence"])
    if state.is_new_relation(name, statement):
        state.sequences[name] = Sequence()
        apply_options(state, name, {"minvalue": None, "maxvalue": None, "start": None}, statement)


def alter_sequence(state: State, statement: Node) -> None:
    name = state.locate("relation", name_parts(statement["sequence"]))
    if name in state.sequences:
        apply_options(state, name, {}, statement)
    elif not statement.get("missing_ok"):
        raise RefusedError("undefined_table", f"no script creates {qualified(name)}")


def create_owned(state: State, relation: Relation, column: Column, definition: Node) -> Name:
    """Create the sequence of a serial column, or of an identity with the given options."""
    if chosen := options(definition.get("options")).get("sequence_name"):
        *schema, bare = strings(chosen["List"]["items"])
        name = Name(schema[-1] if schema else relation.name.schema, bare)
    else:
        name = Name(relation.name.schema, relation_name(state, relation.name, [column.name], "seq"))
    state.sequences[name] = Sequence(column.type)
    set_owner(state, name, relation, column.name)
    apply_options(state, name, {"minvalue": None, "maxvalue": None, "start": None}, definition)
    return name


def owned_by(state: State, relation: Relation, column: str) -> list[Name]:
    owner = (relation.name, column)
    return [name for name in relation.sequences if state.sequences[name].owner == owner]


def set_owner(state: State, name: Name, relation: Relation | None, column: str = "") -> None:
    sequence = state.sequences[name]
    if sequence.owner:
        state.relations[sequence.owner[0]].sequences.remove(name)
    sequence.owner = (relation.name, column) if relation else None
    if relation:
        relation.sequences.append(name)


def change_type(sequence: Sequence, new_type: str) -> None:
    """Limits that were the old type's own follow the type."""
    old, new = (default_range(text, -1)[0] for text in (sequence.type, new_type))
    sequence.minimum = new if sequence.minimum == old else sequence.minimum
    sequence.maximum = -new - 1 if sequence.maximum == -old - 1 else sequence.maximum
    sequence.type = new_type


def apply_options(state: State, name: Name, implied: dict[str, Node | None], holder: Node) -> None:
    """Apply the options that a node holds. An option without a value asks for its default."""
    sequence, given = state.sequences[name], implied | options(holder.get("options"))

    def number(option: str, default: int, current: int) -> int:
        if option not in given:
            return current
        value = given[option]
        return _integer(scalar(value)) if value else default

    if type_name := given.get("as"):
        change_type(sequence, type_text(state, type_name["TypeName"]))
    sequence.increment = number("increment", 1, sequence.increment)
    lowest, highest = default_range(sequence.type, sequence.increment)
    sequence.minimum = number("minvalue", lowest, sequence.minimum)
    sequence.maximum = number("maxvalue", highest, sequence.maximum)
    first = sequence.minimum if sequence.increment > 0 else sequence.maximum
    sequence.start = number("start", first, sequence.start)
    sequence.cache = number("cache", 1, sequence.cache)
    if cycle := given.get("cycle"):
        sequence.cycle = scalar(cycle) == "true"
    if owner := given.get("owned_by"):
        *table, column = strings(owner["List"]["items"])
        set_owner(
            state, name, state.relation(state.locate("relation", table)) if table else None, column
        )


def _integer(text: str) -> int:
    try:
        return int(text, 0 if text.lstrip("-")[1:2].isalpha() else 10)
    except ValueError:
        raise RefusedError("invalid_text_representation", f"{text} is no whole number") from None
