"""The same change as a statement that blocks, spelled so that it does not."""

from smrt_diag_postgres.boot import naming
from smrt_diag_postgres.boot.binding import type_text
from smrt_diag_postgres.boot.state import Relation
from smrt_diag_postgres.rehearsal.stage import Stage
from smrt_diag_postgres.syntax.names import dotted, quote, quote_all, truncate
from smrt_diag_postgres.syntax.parser import (
    Node,
    deparse,
    deparse_expression,
    name_parts,
    parse,
    string_nodes,
    strings,
    unwrap,
)

_APART = "-- Outside a transaction, so that each statement gives up its locks:\n"
_LABELS = {
    "CONSTR_CHECK": "check",
    "CONSTR_FOREIGN": "fkey",
    "CONSTR_UNIQUE": "key",
    "CONSTR_PRIMARY": "pkey",
}


def safer_form(stage: Stage, text: str) -> str:
    """Return SQL for a statement that has not been applied yet, or "" if there is no such form."""
    kind, statement = unwrap(parse(text)[0])
    relation = stage.find(statement["relation"]) if "relation" in statement else None
    steps: list[str] | None = None
    if kind == "IndexStmt" and relation:
        steps = _index(stage, relation, statement)
    elif kind == "ReindexStmt":
        # Not as an option in parentheses, which PostgreSQL 13 lacks.
        verb, what, *name = deparse({kind: {**statement, "params": []}}).split(" ", 2)
        steps = [" ".join([verb, what, "CONCURRENTLY", *name])]
    elif kind == "RefreshMatViewStmt" and relation:
        if any(index.unique and not index.where for index in relation.table.indexes):
            steps = [deparse({kind: {**statement, "concurrent": True}})]
    elif kind == "AlterTableStmt" and relation:
        forms = [
            _action(stage, relation, statement, node["AlterTableCmd"]) for node in statement["cmds"]
        ]
        steps = None if None in forms else [step for form in forms for step in form or ()]
    elif kind in ("UpdateStmt", "DeleteStmt", "InsertStmt"):
        steps = [deparse({kind: statement})]
    if not steps:
        return ""
    return (_APART if stage.transaction.is_open else "") + "\n".join(f"{step};" for step in steps)


def _index(stage: Stage, relation: Relation, statement: Node) -> list[str] | None:
    if not relation.is_partitioned:
        return [deparse({"IndexStmt": {**statement, "concurrent": True}})]
    if any(child.is_partitioned for child in relation.children):
        return None
    # The parent's own CREATE INDEX then only attaches the indexes that the partitions have.
    unnamed = {
        key: value for key, value in statement.items() if key not in ("idxname", "if_not_exists")
    }
    steps = []
    for child in relation.children:
        target = {
            **statement["relation"],
            "schemaname": child.name.schema,
            "relname": child.name.name,
        }
        steps.append(deparse({"IndexStmt": {**unnamed, "relation": target, "concurrent": True}}))
    return [*steps, deparse({"IndexStmt": statement})]


def _action(stage: Stage, relation: Relation, statement: Node, command: Node) -> list[str] | None:
    def spelled(changed: Node) -> str:
        return deparse({"AlterTableStmt": {**statement, "cmds": [{"AlterTableCmd": changed}]}})

    kind, table = command["subtype"], dotted(name_parts(statement["relation"]))
    if kind == "AT_SetNotNull":
        return _not_null(relation, table, command["name"])
    if kind == "AT_AddColumn":
        return _new_column(stage, relation, statement, command)
    if kind in (
        "AT_AlterColumnType",
        "AT_SetLogged",
        "AT_SetUnLogged",
        "AT_SetTableSpace",
        "AT_SetAccessMethod",
        "AT_SetExpression",
        "AT_AttachPartition",
    ):
        return None
    if kind != "AT_AddConstraint":
        return [spelled(command)]
    definition = command["def"]["Constraint"]
    label = _LABELS.get(definition["contype"])
    keys = strings(definition.get("fk_attrs") or definition.get("keys"))
    if "indexname" in definition or "skip_validation" in definition:
        return None if label == "pkey" else [spelled(command)]
    if label is None or (relation.is_partitioned and label != "check"):
        return None
    name = definition.get("conname") or naming.constraint_name(
        stage.state, relation.name, [] if label == "pkey" else keys, label
    )
    if label in ("check", "fkey"):
        unchecked = {
            **definition,
            "conname": name,
            "skip_validation": True,
            "initially_valid": False,
        }
        added = spelled({**command, "def": {"Constraint": unchecked}})
        return [added, f"ALTER TABLE {table} VALIDATE CONSTRAINT {quote(name)}"]
    if definition.keys() & {"options", "indexspace", "without_overlaps"}:
        return None
    index = f"CREATE UNIQUE INDEX CONCURRENTLY {quote(name)} ON {table} ({quote_all(keys)})"
    if "including" in definition:
        index += f" INCLUDE ({quote_all(strings(definition['including']))})"
    if "nulls_not_distinct" in definition:
        index += " NULLS NOT DISTINCT"
    columns = relation.table.columns
    nullable = [
        key for key in keys if label == "pkey" and not (key in columns and columns[key].not_null)
    ]
    kept = {
        field: definition[field]
        for field in ("contype", "deferrable", "initdeferred")
        if field in definition
    }
    promoted = spelled(
        {**command, "def": {"Constraint": {**kept, "conname": name, "indexname": name}}}
    )
    return [
        *(step for key in nullable for step in _not_null(relation, table, key)),
        index,
        promoted,
    ]


def _not_null(relation: Relation, table: str, column: str) -> list[str]:
    check, alter = quote(truncate(f"{column}_is_filled")), f"ALTER TABLE {table}"
    return [
        f"{alter} ADD CONSTRAINT {check} CHECK ({quote(column)} IS NOT NULL) NOT VALID",
        f"{alter} VALIDATE CONSTRAINT {check}",
        f"{alter} ALTER COLUMN {quote(column)} SET NOT NULL",
        f"{alter} DROP CONSTRAINT {check}",
    ]


def _new_column(
    stage: Stage, relation: Relation, statement: Node, command: Node
) -> list[str] | None:
    """Add the column bare, then its default and values, then each constraint in its own way."""
    definition = command["def"]["ColumnDef"]
    name, table = definition["colname"], dotted(name_parts(statement["relation"]))
    constraints = [node["Constraint"] for node in definition.get("constraints", ())]
    kinds = {constraint["contype"] for constraint in constraints}
    is_serial = "serial" in strings(definition["typeName"]["names"])[-1]
    has_domain = stage.types.is_constrained(type_text(stage.state, definition["typeName"]))
    if (
        is_serial
        or has_domain
        or not kinds <= {"CONSTR_DEFAULT", "CONSTR_NOTNULL", "CONSTR_NULL", *_LABELS}
    ):
        return None
    bare = {**command, "def": {"ColumnDef": {**definition, "constraints": []}}}
    steps = [deparse({"AlterTableStmt": {**statement, "cmds": [{"AlterTableCmd": bare}]}})]
    for constraint in constraints:
        if constraint["contype"] == "CONSTR_DEFAULT":
            default = deparse_expression(constraint["raw_expr"])
            steps.append(f"ALTER TABLE {table} ALTER COLUMN {quote(name)} SET DEFAULT {default}")
            steps.append(f"UPDATE {table} SET {quote(name)} = DEFAULT WHERE {quote(name)} IS NULL")
    if "CONSTR_NOTNULL" in kinds:
        steps += _not_null(relation, table, name)
    for constraint in constraints:
        if constraint["contype"] in _LABELS:
            field = "fk_attrs" if constraint["contype"] == "CONSTR_FOREIGN" else "keys"
            listed = {} if constraint["contype"] == "CONSTR_CHECK" else {field: string_nodes(name)}
            added = {
                "subtype": "AT_AddConstraint",
                "behavior": command["behavior"],
                "def": {"Constraint": constraint | listed},
            }
            form = _action(stage, relation, statement, added)
            if form is None:
                return None
            steps += form
    return steps
