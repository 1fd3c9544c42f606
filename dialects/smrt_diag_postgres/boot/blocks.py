"""DO blocks: their plain statements, guards, loops over literals and exception handlers."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from smrt_diag_postgres.boot import effects
from smrt_diag_postgres.boot.guards import UnknowableError, evaluate
from smrt_diag_postgres.boot.state import RefusedError, State, unknown
from smrt_diag_postgres.boot.statements import parse_statement
from smrt_diag_postgres.syntax import parser
from smrt_diag_postgres.syntax.parser import Node, ParseError, strings, unwrap, walk

_PREFIX = "PLpgSQL_stmt_"
_SQLSTATES = {
    "42P07": "duplicate_table",
    "42710": "duplicate_object",
    "42701": "duplicate_column",
    "42723": "duplicate_function",
    "42P06": "duplicate_schema",
    "42P01": "undefined_table",
    "42704": "undefined_object",
    "42703": "undefined_column",
    "42883": "undefined_function",
    "42P16": "invalid_table_definition",
}
_ASSIGNING = re.compile(r"assign|getdiag|call|fetch|(dyn)?for\w+")
_TEXT_TYPES = ("text", "varchar", "name")
_IN_LOOP = "it runs in a loop or under an unknown condition"
_MOST_TURNS = 10_000  # of all a block's loops
_ERROR_LEVEL = 21  # of RAISE EXCEPTION
_HARMLESS_COMMAND = re.compile(
    r"""\s*(?:format\s*\(\s*)?(?:E?'|\$\w*\$)\s*(?:GRANT|REVOKE|COMMENT|INSERT|UPDATE|DELETE|TRUNCATE
    |ANALYZE|REFRESH|SELECT\s+(?:pg_catalog\.)?setval|(?:CREATE|ALTER|DROP)\s+(?:ROLE|USER|DATABASE|DEFAULT)
    |ALTER\s+[\w\s]+%\w(?:\.%\w)?\s+OWNER)\b""",
    re.IGNORECASE | re.VERBOSE,
)


class _ReturnError(Exception):
    """RETURN leaves the block."""


class Block:
    """Runs one DO block. `apply` applies each SQL statement in it to the state."""

    def __init__(self, state: State, text: str, apply: Callable[[Node | None, str], None]) -> None:
        self.state = state
        self.text = text
        self.apply = apply
        self.changes = 0  # how many statements that change the schema have run
        self.is_certain = True  # False once an unknown branch may have left the block
        self.names: dict[int, str] = {}  # of the text variables, by number
        self.values: dict[str, object] = {}  # of the variables that are known
        self.turns = 0

    def run(self, statement: Node) -> None:
        language = parser.options(statement["args"]).get("language")
        if language and parser.scalar(language) != "plpgsql":
            effects.doubt_text(self.state, "the block is not written in PL/pgSQL", self.text)
            return
        try:
            tree = parser.parse_block(self.text)
        except ParseError as error:
            if str(error).startswith("syntax error"):
                raise
            # Without a catalog, the parser cannot tell some variables' types.
            effects.doubt_text(self.state, "the block cannot be parsed", self.text)
            return
        try:
            self._declare(tree["datums"])
            self._steps([tree["action"]])
        except _ReturnError:
            pass
        except RefusedError as error:
            effects.doubt_text(self.state, str(error), self.text, error.subject)

    def _declare(self, datums: list[Node]) -> None:
        variables = [unwrap(datum)[1] for datum in datums]
        uses = Counter(variable.get("refname") for variable in variables)
        for number, variable in enumerate(variables):
            type_name = variable.get("datatype", {}).get("PLpgSQL_type", {}).get("typname", "")
            if uses[variable.get("refname")] > 1 or type_name.lstrip("_") not in _TEXT_TYPES:
                continue
            self.names[number] = variable["refname"]
            default = variable.get("default_val")
            if default and _query(default).upper().startswith(("ARRAY", "'")):
                with suppress(UnknowableError):
                    self.values[variable["refname"]] = self._value(default)

    def _steps(self, steps: list[Node]) -> None:
        for step in steps:
            kind, fields = unwrap(step)
            kind = kind.removeprefix(_PREFIX)
            if not self.is_certain:
                self._doubt(step, "an earlier condition in the block is unknown")
            elif kind == "block":
                self._block(fields)
            elif kind == "if":
                self._branch(step, fields)
            elif kind in ("execsql", "perform", "call") and not fields.get("into"):
                self._execute(_query(fields.get("sqlstmt") or fields["expr"]))
            elif kind == "dynexecute":
                self._dynamic(step, fields)
            elif kind in ("foreach_a", "fors"):
                self._loop(step, fields)
            elif kind == "return":
                raise _ReturnError
            elif kind == "raise" and fields.get("elog_level", 0) >= _ERROR_LEVEL:
                raise RefusedError("raise_exception", "the block raises an exception")
            else:
                self._doubt(step, _IN_LOOP)
            if kind not in ("foreach_a", "fors"):
                self._forget(kind, fields)

    def _forget(self, kind: str, fields: Node) -> None:
        """Assignments are not followed, so after one no variable is known."""
        if _ASSIGNING.fullmatch(kind) or fields.get("into"):
            self.values.clear()

    def _loop(self, step: Node, fields: Node) -> None:
        targets = fields.get("var", {}).get("PLpgSQL_row", {}).get("fields", [fields])
        name = self.names.get(targets[0].get("varno")) if len(targets) == 1 else None
        items = None
        if name and not any(kind == f"{_PREFIX}exit" for kind, _ in walk(step)):
            with suppress(UnknowableError):
                items = self._value(fields["expr"]) if "expr" in fields else self._rows(fields)
        if not (name and isinstance(items, list) and {*map(type, items)} <= {str}):
            self._doubt(step, _IN_LOOP)
            return
        self.turns += len(items)
        if self.turns > _MOST_TURNS:
            raise unknown("its loops are too long to follow")
        for item in items:
            self.values[name] = item
            self._steps(fields.get("body", []))

    def _rows(self, loop: Node) -> object:
        """Return the first column of VALUES, or of SELECT unnest(...)."""
        query = (parse_statement(_query(loop["query"]))[0] or {}).get("SelectStmt", {})
        rows = {"": self.values}
        match [query.keys() - {"limitOption", "op"}, query]:
            case [clauses, {"valuesLists": lists}] if len(clauses) == 1:
                return [evaluate(self.state, row["List"]["items"][0], rows) for row in lists]
            case [clauses, {"targetList": [{"ResTarget": {"val": {"FuncCall": call}}}]}]:
                if len(clauses) == 1 and strings(call["funcname"]) == ["unnest"]:
                    return evaluate(self.state, call["args"][0], rows)
        raise UnknowableError

    def _execute(self, sql: str) -> None:
        for tree in parse_statement(sql):
            self.apply(tree, sql)
            if effects.ignored_as(self.state, tree) is None:
                self.changes += 1

    def _value(self, expression: Node) -> object:
        try:
            query = parse_statement(f"SELECT WHERE {_query(expression)}")[0] or {}
        except ParseError:
            raise UnknowableError from None
        return evaluate(self.state, query["SelectStmt"]["whereClause"], {"": self.values})

    def _dynamic(self, step: Node, fields: Node) -> None:
        try:
            sql = self._value(fields["query"])
        except UnknowableError:
            sql = None
        if isinstance(sql, str):
            self._execute(sql)
        else:
            self._doubt(step, "the block builds SQL as it runs")

    def _branch(self, step: Node, fields: Node) -> None:
        others = (other["PLpgSQL_if_elsif"] for other in fields.get("elsif_list", ()))
        branches = [(fields["cond"], fields.get("then_body", []))]
        branches += [(other["cond"], other.get("stmts", [])) for other in others]
        try:
            taken = (steps for condition, steps in branches if self._value(condition))
            chosen = next(taken, fields.get("else_body", []))
        except UnknowableError:
            self._doubt(step, "the condition that it runs under is unknown")
        else:
            self._steps(chosen)

    def _block(self, fields: Node) -> None:
        before = self.changes
        try:
            self._steps(fields.get("body", []))
        except RefusedError as error:
            handler = _handler(fields, error.condition)
            if handler is None:
                raise
            if self.changes > before:
                cause = "its exception handler undoes earlier statements"
                effects.doubt_text(self.state, cause, self.text)
            self._steps(handler)

    def _doubt(self, step: Node, cause: str) -> None:
        """Record what a step would touch if it ran."""
        for kind, fields in walk(step):
            kind = kind.removeprefix(_PREFIX)
            self._forget(kind, fields)
            if kind in ("execsql", "perform", "call"):
                sql = _query(fields.get("sqlstmt") or fields["expr"])
                for tree in parse_statement(sql):
                    if tree and effects.ignored_as(self.state, tree) is None:
                        effects.doubt_statement(self.state, cause, tree, sql)
            elif kind == "dynexecute" and not _HARMLESS_COMMAND.match(_query(fields["query"])):
                effects.doubt_text(self.state, cause, self.text)
            elif kind == "return":
                self.is_certain = False


def _query(expression: Node) -> str:
    return str(expression["PLpgSQL_expr"]["query"])


def _handler(block: Node, condition: str) -> list[Node] | None:
    """Return the statements of the exception handler that catches a condition, if one does."""
    if not condition:  # an unknown effect, not an error
        return None
    handlers = block.get("exceptions", {}).get("PLpgSQL_exception_block", {}).get("exc_list", ())
    for handler in (node["PLpgSQL_exception"] for node in handlers):
        names = (node["PLpgSQL_condition"]["condname"] for node in handler["conditions"])
        if {_SQLSTATES.get(name, name) for name in names} & {condition, "others"}:
            return list(handler.get("action", ()))
    return None
