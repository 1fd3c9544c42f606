"""The storage parameters of tables and materialized views, and whether such a view is filled."""

from smrt_diag.model import ObjectKey, SchemaObject, Table
from smrt_diag_postgres.boot import indexes
from smrt_diag_postgres.boot.state import State, set_trait
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax import clauses
from smrt_diag_postgres.syntax.parser import Node, name_parts


def set_parameters(
    holder: Table | SchemaObject, definitions: list[Node] | None, *, reset: bool = False
) -> None:
    """Apply a WITH, SET or RESET list. The parameters of the TOAST table are not compared."""
    own = [node for node in definitions or () if "defnamespace" not in node["DefElem"]]
    given = indexes.parameters(own)
    given.pop("oids", None)  # accepted, but not stored
    for trait, value in clauses.storage_traits(given).items():
        holder.traits[trait] = "" if reset else value


def complete_view(view: SchemaObject, into: Node) -> None:
    """Give a new materialized view what its IntoClause says."""
    set_parameters(view, into.get("options"))
    _set_filled(view, into)


def refresh_view(state: State, statement: Node) -> None:
    """Apply REFRESH MATERIALIZED VIEW."""
    name = state.locate("relation", name_parts(statement["relation"]))
    if view := state.objects.get(ObjectKey(traits.MATERIALIZED_VIEW, name)):
        _set_filled(view, statement)


def _set_filled(view: SchemaObject, clause: Node) -> None:
    set_trait(view, traits.DATA, clauses.when("skipData" not in clause, clauses.WITH_DATA))
