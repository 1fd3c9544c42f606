"""Running one statement of a script that is a DO block, or calls routines that may matter."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial

from smrt_diag.model import SchemaObject
from smrt_diag_postgres.boot import doubts, grants, settings
from smrt_diag_postgres.boot.calls import (
    body_of,
    call_matters,
    calls_that_matter,
    routines_named,
    writes_catalog,
)
from smrt_diag_postgres.boot.extensions import is_installed
from smrt_diag_postgres.boot.procedural import functions, queries, routines
from smrt_diag_postgres.boot.procedural.catalog import THIS_USER
from smrt_diag_postgres.boot.procedural.control import Control
from smrt_diag_postgres.boot.procedural.expressions import evaluate, first_value, not_modelled
from smrt_diag_postgres.boot.procedural.paths import JumpedError, Paths, Slot, TooLongError
from smrt_diag_postgres.boot.procedural.plpgsql import UnreadableError, parse_body
from smrt_diag_postgres.boot.procedural.routines import RESULT
from smrt_diag_postgres.boot.procedural.scope import ANY_ROWS, Found, Scope
from smrt_diag_postgres.boot.procedural.steps import RESULT_ROWS, Block, Sql
from smrt_diag_postgres.boot.procedural.values import (
    UNKNOWN,
    Value,
    as_text,
    cast,
    is_known,
    parse_type,
)
from smrt_diag_postgres.boot.state import AlreadyGoneError, Doubt, RefusedError, State
from smrt_diag_postgres.boot.statements import parse_statement
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.names import CATALOG, quote
from smrt_diag_postgres.syntax.parser import (
    Node,
    ParseError,
    first_select,
    options,
    scalar,
    strings,
    unwrap,
    walk,
)

_DEEPEST_CALL = 8
_WRITES = ("InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt")
_BUILDS_SQL = "it builds SQL from values that are unknown"
# How a statement begins that changes nothing compared, whatever follows.
_HARMLESS_START = re.compile(
    r"""\s*(?:INSERT|UPDATE|DELETE|MERGE|SELECT|WITH|TRUNCATE|COPY|LOCK|ANALYZE|REINDEX|COMMENT
    |REFRESH|(?:CREATE|ALTER|DROP)\s+(?:ROLE|USER|DATABASE))\b""",
    re.IGNORECASE | re.VERBOSE,
)
# Where a sequence stands is not compared, so the number need not be known.
_RESTART_VALUE = re.compile(rf"\bRESTART\s+(?:WITH\s+)?{UNKNOWN}", re.IGNORECASE)
_TO_CURRENT_USER = re.compile(
    rf'\b(TO|FROM|ROLE|AUTHORIZATION)\s+"?{THIS_USER}(?!{UNKNOWN})"?', re.I
)
_UNKNOWN_SCHEMA = re.compile(rf'(?<![\w"])"?{UNKNOWN}"?\.')
_ABOUT_PRIVILEGES = re.compile(r"\s*(?:GRANT|REVOKE|ALTER\s+DEFAULT)\b|.*\bOWNER\s+TO\b", re.I)


class Interpreter:
    """Runs SQL, and the routines that it calls. `Control` runs the steps of their bodies.

    `apply` applies a plain statement to the state, or raises `RefusedError`.
    """

    def __init__(self, state: State, apply: Callable[[Node | None, str], None]) -> None:
        self.state = state
        self.paths = Paths(state)
        self._apply = apply
        self._control = Control(self.paths, self.rows, self.value, self._convert)
        self._new_tables: set[str] = set()  # made under a name of which only a part is known
        self._sources: list[str] = []  # the statement, then the body of each running routine

    def run(self, text: str) -> None:
        """Run a statement of a script. Raise `ParseError` for a syntax error in a DO block."""
        self._sources = [text]
        try:
            self._run_sql(text, Scope(self, {}))
        except JumpedError:
            self._doubt_source("it raises an exception on the schema that the scripts have built")
        except TooLongError:
            self._doubt_source("it is too long to follow")

    def select(self, query: Node, scope: Scope) -> list[Found]:
        return queries.select(query, scope)

    def value(self, expression: str, scope: Scope) -> Value:
        """Return the value of an expression of PL/pgSQL, which may have a FROM."""
        rows = self.rows(Sql(f"SELECT {expression}"), scope)
        return first_value(rows)

    def rows(self, step: Sql, scope: Scope) -> list[Found]:
        """Run a statement of a body, and return its rows."""
        if not step.is_dynamic:
            return self._run_sql(step.text, scope)
        text = self.value(step.text, scope)
        if text is None:
            self._control.raise_error("null_value_not_allowed")
        slots: dict[tuple[str, ...], Slot] = {}
        for number, expression in enumerate(step.using, 1):
            value = self.value(expression, scope)
            slot = slots[f"${number}",] = Slot()
            self.paths.values[slot] = value
        text = _RESTART_VALUE.sub("RESTART", as_text(self.state, text))
        text = _TO_CURRENT_USER.sub(r"\1 CURRENT_USER", text)
        try:
            if _UNKNOWN_SCHEMA.search(text) and not _HARMLESS_START.match(text):
                self._run_in_any_schema(text, Scope(self, slots))
                return ANY_ROWS
            return self._run_sql(text, Scope(self, slots))
        except ParseError:
            self._doubt_unparsed(text)
            return ANY_ROWS

    def _run_in_any_schema(self, text: str, scope: Scope) -> None:
        """Allow for a statement on a schema that rows name: a tenant's, or a declared one."""
        for schema in dict.fromkeys(name.schema for name in self.state.relations):
            attempt = _UNKNOWN_SCHEMA.sub(quote(schema).replace("\\", r"\\") + ".", text)
            self.paths.maybe(partial(self._run_unless_refused, attempt, scope))
        self.paths.snapshots.before_change()
        self.state.doubt(_BUILDS_SQL)

    def _run_unless_refused(self, text: str, scope: Scope) -> None:
        """Run a guess at a statement. The script did not fail, so one that fails is wrong."""
        for tree in _trees(text):
            try:
                self._run_tree(tree, text, scope)
            except RefusedError as error:
                if error.condition:
                    raise JumpedError from None
                self.state.doubt(str(error), error.subject)

    def _doubt_unparsed(self, text: str) -> None:
        if _HARMLESS_START.match(text):
            return
        self.paths.snapshots.before_change()
        if _ABOUT_PRIVILEGES.match(text):
            grants.doubt(self.state, _BUILDS_SQL, text)
        elif self._names_table(text):
            doubts.doubt_text(self.state, _BUILDS_SQL, text)
        else:
            self._doubt_source(_BUILDS_SQL)
            self.state.doubt(_BUILDS_SQL)  # it may also make what nothing names

    def _names_table(self, text: str) -> bool:
        """Tell whether the known start of a statement says which table it is about."""
        known = set(re.findall(r"\w+", text.partition(UNKNOWN)[0]))
        return any(name.name in known for name in self.state.relations)

    def _run_sql(self, text: str, scope: Scope) -> list[Found]:
        rows = ANY_ROWS
        is_query = text.startswith("SELECT ")
        for tree in _query_trees(text) if is_query else _trees(text):
            with self._handling_refusals():
                rows = self._run_tree(tree, text, scope)
        return rows

    def _run_tree(self, tree: Node, text: str, scope: Scope) -> list[Found]:
        kind, fields = unwrap(tree)
        if kind == "SelectStmt" and "intoClause" not in first_select(fields):
            rows = self.select(fields, scope)
            if not all(row.is_certain for row in rows):
                self._control.allow_for_failure(is_definition=False)
            return rows
        if kind == "CallStmt":
            self._call_procedure(fields["funccall"], scope)
        elif kind == "DoStmt":
            self._run_block(fields)
        elif kind in _WRITES and writes_catalog(text):
            self._doubt_source("it edits a system catalog")
        elif kind in _WRITES:
            self._control.allow_for_failure(is_definition=False)
            self._run_calls_of_write(fields, scope)
            self.state.ignored["data"] += 1
        else:
            self._control.allow_for_failure(is_definition=True)
            if kind == "CreateExtensionStmt" and not is_installed(self.state, fields["extname"]):
                self._control.lack_extension()
            self._define(_trees(text)[0] if kind == "SelectStmt" else tree, text)
        return ANY_ROWS

    def _run_calls_of_write(self, statement: Node, scope: Scope) -> None:
        """Run the calls of an INSERT's rows. How often any other call is made is unknown."""
        source = statement.get("selectStmt", {})
        if "withClause" not in statement and calls_that_matter(self.state, source):
            self.select(source["SelectStmt"], scope)
            statement = {key: part for key, part in statement.items() if key != "selectStmt"}
        not_modelled(statement, scope)

    def _define(self, tree: Node, text: str) -> None:
        self.paths.snapshots.before_change()
        open_columns = doubts.take_unknown_defaults(tree) if UNKNOWN in text else []
        has_unknown_part = UNKNOWN in text and doubts.has_unknown_text(tree)
        if has_unknown_part and self._is_about_new_table(*unwrap(tree)):
            self.state.add_doubts([Doubt(self.state.place, _BUILDS_SQL, None, is_bounded=True)])
        elif has_unknown_part or not (self.state.is_path_known or "VariableSetStmt" in tree):
            doubts.doubt_statement(self.state, _BUILDS_SQL, tree, text)
            if tree.get("VariableSetStmt", {}).get("name") == "search_path":
                self.state.is_path_known = False
        else:
            self._apply(tree, text)
            doubts.doubt_defaults(self.state, _BUILDS_SQL, tree, open_columns)

    def _is_about_new_table(self, kind: str, fields: Node) -> bool:
        """Tell whether a statement makes, or goes on with, a table such as `events_<date>`.

        That is no declared table, though its name could be read as one's.
        """
        name = fields.get("relation", {}).get("relname", "")
        if kind == "CreateStmt" and UNKNOWN in name and name.strip(UNKNOWN):
            self._new_tables.add(name)
        attached = [node["name"]["relname"] for key, node in walk(fields) if key == "PartitionCmd"]
        return bool(self._new_tables & {name, *attached})

    @contextmanager
    def _handling_refusals(self) -> Iterator[None]:
        """Give a refusal to its exception handler. Without one, doubt its subject and go on."""
        try:
            yield
        except RefusedError as error:
            if self._control.is_caught(error.condition):
                self._control.raise_error(error.condition)
            self.paths.snapshots.before_change()
            if isinstance(error, AlreadyGoneError):
                self.state.ignored["drop of nothing"] += 1
            else:
                self.state.doubt_refused(error)

    def _convert(self, value: Value, type_name: Node | None) -> Value:
        with self._handling_refusals():
            return cast(self.state, value, type_name)
        return UNKNOWN

    def _doubt_source(self, cause: str) -> None:
        self.paths.snapshots.before_change()
        doubts.doubt_text(self.state, cause, " ".join(self._sources))

    def _run_block(self, statement: Node) -> None:
        given = {name: scalar(v) for name, v in options(statement["args"]).items() if v}
        if given.get("language", "plpgsql") != "plpgsql":
            self._doubt_source("the block is not written in PL/pgSQL")
            return
        try:
            body = parse_body(given["as"])
        except UnreadableError:
            self._doubt_source("the block cannot be parsed")
            return
        self._control.run_body(body, self._new_scope(given["as"], {}))

    def _new_scope(self, source: str, variables: dict[tuple[str, ...], Slot]) -> Scope:
        for name in ("found", RESULT):
            slot = variables.setdefault((name,), Slot())
            self.paths.values[slot] = False if name == "found" else None
        self.paths.values[variables.setdefault(RESULT_ROWS, Slot())] = []
        return Scope(self, variables, prefers_columns="use_column" in source)

    def _call_procedure(self, call: Node, scope: Scope) -> None:
        evaluate({"FuncCall": call}, scope)
        overloads = routines_named(
            self.state, self.state.resolve("function", strings(call["funcname"]))
        )
        if any("OUT " in routine.traits.get(traits.ARGUMENTS, "") for routine in overloads):
            names = [strings(node["fields"]) for kind, node in walk(call) if kind == "ColumnRef"]
            self._control.forget([tuple(parts) for parts in names], scope)

    def rows_of_call(self, call: Node, scope: Scope) -> list[Found] | None:
        """Run a FuncCall of the project's set-returning routine. Return None for any other."""
        name = self.state.resolve("function", strings(call["funcname"]))
        overloads = self.state.routines.get(name, [])
        if len(overloads) != 1 or not routines.returns_set(overloads[0]):
            return None
        arguments = [evaluate(argument, scope) for argument in call.get("args", ())]
        rows = self.call(call, arguments, wants_rows=True)
        columns = routines.result_columns(overloads[0])
        if not isinstance(rows, list) or any(len(row.columns) != len(columns) for row in rows):
            return ANY_ROWS
        return [self._as_result(row, columns) for row in rows]

    def _as_result(self, row: Found, columns: list[routines.Parameter]) -> Found:
        values = [
            (column.name, self._convert(value, column.type_name))
            for column, (_, value) in zip(columns, row.columns, strict=True)
        ]
        return row._replace(columns=values)

    def call(self, call: Node, arguments: list[Value], *, wants_rows: bool = False) -> Value:
        """Return the result of a FuncCall, after running the routine if it is the project's."""
        state, parts = self.state, strings(call["funcname"])
        if parts[-1] == "set_config":
            return self._set_config(arguments)
        name, matters = state.resolve("function", parts), call_matters(state, parts)
        if name.schema == CATALOG and not matters:
            if "func_variadic" in call:
                spread = arguments[-1] if isinstance(arguments[-1], list) else None
                arguments = [*arguments[:-1], *spread] if spread else [UNKNOWN]
            return functions.call(state, parts[-1], arguments)
        runs = [
            partial(self._run_routine, routine, given, wants_rows)
            for routine in routines_named(state, name)
            if (given := routines.match_arguments(routine, call, arguments)) is not None
        ]
        is_in_doubt = name.name in state.names_in_doubt()
        if runs and not is_in_doubt and len(self._sources) <= _DEEPEST_CALL:
            try:
                return runs[0]() if len(runs) == 1 else self._run_any(runs)
            except (UnreadableError, ParseError):
                pass
        if matters:
            named = " ".join(as_text(state, value) for value in arguments if value is not None)
            self.paths.snapshots.before_change()
            cause = f"what its call of {parts[-1]}() changes is unknown"
            doubts.doubt_text(state, cause, f"{parts[-1]} {named}")
        return UNKNOWN

    def _run_any(self, runs: Sequence[Callable[[], Value]]) -> Value:
        self.paths.either(*runs)
        return UNKNOWN

    def _set_config(self, arguments: list[Value]) -> Value:
        self.paths.snapshots.before_change()
        match arguments:
            case [str(name), value, local] if is_known([name, value]) or "." in name:
                text = as_text(self.state, "" if value is None else value)
                settings.set_config(self.state, name, text, local=local is True)
                return value
            case ["search_path", *_]:
                self.state.is_path_known = False
                self.state.doubt("the search path that it sets is unknown")
            case [str(name), *_] if not is_known(name):
                self.state.doubt("the setting that it changes is unknown")
        return UNKNOWN

    def _run_routine(
        self, routine: SchemaObject, given: dict[int, Value], wants_rows: bool
    ) -> Value:
        """Run a routine and return its result. Raise `UnreadableError` if it cannot be read."""
        body = routines.steps_of(routine)
        variables: dict[tuple[str, ...], Slot] = {}
        outputs = []
        for position, parameter in enumerate(routines.parameters_of(routine)):
            value = given.get(position)
            if position not in given and parameter.default:
                value = self.value(parameter.default, Scope(self, {}))
            if value is None and parameter.mode != "OUT" and traits.NULL_INPUT in routine.traits:
                return None
            slot = Slot(parameter.type_name)
            self.paths.values[slot] = self._convert(value, slot.type_name)
            for name in (
                (f"${position + 1}",),
                (parameter.name,),
                (routine.name.name, parameter.name),
            ):
                variables[name] = slot
            if parameter.mode.endswith("OUT"):
                outputs.append(slot)
        scope = self._new_scope(body_of(routine), variables)
        is_sql = routine.traits[traits.LANGUAGE] == "sql"
        self._run_within(routine, body, scope._replace(prefers_columns=True) if is_sql else scope)
        returns = routine.traits.get(traits.RETURNS, "")
        is_one_value = not routines.returns_set(routine) and len(outputs) <= 1
        slot = outputs[0] if outputs and not is_sql else variables[RESULT,]
        result, rows = self.paths.values[slot], self.paths.values[variables[RESULT_ROWS]]
        self.paths.discard(variables.values())
        if wants_rows:
            return rows
        return self._convert(result, parse_type(returns)) if is_one_value else UNKNOWN

    def _run_within(self, routine: SchemaObject, body: Block, scope: Scope) -> None:
        """Run a body on its routine's own search path."""
        outer, path = self.state.path, routines.own_path(routine)
        self._sources.append(body_of(routine))
        if path is not None:
            self._use_path(path)
        try:
            self._control.run_body(body, scope)
        finally:
            self._sources.pop()
            if path is not None:
                self._use_path(outer)

    def _use_path(self, path: tuple[str, ...]) -> None:
        self.paths.snapshots.before_change()
        self.state.path = path


def _trees(text: str) -> list[Node]:
    """Return the trees of a text. After a space, a statement on rows is given one too."""
    return [tree for tree in parse_statement(f" {text}") if tree]


# A query is only read, so it is parsed once. A definition's tree is changed by its handler.
_query_trees = lru_cache(maxsize=1024)(_trees)
