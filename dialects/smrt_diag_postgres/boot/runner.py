"""Running scripts, statement by statement, against the declared state."""

import re
from collections.abc import Callable

from smrt_diag.errors import ScriptError
from smrt_diag.model import Name, SchemaObject, Script
from smrt_diag_postgres.boot import (
    alterations,
    drops,
    effects,
    enums,
    hooks,
    indexes,
    renames,
    routines,
    sequences,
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
    "CreateDomainStmt": user_types.create_domain,
    "AlterDomainStmt": user_types.alter_domain,
    "CompositeTypeStmt": user_types.create_composite,
    "CreateRangeStmt": user_types.create_range,
    "CreateExtensionStmt": user_types.create_extension,
    "AlterExtensionStmt": user_types.alter_extension,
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
    "OBJECT_TSCONFIGURATION": text_search.create_configuration,
    "OBJECT_TSDICTIONARY": text_search.create_dictionary,
    "OBJECT_OPERATOR": hooks.create_operator,
    "OBJECT_AGGREGATE": routines.create_aggregate,
    "OBJECT_COLLATION": user_types.create_collation,
}
_UNKNOWN_COMMANDS = {
    **dict.fromkeys(("i", "ir", "include", "include_relative"), "it includes another file"),
    "gexec": "it runs the result of a query as SQL",
    "if": "what follows depends on a psql condition",
}
_DATE_ORDERS = {
    "YMD": "YMD",
    **dict.fromkeys(("MDY", "US", "NONEURO", "NONEUROPEAN"), "MDY"),
    **dict.fromkeys(("DMY", "EURO", "EUROPEAN", "GERMAN"), "DMY"),
}
_SERVER_OBJECT = re.compile(r"'\s*CREATE\s+(?:DATABASE|ROLE|USER)\b", re.IGNORECASE)


class Runner:
    """Runs all statements but those in `undone`, and adds to that set what a ROLLBACK undoes."""

    def __init__(self, state: State, undone: set[int]) -> None:
        self.state = state
        self.undone = undone
        self.number = 0
        self.savepoints: list[tuple[str, int]] = []  # the transaction's start has no name
        self.session_path = state.base_path
        self.is_path_known = True

    def run(self, script: Script) -> None:
        """Each script is a session of its own: its search path and temporary tables end with it."""
        state = self.state
        self.savepoints.clear()
        self._set_path(state.base_path)
        state.time_zone = state.date_order = ""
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
            except (LookupError, ValueError):
                # The grammar allows much that the server then refuses, in more shapes than are
                # worth telling apart here.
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
        if statement.tree == {}:
            effects.doubt_text(self.state, cause, statement.text)
        elif label := effects.ignored_as(self.state, statement.tree):
            self.state.ignored[label] += 1
        elif statement.tree:
            effects.doubt_statement(self.state, cause, statement.tree, statement.text)

    def _run_command(self, statement: Statement) -> None:
        command = re.split(r"\W", statement.text[1:], maxsplit=1)[0]
        if command in _UNKNOWN_COMMANDS and not _SERVER_OBJECT.search(statement.text):
            raise unknown(_UNKNOWN_COMMANDS[command])
        if command in ("c", "connect"):
            self._set_path(self.state.base_path)
        self.state.ignored["psql command"] += 1

    def apply(self, tree: Node | None, text: str) -> None:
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
        user_types.add_new(state, SchemaObject(traits.SCHEMA, Name("", name)), statement)
        path, state.path = state.path, (name, *state.path)
        try:
            for element in statement.get("schemaElts", ()):
                self.apply(element, text)
        finally:
            state.path = path

    def _transaction(self, statement: Node) -> None:
        kind = statement["kind"].removeprefix("TRANS_STMT_")
        name = statement.get("savepoint_name", "")
        starts = [place for place, (other, _) in enumerate(self.savepoints) if other == name]
        if kind in ("BEGIN", "START") and starts:
            return
        if kind in ("BEGIN", "START", "SAVEPOINT"):
            self.savepoints.append((name, self.number))
            return
        if kind.startswith("ROLLBACK"):
            # A tool may have opened the transaction, but then it cannot be told where.
            first = self.savepoints[starts[-1]][1] if starts else self.number
            self.undone.update(range(first + 1, self.number))
        if starts:
            del self.savepoints[starts[-1] + (kind == "ROLLBACK_TO") :]
        if not name:
            self.state.path = self.session_path
        if statement.get("chain"):
            self.savepoints.append(("", self.number))

    def _set_path(self, path: tuple[str, ...], *, local: bool = False) -> None:
        self.state.path, self.is_path_known = path, True
        if not local:
            self.session_path = path

    def _set(self, statement: Node) -> None:
        name = statement.get("name", "search_path").lower()
        if statement["kind"] == "VAR_RESET_ALL":
            self.state.time_zone = self.state.date_order = ""
        if name != "search_path":
            values = (string_constant(value) or "" for value in statement.get("args", ()))
            self._set_other(name, ",".join(values))
        elif statement["kind"] != "VAR_SET_CURRENT":
            path = tuple(truncate(scalar(value)) for value in statement.get("args", ()))
            self._set_path(path or self.state.base_path, local="is_local" in statement)

    def _set_other(self, name: str, value: str) -> None:
        state = self.state
        state.ignored["session setting"] += 1
        if name == "timezone":
            state.time_zone = value if value[:1].isalpha() else ""
        elif name == "datestyle":
            given = re.findall(r"\w+", value.upper())
            orders = (order for word, order in _DATE_ORDERS.items() if word in given)
            state.date_order = next(orders, state.date_order if given else "")

    def _set_config(self, query: Node) -> None:
        for kind, call in walk(query):
            if kind != "FuncCall" or strings(call["funcname"])[-1] != "set_config":
                continue
            values = [scalar(a) if "A_Const" in a else None for a in call.get("args", ())]
            match values:
                case ["search_path", str(path), local]:
                    self._set_path(split_path(path), local=local == "true")
                case ["search_path" | None, *_]:
                    raise unknown("the search path that it sets is unknown")
                case [str(name), str(value), _]:
                    self._set_other(name.lower(), value)
                case _:
                    self.state.ignored["session setting"] += 1
