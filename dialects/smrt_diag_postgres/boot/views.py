"""Views, materialized views, and tables that are made from a query."""

from smrt_diag.model import ObjectKey, SchemaObject, Table
from smrt_diag_postgres.boot import indexes
from smrt_diag_postgres.boot.binding import Binder, no_scope
from smrt_diag_postgres.boot.scopes import renamed_columns
from smrt_diag_postgres.boot.state import TEMPORARY, Relation, State, unknown
from smrt_diag_postgres.boot.tables import new_table
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax import clauses, parser
from smrt_diag_postgres.syntax.labels import target_label
from smrt_diag_postgres.syntax.parser import Node, first_select, string_nodes, strings

_CHECK_OPTIONS = {"LOCAL_CHECK_OPTION": "local", "CASCADED_CHECK_OPTION": "cascaded"}


def create_view(state: State, statement: Node) -> None:
    name = state.new_relation_name(statement["view"])
    existing = state.relations.get(name)
    if not (statement.get("replace") and existing and existing.kind == traits.VIEW):
        state.is_new_relation(name, statement)
    options = indexes.parameters(statement.get("options"))
    if statement.get("withCheckOption") in _CHECK_OPTIONS:
        options["check_option"] = _CHECK_OPTIONS[statement["withCheckOption"]]
    view = SchemaObject(traits.VIEW, name)
    view.traits = clauses.present({traits.OPTIONS: clauses.view_options(options)})
    _add_view(state, view, statement["query"], statement.get("aliases"))


def create_from_query(state: State, statement: Node) -> None:
    """Apply CREATE MATERIALIZED VIEW, CREATE TABLE AS or SELECT INTO."""
    target, aliases = statement["into"]["rel"], statement["into"].get("colNames")
    if statement.get("objtype") == "OBJECT_MATVIEW":
        name = state.new_relation_name(target)
        if state.is_new_relation(name, statement):
            view = SchemaObject(traits.MATERIALIZED_VIEW, name)
            _add_view(state, view, statement["query"], aliases)
        return
    query = statement["query"].get("SelectStmt")
    columns = renamed_columns(Binder(state).select(query, no_scope()), aliases) if query else None
    relation = new_table(state, target, statement)
    if relation is None:
        return
    relation.table.columns, relation.complete = columns or {}, columns is not None
    is_known = columns and query and "larg" not in query and all(c.type for c in columns.values())
    if not is_known and relation.name.schema != TEMPORARY:
        raise unknown("the types of the query's columns are unknown; cast each", relation.key)


def _add_view(state: State, view: SchemaObject, query: Node, aliases: list[Node] | None) -> None:
    if aliases and "valuesLists" in query["SelectStmt"]:
        rows = {"RangeSubselect": {"subquery": query, "alias": {"aliasname": "*VALUES*"}}}
        (query,) = parser.parse("SELECT *")
        query["SelectStmt"]["fromClause"] = [rows]
    columns = Binder(state).select(query["SelectStmt"], no_scope())
    name_columns(query["SelectStmt"], strings(aliases))
    view.traits[traits.QUERY] = parser.deparse(query)
    columns = renamed_columns(columns, aliases)
    table = Table(view.name, columns or {})
    state.relations[view.name] = Relation(table, view.kind, complete=columns is not None)
    state.add_object(view)


def name_columns(query: Node, names: list[str]) -> None:
    """Give a query's first columns new names, which its ORDER BY must follow."""
    targets = [node["ResTarget"] for node in first_select(query).get("targetList", ())]
    changed = {}
    for target, name in zip(targets, names, strict=False):
        is_star = {"A_Star": {}} in target["val"].get("ColumnRef", {}).get("fields", ())
        if is_star:
            break
        if target_label(target) != name:
            changed[target_label(target)] = name
            target["name"] = name
    select = first_select(query)
    sorted_by = (item["SortBy"]["node"] for item in query.get("sortClause", ()))
    grouped = (e for e in select.get("groupClause", ()) if not _is_selected_as_is(e, targets))
    for expression in (*sorted_by, *select.get("distinctClause", ()), *grouped):
        reference = expression.get("ColumnRef", {})
        if len(reference.get("fields", ())) == 1 and "String" in reference["fields"][0]:
            (old,) = strings(reference["fields"])
            reference["fields"] = string_nodes(changed.get(old, old))


def _is_selected_as_is(expression: Node, targets: list[Node]) -> bool:
    """Tell whether a GROUP BY item is an input column rather than a result column's name."""
    wanted = parser.fingerprint(expression)
    return any(parser.fingerprint(target["val"]) == wanted for target in targets)


def rename_view_column(state: State, relation: Relation, old: str, new: str) -> None:
    view = state.objects[ObjectKey(relation.kind, relation.name)]
    (query,) = parser.parse(view.traits[traits.QUERY])
    name_columns(query["SelectStmt"], [new if n == old else n for n in relation.table.columns])
    view.traits[traits.QUERY] = parser.deparse(query)
