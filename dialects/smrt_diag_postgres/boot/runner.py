"""Running scripts, statement by statement, against the declared state."""

import re
from collections.abc import Callable

from smrt_diag.errors import ScriptError
from smrt_diag.model import Name, SchemaObject, Script, Securable
from smrt_diag_postgres.boot import (
    alterations,
    composites,
    domains,
    drops,
    effects,
    enums,
    extensions,
    grants,
    hooks,
    indexes,
    publications,
    remarks,
    renames,
    routines,
    sequences,
    storage,
    table_parts,
    tables,
    text_search,
    user_types,
    views,
)
from smrt_diag_postgres.boot.blocks import Block
from smrt_diag_postgres.boot.state import TEMPORARY, AlreadyGoneError, RefusedError, State, unknown
from smrt_diag_postgres.boot.statements import TOO_DEEP, Statement, read_statements
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.names import split_path, truncate
from smrt_diag_postgres.syntax.parser import (
    Node,
    ParseError,
    first_select,
    scalar,
    string_constant,
    strings,
    unwrap,
    walk,
)

# By the kind of parse node, or for a DefineStmt by the kind of object that it defines.
_HANDLERS: dict[str, Callable[[State, Node], object]] = {
    "CreateStmt": tables.create_table,
    "CreateForeignTableStmt": tables.create_foreign_table,
    "CreateTableAsStmt": views.create_from_query,
    "AlterTableStmt": alterations.alter_table,
    "IndexStmt": indexes.create_index,
    "ViewStmt": views.create_view,
    "CreateSeqStmt": sequences.create_sequence,
    "AlterSeqStmt": sequences.alter_sequence,
    "CreateEnumStmt": user_types.create_enum,
    "AlterEnumStmt": enums.alter_enum,
    "CreateDomainStmt": domains.create_domain,
    "AlterDomainStmt": domains.alter_domain,
    "CompositeTypeStmt": composites.create_composite,
    "CreateRangeStmt": user_types.create_range,
    "CreateExtensionStmt": extensions.create_extension,
    "AlterExtensionStmt": extensions.alter_extension,
    "CreateFunctionStmt": routines.create_routine,
    "AlterFunctionStmt": routines.alter_routine,
    "CreateTrigStmt": table_parts.create_trigger,
    "CreatePolicyStmt": table_parts.create_policy,
    "AlterPolicyStmt": table_parts.alter_policy,
    "RuleStmt": table_parts.create_rule,
    "RenameStmt": renames.rename,
    "AlterObjectSchemaStmt": renames.set_schema,
    "DropStmt": drops.drop,
    "CreateCastStmt": hooks.create_cast,
    "CreateEventTrigStmt": hooks.create_event_trigger,
    "AlterEventTrigStmt": hooks.alter_event_trigger,
    "AlterTSConfigurationStmt": text_search.alter_configuration,
    "AlterTSDictionaryStmt": text_search.alter_dictionary,
    "GrantStmt": grants.grant,
    "AlterDefaultPrivilegesStmt": grants.alter_default_privileges,
    "AlterOwnerStmt": grants.alter_owner,
    "ReassignOwnedStmt": grants.reassign_owned,
    "CommentStmt": remarks.comment,
    "AlterRoleSetStmt": remarks.set_for_role,
    "DropRoleStmt": remarks.drop_roles,
    "CreatePublicationStmt": publications.create_publication,
    "AlterPublicationStmt": publications.alter_publication,
    "RefreshMatViewStmt": storage.refresh_view,
    "OBJECT_TSCONFIGURATION": text_search.create_configuration,
    "OBJECT_TSDICTIONARY": text_search.create_dictionary,
    "OBJECT_OPERATOR": hooks.create_operator,
    "OBJECT_AGGREGATE": routines.create_aggregate,
    "OBJECT_COLLATION": user_types.create_collation,
}
# The psql commands that can change what a script builds, and how.
_UNKNOWN_COMMANDS = {
    "i": "it includes another file",
    "ir": "it includes another file",
    "include": "it includes another file",
    "include_relative": "it includes another file",
    "gexec": "it runs the result of a query as SQL",
    "if": "what follows depends on a psql condition",
}
# The words of DateStyle that set the order of day, month and year. An earlier one wins.
_DATE_ORDERS = {
    "YMD": "YMD",
    "MDY": "MDY",
    "US": "MDY",
    "NONEURO": "MDY",
    "NONEUROPEAN": "MDY",
    "DMY": "DMY",
    "EURO": "DMY",
    "EUROPEAN": "DMY",
    "GERMAN": "DMY",
}
# What a handler raises for a tree of a shape that it does not expect. The grammar allows much
# that the server then refuses, so the statement is unchecked. The same errors can be faults of
# ours, so the tests empty this tuple.
UNEXPECTED_SHAPE: tuple[type[Exception], ...] = (LookupError, ValueError)
_SERVER_OBJECT = re.compile(r"'\s*CREATE\s+(?:DATABASE|ROLE|USER)\b", re.IGNORECASE)


class Runner:
    """Applies scripts to a state, and keeps what belongs to the session that runs them.

    Statements are numbered through all scripts. Those whose number is in `undone` are skipped, and
    a ROLLBACK adds to that set, after which the caller must start again with a fresh state.
    """

    def __init__(self, state: State, undone: set[int]) -> None:
        self.state = state
        self.undone = undone
        self.number = 0  # of the current statement
        # Each one's name and statement number. The transaction's start is one without a name.
        self.savepoints: list[tuple[str, int]] = []
        self.session_path = state.base_path  # what a SET LOCAL gives way to
        self.is_path_known = True

    def run(self, script: Script) -> None:
        """Apply one script, or raise `ScriptError` if it has a syntax error.

        Each script is a session of its own: its search path and temporary tables end with it.
        """
        state = self.state
        self.savepoints.clear()
        self._set_path(state.base_path)
        state.time_zone = state.date_order = ""
        state.ledger.set_role("")
        for statement in read_statements(script):
            self.number += 1
            if self.number in self.undone:
                continue
            state.place = f"{script.label}:{statement.line}"
            try:
                self._run_statement(statement)
            except AlreadyGoneError:
                state.ignored["drop of nothing"] += 1
            except RefusedError as error:
                state.doubt(str(error), error.subject)
            except ParseError as error:
                raise ScriptError(script.label, statement.line, None, str(error)) from None
            except UNEXPECTED_SHAPE:
                effects.doubt_text(state, "the statement is not understood", statement.text)
            except RecursionError:
                raise ScriptError(script.label, statement.line, None, TOO_DEEP) from None
        if state.has_temporaries:
            drops.empty_schema(state, TEMPORARY)
            state.has_temporaries = False

    def _run_statement(self, statement: Statement) -> None:
        kind = next(iter(statement.tree or ()), "")
        sets_path = kind in ("VariableSetStmt", "SelectStmt") and "search_path" in statement.text
        is_setting = sets_path or kind in ("VariableSetStmt", "TransactionStmt")
        if statement.is_command:
            self._run_command(statement)
        elif statement.has_variables and sets_path:
            self.is_path_known = False
            raise unknown("a psql variable sets the search path")
        elif statement.has_variables and not is_setting:
            self._skip(statement, "it uses a psql variable")
        elif self.is_path_known or is_setting:
            self.apply(statement.tree, statement.text)
        else:
            self._skip(statement, "a psql variable has set the search path")

    def _skip(self, statement: Statement, cause: str) -> None:
        """Leave a statement unapplied, and doubt what it may change."""
        if statement.tree == {}:
            effects.doubt_text(self.state, cause, statement.text)
        elif label := effects.ignored_as(self.state, statement.tree):
            if label in ("grant", "ownership"):
                grants.doubt(self.state, cause, statement.text)
            self.state.ignored[label] += 1
        elif statement.tree:
            effects.doubt_statement(self.state, cause, statement.tree, statement.text)

    def _run_command(self, statement: Statement) -> None:
        """Apply a backslash command of psql."""
        command = re.split(r"\W", statement.text[1:], maxsplit=1)[0]
        if command in _UNKNOWN_COMMANDS and not _SERVER_OBJECT.search(statement.text):
            raise unknown(_UNKNOWN_COMMANDS[command])
        if command in ("c", "connect"):
            self._set_path(self.state.base_path)
        self.state.ignored["psql command"] += 1

    def apply(self, tree: Node | None, text: str) -> None:
        """Apply one parsed statement, or raise `RefusedError`. DO blocks call this too."""
        state = self.state
        kind, fields = unwrap(tree) if tree else ("", {})
        if kind == "DefineStmt":
            kind = fields["kind"]
        if kind in _HANDLERS:
            _HANDLERS[kind](state, fields)
        elif kind == "DoStmt":
            Block(state, text, self.apply).run(fields)
        elif kind == "TransactionStmt":
            self._transaction(fields)
        elif kind == "VariableSetStmt":
            self._set(fields)
        elif kind == "CreateSchemaStmt":
            self._create_schema(fields, text)
        elif kind == "SelectStmt" and "intoClause" in first_select(fields):
            target = first_select(fields).pop("intoClause")
            views.create_from_query(state, {"into": target, "query": tree})
        elif kind == "SelectStmt" and "set_config" in text.lower():
            self._set_config(fields)
        elif label := effects.ignored_as(state, tree):
            state.ignored[label] += 1
        elif kind in ("SelectStmt", "CallStmt"):
            effects.doubt_text(state, "it calls a routine that may change the schema", text)
        else:
            raise unknown(f"{' '.join(text.split()[:3])}... is not compared")

    def _create_schema(self, statement: Node, text: str) -> None:
        state = self.state
        name = statement.get("schemaname") or statement["authrole"].get("rolename")
        if not name:
            raise unknown("the role that names the schema is unknown")
        # IF NOT EXISTS leaves the owner of a schema that was there before the scripts.
        is_new = "if_not_exists" not in statement or not (
            state.has_schema(name) or name == "public"
        )
        user_types.add_new(state, SchemaObject(traits.SCHEMA, Name("", name)), statement)
        if is_new and "authrole" in statement:
            grants.set_owner(state, Securable("SCHEMA", Name("", name)), statement["authrole"])
        # The server runs the statements within CREATE SCHEMA with the new schema first on the path.
        path = state.path
        state.path = (name, *path)
        try:
            for element in statement.get("schemaElts", ()):
                self.apply(element, text)
        finally:
            state.path = path

    def _transaction(self, statement: Node) -> None:
        """Apply BEGIN, COMMIT, ROLLBACK or a statement about a savepoint."""
        kind = statement["kind"].removeprefix("TRANS_STMT_")
        if "gid" in statement:
            raise unknown("what a prepared transaction leaves is unknown")
        name = statement.get("savepoint_name", "")
        position = self._position_of(name)
        if kind in ("BEGIN", "START") and position is not None:
            return  # within a transaction, the server only warns
        if kind in ("BEGIN", "START", "SAVEPOINT"):
            self.savepoints.append((name, self.number))
            return
        # Without a position, a tool may have opened the transaction, but nothing tells where.
        if position is not None:
            if kind.startswith("ROLLBACK"):
                _, start = self.savepoints[position]
                self.undone.update(range(start + 1, self.number))
            # ROLLBACK TO keeps its savepoint; the others end it.
            kept = position + 1 if kind == "ROLLBACK_TO" else position
            del self.savepoints[kept:]
        if not name:
            self.state.path = self.session_path
            self.state.ledger.set_role(self.state.ledger.session_role)
        if statement.get("chain"):
            self.savepoints.append(("", self.number))

    def _position_of(self, name: str) -> int | None:
        """Return where the latest savepoint of this name is in `savepoints`."""
        positions = [at for at, (other, _) in enumerate(self.savepoints) if other == name]
        return positions[-1] if positions else None

    def _set_path(self, path: tuple[str, ...], *, local: bool = False) -> None:
        self.state.path = path
        self.is_path_known = True
        if not local:
            self.session_path = path

    def _set(self, statement: Node) -> None:
        """Apply SET or RESET. RESET ALL has no name, and resets the search path too."""
        name = statement.get("name", "search_path").lower()
        if statement["kind"] == "VAR_RESET_ALL":
            self.state.time_zone = self.state.date_order = ""
        if name in ("role", "session_authorization"):
            role = "".join(map(scalar, statement.get("args", ())))
            self.state.ledger.set_role(role, local="is_local" in statement)
        elif name != "search_path":
            values = (string_constant(value) or "" for value in statement.get("args", ()))
            self._set_other(name, ",".join(values))
        elif statement["kind"] != "VAR_SET_CURRENT":
            path = tuple(truncate(scalar(value)) for value in statement.get("args", ()))
            self._set_path(path or self.state.base_path, local="is_local" in statement)

    def _set_other(self, name: str, value: str) -> None:
        """Keep the two settings that decide how a written time is read."""
        state = self.state
        state.ignored["session setting"] += 1
        if name == "timezone":
            state.time_zone = value if value[:1].isalpha() else ""
        elif name == "datestyle":
            given = re.findall(r"\w+", value.upper())
            orders = [order for word, order in _DATE_ORDERS.items() if word in given]
            if orders:
                state.date_order = orders[0]
            elif not given:  # RESET; an output style alone leaves the order as it was
                state.date_order = ""

    def _set_config(self, query: Node) -> None:
        """Apply each call of set_config() in a query."""
        for kind, call in walk(query):
            if kind != "FuncCall" or strings(call["funcname"])[-1] != "set_config":
                continue
            values = [scalar(a) if "A_Const" in a else None for a in call.get("args", ())]
            match values:
                case ["search_path", str(path), local]:
                    self._set_path(split_path(path), local=local == "true")
                case ["search_path" | None, *_]:
                    raise unknown("the search path that it sets is unknown")
                case ["role", str(role), local]:
                    self.state.ledger.set_role(role, local=local == "true")
                case [str(name), str(value), _]:
                    self._set_other(name.lower(), value)
                case _:
                    self.state.ignored["session setting"] += 1
