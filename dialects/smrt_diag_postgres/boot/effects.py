"""Which statements leave the compared schema alone, and what the unknown ones may touch."""

import re

from smrt_diag.model import Name, ObjectKey
from smrt_diag_postgres.boot.state import Key, State
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.names import CATALOG, words_in
from smrt_diag_postgres.syntax.parser import Node, first_select, name_parts, strings, unwrap, walk

DATA = "data"
_IGNORED_KINDS = {
    DATA: "Insert Update Delete Merge Copy Truncate RefreshMatView",
    "grant": "Grant AlterDefaultPrivileges",
    "ownership": "AlterOwner ReassignOwned",
    "comment": "Comment SecLabel",
    "role": "CreateRole GrantRole AlterRole AlterRoleSet DropRole",
    "storage setting": "CreateTableSpace DropTableSpace AlterTableSpaceOptions AlterTableMoveAll",
    "server setting": """Createdb Dropdb AlterDatabase AlterDatabaseSet AlterDatabaseRefreshColl
        AlterSystem Load""",
    "replication": "CreateSubscription AlterSubscription DropSubscription",
    "foreign server": """CreateFdw AlterFdw CreateForeignServer AlterForeignServer
        CreateUserMapping AlterUserMapping DropUserMapping""",
    "maintenance": """Vacuum Reindex Cluster CheckPoint Lock CreateStats AlterStats AlterCollation
        ConstraintsSet Notify Listen Unlisten VariableShow Discard Prepare Deallocate
        AlterOperator""",
}
_IGNORED = {f"{k}Stmt": label for label, kinds in _IGNORED_KINDS.items() for k in kinds.split()}
_DEFINES = re.compile(r"\b(?:CREATE|ALTER|DROP|EXECUTE|CALL|PERFORM)\b", re.IGNORECASE)
# What seed data commonly calls from pgcrypto, uuid-ossp and unaccent.
_COMPUTES_ONLY = re.compile(r"crypt|digest|gen_salt|gen_random_bytes|uuid_generate_\w+|unaccent")
_CHANGES_ROUTINE = re.compile(
    r"\b(?:CREATE|REPLACE|ALTER|DROP)\s+(?:FUNCTION|PROCEDURE)", re.IGNORECASE
)
_PART_STATEMENTS = {
    "CreateTrigStmt": (traits.TRIGGER, "trigname"),
    "CreatePolicyStmt": (traits.POLICY, "policy_name"),
}


def ignored_as(state: State, tree: Node | None) -> str | None:
    """Return the kind under which a statement is ignored, or None if it may matter."""
    if tree is None:
        return DATA
    kind, fields = unwrap(tree)
    if kind in ("SelectStmt", "CallStmt"):
        calls = (node for kind, node in walk(tree) if kind in ("FuncCall", "funccall"))
        matters = "intoClause" in first_select(fields) or any(_may_define(state, c) for c in calls)
        return None if matters else DATA
    if kind == "AlterTableStmt":
        actions = {command["AlterTableCmd"]["subtype"] for command in fields["cmds"]}
        return "ownership" if actions == {"AT_ChangeOwner"} else None
    return _IGNORED.get(kind)


def _may_define(state: State, call: Node) -> bool:
    """Tell whether a call may run DDL, as any function may whose body is unknown."""
    parts = strings(call["funcname"])
    name = state.resolve("function", parts)
    if name.schema == CATALOG:
        return False
    if routines := state.routines.get(name):
        return any(_DEFINES.search(routine.traits.get(traits.BODY, "")) for routine in routines)
    return not _COMPUTES_ONLY.fullmatch(name.name)


def doubt_text(state: State, cause: str, text: str, subject: Key | None = None) -> None:
    """Record an unknown effect on all that a text names, or that a routine which it calls does."""
    words = _words(text)
    for name, overloads in state.routines.items():
        if name.name in words:
            for routine in overloads:
                words |= _words(routine.traits.get(traits.BODY, ""))
    holders = {**state.relations, **state.indexes}
    named: list[Key] = [r.key for name, r in holders.items() if name.name in words]
    # A routine or schema is named in passing far more often than it is changed.
    passing = {traits.SCHEMA}
    if not _CHANGES_ROUTINE.search(text):
        passing.update(traits.ROUTINE_KINDS)
    named += (key for key in state.objects if key.name.name in words and key.kind not in passing)
    if subject:
        named.append(subject)
    state.doubt(cause, *named)


def _words(text: str) -> set[str]:
    """Return the identifiers, and the words of strings as written, which format() may quote."""
    return {*words_in(text), *re.findall(r"\w+", text)}


def doubt_statement(state: State, cause: str, tree: Node, text: str) -> None:
    """Record an unknown effect on what a statement creates or alters."""
    if subject := _subject(state, *unwrap(tree)):
        state.doubt(cause, subject)
    else:
        doubt_text(state, cause, text)


def _subject(state: State, kind: str, fields: Node) -> Key | None:
    """Return what a statement creates or alters, for the kinds of statement that say so."""
    if target := fields.get("relation") or fields.get("table") or fields.get("view"):
        name = state.locate("relation", name_parts(target))
        if kind in _PART_STATEMENTS:
            part, field = _PART_STATEMENTS[kind]
            return ObjectKey(part, Name(name.schema, fields[field]), name.name)
        if relation := state.relations.get(name) or state.indexes.get(name):
            return relation.key
        return ObjectKey(traits.VIEW, name) if kind == "ViewStmt" else name
    if kind == "CreateEnumStmt":
        return ObjectKey(traits.ENUM, state.new_name(strings(fields["typeName"])))
    if kind == "CreateExtensionStmt":
        return ObjectKey(traits.EXTENSION, Name("", fields["extname"]))
    return None
